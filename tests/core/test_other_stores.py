"""Stores other than S3, and addresses that are no store."""

import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import fsspec
import pytest

from curation import workflow
from curation.core.buckets import Bucket
from curation.core.errors import CurateError, DataError
from curation.core.formats.bucket_shards import RECEIPT
from curation.core.formats.shards import Shards


@pytest.fixture(autouse=True)
def _own_cache(here, tmp_path, monkeypatch):
    monkeypatch.setenv("CURATE_CACHE", str(tmp_path / "cache"))


@pytest.fixture(params=["file", "memory"])
def url(request, tmp_path):
    return f"{request.param}://{tmp_path}/bucket"


def export(folder, url):
    return workflow.export("shards", str(folder), output=url).counts


def shard_names(url):
    return {name for name in Bucket(url).listing() if name.endswith(".parquet")}


@pytest.mark.parametrize("damage", [lambda data: bytes(len(data)), lambda data: data[:-1]])
def test_a_damaged_shard_is_sent_again(url, shards, damage):
    export(shards / "body", url)
    store, path = fsspec.core.url_to_fs(f"{url}/{min(shard_names(url))}")
    whole = store.cat_file(path)
    store.pipe_file(path, damage(whole))
    assert export(shards / "body", url)["sent"] == 1
    assert store.cat_file(path) == whole
    assert export(shards / "body", url)["sent"] == 0


def test_damage_that_keeps_size_and_time_is_found_after_a_broken_upload(tmp_path, shards):
    url = (tmp_path / "bucket").as_uri()
    export(shards / "body", url)
    for name in (RECEIPT, "README.md", "SHA256SUMS", "shards.json"):
        (tmp_path / "bucket" / name).unlink()
    shard = next((tmp_path / "bucket").glob("*.parquet"))
    before = shard.stat()
    shard.write_bytes(bytes(before.st_size))
    os.utime(shard, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert export(shards / "body", url)["sent"] == 1


def test_a_full_disk_leaves_a_folders_index_whole(tmp_path, shards, monkeypatch):
    url = (tmp_path / "bucket").as_uri()
    export(shards / "body", url)
    write_bytes = Path.write_bytes

    def fills_up_at_the_index(path, content):
        if "shards.json" in path.name:
            write_bytes(path, content[:10])
            raise OSError("No space left on device")
        return write_bytes(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fills_up_at_the_index)
        with pytest.raises(DataError, match="No space left"):
            export(shards / "face", url)
    assert Shards.open(url).labels("train") == Shards.open(shards / "body").labels("train")


@pytest.mark.parametrize("step", ["upload", "delete"])
def test_an_upload_that_another_crosses_says_so_or_leaves_only_its_own(
    url, shards, monkeypatch, step
):
    export(shards / "scene", url)
    original = getattr(Bucket, step)

    def lets_another_upload_in(*arguments):
        monkeypatch.setattr(Bucket, step, original)
        export(shards / "body", url)
        original(*arguments)

    monkeypatch.setattr(Bucket, step, lets_another_upload_in)
    if step == "delete":
        with pytest.raises(DataError, match="Something else changed"):
            export(shards / "face", url)
    export(shards / "face", url)
    assert shard_names(url) == {file.tagged_name for file in Shards.open(shards / "face").files}


def test_no_keys_are_asked_of_a_metadata_service(monkeypatch):
    """One server stands for both S3 and that service."""
    asked = []

    class NotFound(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path.partition("?")[0])
            self.send_error(404)

        do_HEAD = do_PUT = do_GET

    with HTTPServer(("127.0.0.1", 0), NotFound) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
            monkeypatch.setenv(name, os.devnull)
        for name in ("AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        assert Bucket("s3://open/faces", read_only=True).read("shards.json") is None
        server.shutdown()
    assert asked
    assert all(path.startswith("/open") for path in asked)


@pytest.mark.parametrize(
    "scheme", ["sftp", "ssh", "ftp", "http", "https", "zip", "tar", "dir", "reference", "nosuch"]
)
def test_an_address_that_is_no_store_is_an_error_that_names_it(scheme, shards):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"{scheme}://127.0.0.1:{closed.getsockname()[1]}/faces"
        with pytest.raises(CurateError, match=url):
            export(shards / "body", url)
        with pytest.raises(CurateError, match=url):
            Shards.open(url)
