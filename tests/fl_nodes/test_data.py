import functools
import gzip
import hashlib
import http.server
import struct
import threading

import numpy as np
import pytest

from fl_nodes import datasets
from fl_nodes.datasets import Examples
from fl_nodes.partition import partition
from fl_nodes.settings import DataSettings
from flowbid_core.errors import InputError

OWNERS = [f"o{number}" for number in range(1, 21)]
NUMBERED = Examples(np.arange(3000), np.uint8(np.arange(3000) % 10))


def test_fashion_mnist_is_as_published():
    test = datasets.load(datasets.locate(None), "t10k")
    assert test.images.shape == (10_000, 28, 28)
    assert np.bincount(test.labels).tolist() == [1000] * 10


def test_no_example_is_dealt_twice():
    settings = DataSettings(samples=[50, 100], validation=200)
    validation, shards = partition(NUMBERED, settings, 0, OWNERS)
    dealt = np.concatenate([part.images for part in (validation, *shards.values())])
    assert len(set(dealt)) == len(dealt)
    assert len(validation.labels) == 200
    assert [len(shards[o].labels) for o in OWNERS] == [settings.samples_of(0, o) for o in OWNERS]


def test_noise_mislabels_the_stated_share_of_a_shard_and_none_of_the_validation_set():
    settings = DataSettings(samples=100, label_noise=[0, 0.4])
    validation, shards = partition(NUMBERED, settings, 0, OWNERS)
    assert {np.sum(shard.labels != shard.images % 10) for shard in shards.values()} == {0, 40}
    assert (validation.labels == validation.images % 10).all()


@pytest.mark.parametrize(
    "content",
    [
        b"<html>",
        gzip.compress(b""),
        gzip.compress(struct.pack(">4I", 0x803, 2, 28, 28) + bytes(784)),
    ],
    ids=["not gzip", "empty", "cut short"],
)
def test_a_damaged_file_is_named(tmp_path, content):
    (tmp_path / "t10k-images-idx3-ubyte.gz").write_bytes(content)
    with pytest.raises(InputError, match="t10k-images"):
        datasets.load(tmp_path, "t10k")


def test_a_download_is_kept_only_if_its_checksum_is_right(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in "good", "bad":
        (tmp_path / name).write_bytes(b"pixels")
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        cache = datasets.download(url, {"good": hashlib.md5(b"pixels").hexdigest()})
        with pytest.raises(InputError, match=f"cannot download {url}bad .* put it in {cache}"):
            datasets.download(url, {"bad": "0" * 32})
        server.shutdown()
    assert [file.name for file in cache.iterdir()] == ["good"]
