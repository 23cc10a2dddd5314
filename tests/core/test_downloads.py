import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from curation.core.downloads import Download, model_path
from curation.core.errors import DataError

DIGEST = hashlib.sha256(b"weights").hexdigest()


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("CURATE_MODELS", str(tmp_path / "models"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "model.onnx").write_bytes(b"weights")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_model_is_announced_downloaded_and_kept(site, tmp_path, caplog):
    model = Download(f"{site}/model.onnx", DIGEST)
    assert model_path(model).read_bytes() == b"weights"
    assert model.url in caplog.text
    (tmp_path / "model.onnx").unlink()
    assert model_path(model) == tmp_path / "models/model.onnx"


@pytest.mark.parametrize(
    ("name", "digest", "cause"), [("model.onnx", "0" * 64, "SHA-256"), ("no.onnx", DIGEST, "404")]
)
def test_a_failed_download_says_what_to_put_where_and_leaves_nothing(
    site, tmp_path, name, digest, cause
):
    with pytest.raises(
        DataError, match=f"{name} is not in .*models.*{cause}.*CURATE_MODELS.*Or do without"
    ):
        model_path(Download(f"{site}/{name}", digest), "Or do without.")
    assert not list((tmp_path / "models").glob("*.onnx"))
