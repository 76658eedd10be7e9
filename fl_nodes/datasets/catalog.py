"""The built-in data sets: where each is published, and how a copy of it may be laid out."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fl_nodes.datasets import cache, folders, idx
from fl_nodes.datasets.arrays import Arrays
from fl_nodes.datasets.dataset import Dataset, Examples, Scale
from fl_nodes.datasets.leaf import Leaf
from fl_nodes.datasets.table import TableFile
from fl_nodes.datasets.text import Text
from fl_nodes.datasets.torch_datasets import DatasetSlot
from flowbid_core.errors import InputError

Parts = tuple[Examples, Examples]

# Their files have the same names, so it is easy to give the path of one and the name of the other.
_BY_FIRST_LABELS = {"5041921314353617": "mnist", "9003027255095579": "fashion-mnist"}


class BuiltIn:
    """Is read from the user's copy, in any layout that `_read` knows, or else is downloaded."""

    url = ""
    subfolders: tuple[str, ...] = ()  # the folders that its archive or torchvision put around it
    scale: Scale | None = None

    def locate(self, path: Path | None) -> Path:
        """Return the folder that holds the files, filling the cache if need be."""
        path = path or self._fetch()
        for folder in self._folders_in(path):
            if not self._missing(folder) or folders.holds_classes(folder):
                return folder
        candidates = (path / subfolder for subfolder in self.subfolders)
        nearest = next(filter(Path.is_dir, candidates), path)
        raise InputError(f"data.path: {nearest} has no {self._missing(nearest)}")

    def load(self, path: Path | None) -> Dataset:
        train, test = self._read(self.locate(path))
        return Dataset(train, test, self.scale)

    def _folders_in(self, path: Path) -> Iterator[Path]:
        if path.is_dir():
            yield from (path / subfolder for subfolder in (*self.subfolders, ""))
            # Only an archive that is surely meant, as this may be a folder of other downloads.
            entries = folders.visible(path)
            path = entries[0] if len(entries) == 1 else path / self.url.rpartition("/")[2]
        if path.is_file() and path.name.lower().endswith(cache.ARCHIVES):
            content = cache.unpacked(path)
            for top in content, *sorted(content.iterdir()):
                yield from (top / subfolder for subfolder in (*self.subfolders, ""))

    def _fetch(self) -> Path:
        raise NotImplementedError

    def _missing(self, folder: Path) -> str | None:
        """Return the first thing that this folder lacks."""
        raise NotImplementedError

    def _read(self, folder: Path) -> Parts:
        raise NotImplementedError


class Images(BuiltIn):
    """The user's own images, in class folders."""

    def _fetch(self) -> Path:
        raise InputError("data.dataset: images needs data.path")

    def _missing(self, folder: Path) -> str | None:
        return None if folders.holds_classes(folder) else "folders train and test"

    def _read(self, folder: Path) -> Parts:
        return folders.read(folder)


class Published(BuiltIn):
    name: str
    md5: tuple[str, ...]  # of each of `files`, or of the archive at `url`
    files: tuple[str, ...]
    shape: tuple[int, int, int]
    classes = 10

    def _fetch(self) -> Path:
        cached = cache.folder(self.name)
        if self.url.endswith(cache.ARCHIVES):
            content = cached / "content"
            if content.is_dir() and all(self._missing(content / name) for name in self.subfolders):
                shutil.rmtree(content)
            if not content.is_dir():
                cache.unpack(cache.download(self.url, self.md5[0], cached), content)
            return content
        for name, md5 in zip(self.files, self.md5, strict=True):
            cache.download(self.url + name, md5, cached)
        return cached

    def _missing(self, folder: Path) -> str | None:
        return next((name for name in self.files if not idx.find(folder, name)), None)

    def _read(self, folder: Path) -> Parts:
        if self._missing(folder):
            train, test = folders.read(folder, self.shape)
        else:
            files = (idx.find(folder, name) for name in self.files)
            train, test = self._parse([file for file in files if file])
        found = Dataset(train, test).classes
        if found != self.classes:
            raise InputError(f"{folder} holds {found} classes, and {self.name} has {self.classes}")
        return train, test

    def _parse(self, files: list[Path]) -> Parts:
        raise NotImplementedError


class Mnist(Published):
    name = "mnist"
    url = "https://ossci-datasets.s3.amazonaws.com/mnist/"
    md5: tuple[str, ...] = (
        "f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "d53e105ee54ea40749a09fcbcd1e9432",
        "9fb629c4189551a2d022fa330f9573f3",
        "ec29112dd5afa0611ce80d1b7f02629c",
    )
    files: tuple[str, ...] = (
        "train-images-idx3-ubyte.gz",
        "train-labels-idx1-ubyte.gz",
        "t10k-images-idx3-ubyte.gz",
        "t10k-labels-idx1-ubyte.gz",
    )
    subfolders: tuple[str, ...] = "MNIST/raw", "raw"
    shape = 1, 28, 28
    transposed = False
    first_label = 0

    def _parse(self, files: list[Path]) -> Parts:
        train, test = (
            Examples(
                idx.IdxImages(images, self.shape[1], self.transposed),
                idx.IdxFile(labels, ()).cells.astype(np.int64) - self.first_label,
            )
            for images, labels in (files[:2], files[2:])
        )
        name = _BY_FIRST_LABELS.get("".join(map(str, train.labels[:16])), self.name)
        if name != self.name:
            raise InputError(
                f"data.path: {files[1].parent} holds {name}, and data.dataset is {self.name}"
            )
        return train, test


class FashionMnist(Mnist):
    name = "fashion-mnist"
    url = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
    md5 = (
        "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "25c81989df183df01b3e8a0aad5dffbe",
        "bef4ecab320f06d8554ea6380940ec79",
        "bb300cfdad3c16e7a12a480ee83cd310",
    )
    subfolders = "FashionMNIST/raw", "raw"
    scale = Scale(73.0, 90.0)
    packaged = Path("/usr/share/datasets/fashion-mnist")

    def installed(self) -> Path | None:
        """Return the folder of the system's copy, if there is one."""
        return None if self._missing(self.packaged) else self.packaged

    def _fetch(self) -> Path:
        return self.installed() or super()._fetch()


class Kmnist(Mnist):
    name = "kmnist"
    url = "http://codh.rois.ac.jp/kmnist/dataset/kmnist/"
    md5 = (
        "bdb82020997e1d708af4cf47b453dcf7",
        "e144d726b3acfaa3e44228e80efcd344",
        "5c965bf0a639b31b8f53240b1b52f4d7",
        "7320c461ea6c1c855c0b718fb2a4b134",
    )
    subfolders = "KMNIST/raw", "raw"


class EmnistDigits(Mnist):
    name = "emnist"
    url = "https://biometrics.nist.gov/cs_links/EMNIST/gzip.zip"
    md5 = ("58c8d27c78d21e728a6bc7b3cc06412e",)
    files = tuple(f"emnist-digits-{name.replace('t10k', 'test')}" for name in Mnist.files)
    subfolders = "EMNIST/raw", "EMNIST/raw/gzip", "raw", "gzip"
    transposed = True


class EmnistLetters(EmnistDigits):
    files = tuple(name.replace("digits", "letters") for name in EmnistDigits.files)
    classes = 26
    first_label = 1


class Cifar10(Published):
    """The binary version, in which a record is a label and then three planes of pixels."""

    name = "cifar10"
    url = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
    md5 = ("c32a1d4ab5d03f1284b67883e8d87530",)
    files = *(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"
    subfolders = "cifar-10-batches-bin", "cifar-10-batches-py"
    shape = 3, 32, 32

    def _missing(self, folder: Path) -> str | None:
        missing = super()._missing(folder)
        if missing and (folder / "data_batch_1").is_file():
            return f"{missing}; its batches are pickles, which can run code, so take {self.url}"
        return missing

    def _parse(self, files: list[Path]) -> Parts:
        record = np.dtype([("label", np.uint8), ("image", np.uint8, self.shape)])
        sizes = {file: file.stat().st_size for file in files}
        for file, size in sizes.items():
            if not size or size % record.itemsize or size < max(sizes.values()):
                raise InputError(f"{file} is not a whole batch of CIFAR-10")
        train = np.concatenate([np.fromfile(file, record) for file in files[:-1]])
        test = np.fromfile(files[-1], record)
        return Examples(train["image"], train["label"]), Examples(test["image"], test["label"])


DATASET = DatasetSlot(
    "data.dataset",
    (),
    {
        "fashion-mnist": FashionMnist,
        "mnist": Mnist,
        "kmnist": Kmnist,
        "emnist-digits": EmnistDigits,
        "emnist-letters": EmnistLetters,
        "cifar10": Cifar10,
        "images": Images,
        "arrays": Arrays,
        "table": TableFile,
        "leaf": Leaf,
        "text": Text,
    },
)
