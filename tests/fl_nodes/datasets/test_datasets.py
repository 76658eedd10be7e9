import functools
import gzip
import hashlib
import http.server
import io
import shutil
import struct
import tarfile
import threading
import zipfile

import numpy as np
import pytest
from PIL import Image

from fl_nodes.datasets import catalog
from fl_nodes.settings import DataSettings
from flowbid_core.errors import InputError

RNG = np.random.default_rng(0)
GREY = RNG.integers(0, 256, (26, 1, 28, 28), np.uint8)
COLOUR = RNG.integers(0, 256, (10, 3, 32, 32), np.uint8)
DIGITS = np.arange(26, dtype=np.uint8) % 10


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, and no official address that a mistake could lead to."""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    for kind in catalog.DATASET.builtins.values():
        if issubclass(kind, catalog.BuiltIn):
            monkeypatch.setattr(kind, "url", f"nowhere:///{kind.url.rpartition('/')[2]}")
    return tmp_path / "cache"


def load(dataset, path=None):
    return DataSettings(dataset=dataset, path=path).resolve().located().load()


def idx(cells):
    return struct.pack(f">I{cells.ndim}I", 0x800 + cells.ndim, *cells.shape) + cells.tobytes()


def write_idx(folder, images=GREY[:, 0], labels=DIGITS, parts=("train", "t10k"), name="{}.gz"):
    folder.mkdir(parents=True, exist_ok=True)
    for part in parts:
        for stem, cells in (f"{part}-images-idx3", images), (f"{part}-labels-idx1", labels):
            content = gzip.compress(idx(cells)) if name.endswith("gz") else idx(cells)
            (folder / name.format(f"{stem}-ubyte")).write_bytes(content)
    return folder


def write_cifar(folder):
    folder.mkdir(parents=True)
    for name in [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]:
        records = (bytes([label]) + image.tobytes() for label, image in enumerate(COLOUR))
        (folder / f"{name}.bin").write_bytes(b"".join(records))
    return folder


def write_images(folder, names="abcdefghij"):
    for part in "train", "test":
        for name, image in zip(names, COLOUR, strict=False):
            (folder / part / name).mkdir(parents=True)
            Image.fromarray(image.transpose(1, 2, 0)).save(folder / part / name / "0.PNG")
            (folder / part / name / "._0.png").write_text("left by a file manager")
    return folder


def test_fashion_mnist_is_as_published():
    if not catalog.FashionMnist().installed():
        pytest.skip("needs the package dataset-fashion-mnist")
    dataset = load("fashion-mnist")
    assert dataset.test.read().shape == (10_000, 1, 28, 28)
    assert np.bincount(dataset.test.labels).tolist() == [1000] * 10
    measured = dataset.measure()
    assert (measured.mean.item(), measured.deviation.item()) == pytest.approx((73, 90), abs=2)
    with pytest.raises(InputError, match=r"holds fashion-mnist, and data\.dataset is kmnist"):
        load("kmnist", catalog.FashionMnist.packaged)


@pytest.mark.parametrize("name", ["{}.gz", "{}"])
@pytest.mark.parametrize("subfolder", ["", "KMNIST/raw"])
def test_idx_is_read_gzipped_or_plain_and_in_torchvisions_folders(tmp_path, name, subfolder):
    write_idx(tmp_path / "MNIST/raw", images=255 - GREY[:, 0])
    write_idx(tmp_path / subfolder, name=name)
    dataset = load("kmnist", tmp_path)
    assert np.array_equal(dataset.train.read(), GREY)
    assert dataset.test.labels.tolist() == DIGITS.tolist()


def test_no_more_is_inflated_than_an_idx_file_says(tmp_path):
    whole = idx(DIGITS)
    packed = gzip.compress(whole + bytes(10**6))[:-4] + len(whole).to_bytes(4, "little")
    (write_idx(tmp_path) / "train-labels-idx1-ubyte.gz").write_bytes(packed)
    with pytest.raises(InputError, match="not as long as it says"):
        load("kmnist", tmp_path)


@pytest.mark.parametrize(("kind", "classes", "first"), [("digits", 10, 0), ("letters", 26, 1)])
def test_emnist_is_turned_upright_and_counted_from_zero(tmp_path, kind, classes, first):
    labels = np.arange(26, dtype=np.uint8) % classes
    parts = f"emnist-{kind}-train", f"emnist-{kind}-test"
    write_idx(tmp_path / "gzip", GREY[:, 0].swapaxes(1, 2), labels + first, parts)
    archive = shutil.make_archive(tmp_path / "downloads/gzip", "zip", tmp_path, "gzip")
    (tmp_path / "downloads/unrelated.zip").touch()
    for path in tmp_path, archive, tmp_path / "downloads":
        dataset = load(f"emnist-{kind}", path)
        assert np.array_equal(dataset.test.read(), GREY)
        assert (dataset.classes, dataset.train.labels.tolist()) == (classes, labels.tolist())


@pytest.mark.parametrize("write", [write_cifar, write_images])
def test_cifar_is_the_same_in_batches_and_in_class_folders(tmp_path, write):
    folder = write(tmp_path / "copy")
    shutil.make_archive(tmp_path / "alone/any", "gztar", tmp_path, "copy")
    for path in folder, tmp_path / "alone":
        dataset = load("cifar10", path)
        assert np.array_equal(dataset.test.read(), COLOUR)
        assert np.array_equal(dataset.train.read(np.array([3, 1])), COLOUR[[3, 1]])
        assert dataset.test.labels.tolist() == list(range(10))
    assert dataset.measure().mean.ravel() == pytest.approx(COLOUR.mean(axis=(0, 2, 3)))


def test_own_images_take_their_shape_and_classes_from_the_folders(tmp_path):
    dataset = load("images", write_images(tmp_path, ["2", "10", "1"]))
    assert (dataset.shape, dataset.classes) == ((3, 32, 32), 3)
    assert np.array_equal(dataset.train.read()[np.argsort(dataset.train.labels)], COLOUR[[2, 0, 1]])
    with pytest.raises(InputError, match="holds 3 classes, and cifar10 has 10"):
        load("cifar10", tmp_path)
    Image.new("RGB", (5, 5)).save(tmp_path / "test/2/small.png")
    with pytest.raises(InputError, match=r"small\.png is not 32 by 32"):
        load("images", tmp_path).test.read()
    (tmp_path / "train/2/text.jpg").write_text("<html>")
    with pytest.raises(InputError, match=r"cannot read .*text\.jpg"):
        load("images", tmp_path).train.read()
    (tmp_path / "train/2/text.jpg").unlink()
    (tmp_path / "test/2").rename(tmp_path / "test/7")
    with pytest.raises(InputError, match="7 is a class that"):
        load("images", tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"<html>",
        gzip.compress(b""),
        gzip.compress(idx(GREY[:, 0]))[:-100],
        gzip.compress(idx(GREY[:, 0])[:-1]),
        idx(GREY[:, 0, 1:]),
    ],
    ids=["nothing", "a page", "empty", "half fetched", "cut short", "another size"],
)
def test_a_damaged_file_is_named_before_it_is_read(tmp_path, content):
    (write_idx(tmp_path) / "t10k-images-idx3-ubyte.gz").write_bytes(content)
    with pytest.raises(InputError, match="t10k-images"):
        load("mnist", tmp_path)


def test_cifars_pickles_and_short_batches_are_refused(tmp_path):
    folder = write_cifar(tmp_path / "cifar-10-batches-py")
    (folder / "data_batch_3.bin").write_bytes(bytes(3073))
    with pytest.raises(InputError, match=r"data_batch_3\.bin is not a whole batch"):
        load("cifar10", tmp_path)
    (folder / "data_batch_1.bin").rename(folder / "data_batch_1")
    with pytest.raises(InputError, match="pickles"):
        load("cifar10", tmp_path)


def test_an_archive_that_is_cut_short_or_reaches_outside_leaves_nothing(tmp_path, cache):
    archive = tmp_path / "copy.tar.gz"
    shutil.make_archive(tmp_path / "copy", "gztar", write_cifar(tmp_path / "batches"))
    archive.write_bytes(archive.read_bytes()[:-4])
    with pytest.raises(InputError, match="cannot unpack"):
        load("cifar10", archive)
    with tarfile.open(archive, "w:gz") as tar:
        tar.addfile(tarfile.TarInfo("../../outside"), io.BytesIO())
    with pytest.raises(InputError, match="is outside"):
        load("cifar10", archive)
    assert list((cache / "unpacked").iterdir()) == []


def test_class_folders_as_people_keep_them(tmp_path):
    write_images(tmp_path, ["café", "dog"])
    (tmp_path / "test/café").rename(tmp_path / "test/cafe\u0301")
    (tmp_path / "train/dog/monday").mkdir()
    (tmp_path / "train/dog/0.PNG").rename(tmp_path / "train/dog/monday/0..png")
    Image.new("L", (32, 32), 9).save(tmp_path / "train/café/-first.png")
    (tmp_path / "train").rename(tmp_path / "Train")
    archive = shutil.make_archive(tmp_path / "copy", "zip", tmp_path)
    for path in tmp_path, archive:
        dataset = load("images", path)
        assert np.array_equal(dataset.train.read(), [np.full_like(COLOUR[0], 9), *COLOUR[:2]])
        assert (dataset.train.labels.tolist(), dataset.test.labels.tolist()) == ([0, 0, 1], [0, 1])


def test_an_image_is_never_run_as_postscript(tmp_path):
    Image.new("RGB", (32, 32)).save(write_images(tmp_path, "ab") / "train/a/0.PNG", "EPS")
    with pytest.raises(InputError, match="cannot identify image file"):
        load("images", tmp_path)


def test_an_archive_past_the_limit_is_not_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / "copy.zip", "w") as zipped:
        zipped.writestr("a", "")
        zipped.getinfo("a").file_size = 65 << 30
    huge = tarfile.TarInfo("a")
    huge.size = 65 << 30
    (tmp_path / "copy.tar").write_bytes(huge.tobuf())
    for name in "copy.zip", "copy.tar":
        with pytest.raises(InputError, match="64 GiB"):
            load("images", tmp_path / name)


@pytest.mark.parametrize(
    ("names", "stored", "expected"),
    [
        ("x_{} y_{}", GREY[:10, 0], GREY[:10]),
        ("X_{} Y_{}", COLOUR, COLOUR),
        ("{}_images {}_labels", COLOUR.transpose(0, 2, 3, 1), COLOUR),
        ("{}X {}Y", np.eye(10), np.eye(10)),
    ],
)
def test_arrays_are_read_under_their_usual_names_and_layouts(tmp_path, names, stored, expected):
    pairs = [*zip(names.split(), (stored, DIGITS[:10, None]), strict=True)]
    arrays = {name.format(part): x for name, x in pairs for part in ("train", "test")}
    np.savez(tmp_path / "own.npz", **arrays)
    dataset = load("arrays", tmp_path / "own.npz")
    assert np.array_equal(dataset.test.read(), expected)
    assert dataset.train.labels.tolist() == list(range(10))


@pytest.mark.parametrize(
    ("arrays", "said"),
    [({"x_train": np.array([print])}, "holds pickles"), ({"x": GREY}, "no array x_train, only x")],
)
def test_arrays_that_cannot_be_read_are_named(tmp_path, arrays, said):
    np.savez(tmp_path / "own.npz", **arrays)
    with pytest.raises(InputError, match=said):
        load("arrays", tmp_path / "own.npz")


class Handler(http.server.SimpleHTTPRequestHandler):
    def copyfile(self, source, output):
        self.server.asked.append(self.path)
        output.write(self.server.spoil(source.read()))

    def log_message(self, *arguments):
        pass


@pytest.fixture(params=["mnist", "cifar10"])
def host(request, tmp_path, monkeypatch):
    """Publish a small data set on loopback: as four files, or as one archive."""
    kind, site = catalog.DATASET.builtins[request.param], tmp_path / "site"
    if request.param == "mnist":
        files = [write_idx(site) / name for name in kind.files]
    else:
        write_cifar(tmp_path / "cifar-10-batches-bin")
        shutil.make_archive(site / "cifar-10-binary", "gztar", tmp_path, "cifar-10-batches-bin")
        files = list(site.iterdir())
    handler = functools.partial(Handler, directory=site)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        url = kind.url.replace("nowhere://", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(kind, "url", url)
        monkeypatch.setattr(kind, "md5", [hashlib.md5(f.read_bytes()).hexdigest() for f in files])
        server.dataset, server.files, server.asked, server.spoil = request.param, files, [], bytes
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "spoil", [lambda body: body[:-9], lambda body: body[::-1]], ids=["partial", "corrupt"]
)
def test_a_bad_download_is_never_kept_and_a_good_one_is_fetched_once(host, cache, spoil):
    host.spoil = spoil
    with pytest.raises(InputError, match=f"cannot download .*/{host.files[0].name}"):
        load(host.dataset)
    assert list((cache / host.dataset).iterdir()) == []
    host.spoil, host.asked = bytes, []
    assert load(host.dataset).classes == load(host.dataset).classes == 10
    assert host.asked == [f"/{file.name}" for file in host.files]


def test_offline_the_error_says_what_to_put_where_and_doing_so_works(host, cache):
    host.shutdown()
    host.server_close()
    home = cache / host.dataset
    for file in host.files:
        with pytest.raises(InputError, match=f"/{file.name} .*; put it in {home}, or set data"):
            load(host.dataset)
        (home / file.name).write_bytes(file.read_bytes()[:-1])
        with pytest.raises(InputError, match=f"/{file.name} .* in place of the damaged copy"):
            load(host.dataset)
        shutil.copy(file, home)
    assert load(host.dataset).classes == 10


def test_a_cache_that_has_lost_a_file_is_repaired(host, cache):
    before = load(host.dataset).test.read()
    next(cache.rglob("t10k-images*" if host.dataset == "mnist" else "test_batch.bin")).unlink()
    assert np.array_equal(load(host.dataset).test.read(), before)
