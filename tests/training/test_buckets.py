"""Shards in a bucket, on a real S3 server: SeaweedFS's `weed`, which .ci/run installs."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import s3fs

from curation import workflow
from curation.core.buckets import Bucket
from curation.core.errors import DamagedError, DataError, UsageError
from curation.core.formats.shards import Shards
from curation.training import ShardDataset, finish
from tests.training.exports import quick_export

KEY = "MADEUPKEY"
SECRET = "made-up/secret"
PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


class Server:
    def __init__(self, folder):
        self.folder = folder
        with ExitStack() as held:
            free = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in PORTS]
            self.ports = dict(zip(PORTS, (each.getsockname()[1] for each in free), strict=True))
        self.endpoint = f"http://127.0.0.1:{self.ports['s3.port']}"
        credentials = [{"accessKey": KEY, "secretKey": SECRET}]
        actions = ["Admin", "Read", "Write", "List"]
        identity = {"name": "tests", "credentials": credentials, "actions": actions}
        anybody = {"name": "anonymous", "actions": ["Read:public", "Write:public", "List:public"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity, anybody]}))

    def start(self):
        options = {
            "dir": ".",
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 16,
            "master.electionTimeout": "1s",
            "volume.max": 100,
            "volume.minFreeSpace": 0,
            "s3": "true",
            "s3.config": "s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": "s3.sock",
            "filer.localSocket": "filer.sock",
            **self.ports,
        }
        command = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        self.client = s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True)
        deadline = time.monotonic() + 120
        while not self._stores_an_object():
            is_starting = self.process.poll() is None and time.monotonic() < deadline
            assert is_starting, (self.folder / "log").read_text()[-3000:]
            time.sleep(0.2)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _stores_an_object(self):
        with suppress(Exception):
            socket.create_connection(("127.0.0.1", self.ports["s3.port"])).close()
            self.client.makedirs("bucket", exist_ok=True)
            self.client.pipe_file("bucket/probe", bytes(100_000))
            return True
        return False


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("needs weed, from conda-forge's seaweedfs")
    server = Server(tmp_path_factory.mktemp("s3"))
    settings = {
        "AWS_ENDPOINT_URL": server.endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        try:
            server.start()
            yield server
        finally:
            server.kill()


@pytest.fixture
def url(server, here, tmp_path, monkeypatch):
    monkeypatch.setenv("CURATE_CACHE", str(tmp_path / "cache"))
    return f"s3://bucket/{tmp_path.name}"


def export(folder, url):
    return workflow.export("shards", str(folder), output=url).counts


def served(location):
    batches = ShardDataset(location, "train", 100, augment="mild")
    return [(batch["sample_id"], batch["image"].numpy().tobytes()) for batch in batches]


def test_a_killed_upload_leaves_the_last_shards_and_a_rerun_sends_the_rest(
    server, url, shards, monkeypatch
):
    server.client.pipe_file(f"{url}/notes.txt", b"mine")
    earlier = export(shards / "body", url)["sent"]
    upload = Bucket.upload
    calls = []

    def killed_at_the_third(*arguments):
        calls.append(None)
        if len(calls) == 3:
            server.kill()
        upload(*arguments)

    monkeypatch.setattr(Bucket, "upload", killed_at_the_third)
    with pytest.raises(DataError, match=r"Could not write to s3://bucket.*Repeat the command"):
        export(shards / "face", url)
    server.start()
    assert served(url) == served(shards / "body")

    files = len(Shards.open(shards / "face").files)
    assert export(shards / "face", url) == {
        "sent": files - 2,
        "already there": 2,
        "removed": earlier,
    }
    assert served(url) == served(shards / "face")
    assert export(shards / "face", url)["sent"] == 0
    assert len(server.client.glob(f"{url}/*.parquet")) == files
    assert server.client.cat_file(f"{url}/notes.txt") == b"mine"
    cached = {path.name for path in Shards.open(url).folder.glob("*.parquet")}
    assert cached == {file.path for file in Shards.open(url).files_of("train")}


def test_train_and_evaluate_read_a_url_and_record_no_key(url, shards, curate, monkeypatch):
    monkeypatch.setattr(finish, "export", quick_export)
    said = curate("export", "shards", shards / "face", "-o", url).output
    options = ["--model", "compact", "--epochs", 1, "--limit", 32, "--name", "run"]
    said += curate("train", url, *options).output
    assert json.loads(Path("runs/run/run.json").read_text())["shards"] == url
    remote = workflow.evaluate("run", images=False)
    assert remote == workflow.evaluate("run", shards / "face", images=False)
    written = b"".join(path.read_bytes() for path in Path("..").rglob("*") if path.is_file())
    for key in (KEY, SECRET):
        assert key not in said
        assert key.encode() not in written


def test_datasets_opens_the_bucket_and_a_download_of_it(server, url, shards):
    import datasets

    export(shards / "face", url)
    local = Shards.open(shards / "face")
    counts = {split: local.rows(split) for split in ("train", "val", "test")}
    files = Shards.open(url).data_files()
    loaded = datasets.load_dataset("parquet", data_files=files, cache_dir="hub")
    assert loaded.num_rows == counts
    assert loaded["test"][0]["image"].size == (48, 48)
    server.client.get(url, "downloaded", recursive=True)
    assert datasets.load_dataset("./downloaded", cache_dir="hub").num_rows == counts
    assert Shards.open("downloaded").digest == local.digest


def test_damage_in_the_cache_is_mended_and_damage_in_the_bucket_is_named(server, url, shards):
    export(shards / "body", url)
    whole = served(url)
    remote = Shards.open(url)
    name = remote.files[0].path
    zeros = bytes((remote.folder / name).stat().st_size)
    (remote.folder / name).write_bytes(zeros)
    assert served(url) == whole

    (remote.folder / name).unlink()
    server.client.pipe_file(f"{url}/{name}", zeros)
    with pytest.raises(DamagedError, match=f"{url}/{name} is damaged"):
        served(url)
    assert export(shards / "body", url)["sent"] == 1
    assert served(url) == whole


def test_an_unchanged_shard_in_s3_is_not_read_back(url, shards, monkeypatch):
    export(shards / "body", url)
    monkeypatch.delattr(Bucket, "sha256")
    assert export(shards / "body", url)["sent"] == 0


@pytest.mark.parametrize("scheme", ["s3", "s3a"])
def test_without_keys_a_public_bucket_is_read_and_nothing_is_sent(
    server, url, shards, monkeypatch, scheme
):
    public = f"{scheme}://public/{scheme}"
    server.client.makedirs("public", exist_ok=True)
    export(shards / "body", public)
    export(shards / "body", url)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert served(public) == served(shards / "body")
    with pytest.raises(DataError, match="AWS_ACCESS_KEY_ID"):
        served(url)
    with pytest.raises(DataError, match="AWS_ACCESS_KEY_ID"):
        export(shards / "body", f"{public}-more")
    assert not server.client.exists(f"{public}-more")


@pytest.mark.parametrize("name", ["README.md", "shards.json"])
def test_someone_elses_object_is_never_replaced(server, url, shards, name):
    server.client.pipe_file(f"{url}/{name}", b"mine")
    with pytest.raises(UsageError, match=f"did not upload {url}/{name}"):
        export(shards / "body", url)
    assert len(server.client.ls(url)) == 1


def test_the_workspaces_shards_are_brought_up_to_date_first(url, utkface, curate):
    curate("export", "shards", "face", "-o", url)
    assert Shards.open(url).digest == Shards.open("shards/face").digest


def test_a_refusal_shows_no_key(server, url, shards, curate, monkeypatch):
    with_keys = url.replace("//", f"//{KEY}:{SECRET}@")
    said = curate("export", "shards", shards / "body", "-o", with_keys, status=2).output
    said += curate("train", f"{url}?token={SECRET}", status=2).output
    assert "holds no shards" in curate("train", url, status=2).output
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-secret")
    said += curate("export", "shards", shards / "body", "-o", url, status=1).output
    assert "AWS_ACCESS_KEY_ID" in said
    assert not any(key in said for key in (KEY, SECRET, "another-secret"))
