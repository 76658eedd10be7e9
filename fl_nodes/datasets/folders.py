"""Images in class folders: `train/CLASS/*` and `test/CLASS/*`, classes in order of their names."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fl_nodes.datasets.dataset import Examples, Indices
from flowbid_core.errors import InputError
from flowbid_core.reading.spelling import printable

# Pillow ignores the suffix, and would pass any PostScript to Ghostscript, which runs it.
_FORMATS = "PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP"
_SUFFIX = re.compile(r"\.(png|jpe?g|jfif|bmp|gif|pgm|ppm|tiff?|webp)", re.IGNORECASE)
_MOST_PIXELS = 4096**2
_SAMPLED = 50


def holds_classes(folder: Path) -> bool:
    return folder.is_dir() and {"train", "test"} <= _folders_in(folder, str.lower).keys()


def read(folder: Path, shape: tuple[int, ...] | None = None) -> tuple[Examples, Examples]:
    """Return the training and the test examples. With no `shape`, the images set it."""
    tops = _folders_in(folder, str.lower)
    names = sorted(_folders_in(tops["train"], printable))
    if all(name.isdecimal() for name in names):
        names.sort(key=int)
    classes = {name: label for label, name in enumerate(names)}
    parts = []
    for part in tops["train"], tops["test"]:
        files = []
        labels = []
        for name, own in sorted(_folders_in(part, printable).items()):
            images = _images_in(own)
            if images and name not in classes:
                raise InputError(f"data.path: {own} is a class that {tops['train']} lacks")
            if not images and part == tops["train"]:
                raise InputError(f"data.path: {own} has no images ({', '.join(_FORMATS)})")
            files += images
            labels += [classes[name] for _ in images]
        if not files:
            raise InputError(f"data.path: {part} has no images in class folders")
        shape = shape or _shape_of(files)
        parts.append(Examples(_ImageFiles(files, shape), np.array(labels)))
    return parts[0], parts[1]


def _folders_in(folder: Path, normalise: Callable[[str], str]) -> dict[str, Path]:
    return {normalise(entry.name): entry for entry in visible(folder) if entry.is_dir()}


def _images_in(folder: Path) -> list[Path]:
    images = []
    for entry in visible(folder):
        if _SUFFIX.fullmatch(entry.suffix):
            images.append(entry)
        elif entry.is_dir() and not entry.is_symlink():
            images += _images_in(entry)
    return images


def _shape_of(files: Sequence[Path]) -> tuple[int, ...]:
    """A set in colour often has some grey images, so the first alone cannot tell."""
    shapes = [_decode(file, channels=None).shape for file in files[:: len(files) // _SAMPLED + 1]]
    return max(shape[0] for shape in shapes), *shapes[0][1:]


class _ImageFiles:
    """Decodes only the images that are asked for."""

    def __init__(self, files: Sequence[Path], shape: tuple[int, ...]) -> None:
        self._files = files
        self.shape = len(files), *shape

    def __getitem__(self, picked: Indices) -> NDArray[np.uint8]:
        shape = self.shape[1:]
        channels, height, width = shape
        images = np.empty((len(picked), *shape), np.uint8)
        for row, index in enumerate(picked):
            image = _decode(self._files[index], channels)
            if image.shape != shape:
                raise InputError(f"{self._files[index]} is not {width} by {height} pixels")
            images[row] = image
        return images


def _decode(file: Path, channels: int | None) -> NDArray[np.uint8]:
    from PIL import Image, ImageOps

    try:
        with Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > _MOST_PIXELS:
                raise ValueError(f"it is over the limit of {_MOST_PIXELS:,} pixels")
            if image.mode[0] in "IF":  # conversion would clip it to white
                raise ValueError("it has more than 8 bits a channel")
            grey = channels == 1 if channels else image.mode in ("1", "L", "LA")
            pixels = np.asarray(ImageOps.exif_transpose(image).convert("L" if grey else "RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read {file}: {error}") from error
    return np.atleast_3d(pixels).transpose(2, 0, 1)


def visible(folder: Path) -> list[Path]:
    """Leave out what file managers and notebooks leave behind, such as `._0001.jpg`."""
    entries = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "__")))
    return sorted(entries, key=lambda entry: entry.name)
