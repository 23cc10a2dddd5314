"""Nothing is sent to a server before its certificate has been checked."""

import ipaddress
import socket
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from curation.core.errors import DataError, UsageError
from curation.pipeline import predict
from tests.pipeline.drawn import blank, film
from tests.pipeline.served import files, redirect, serving
from tests.pipeline.test_playlists import playlist


def certified(file, name="IP Camera", is_for_this_host=False):
    """A server's context, whose self-signed certificate is in the file."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
    if is_for_this_host:
        names = [x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    pem = serialization.Encoding.PEM
    Path(file).write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    Path("key").write_bytes(private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file, "key")
    return context


@pytest.fixture(params=["a file", "a file that is downloaded", "a playlist"])
def video(request, here):
    if request.param == "a playlist":
        return playlist("cdn")
    return film("a.mkv" if request.param == "a file" else "a.mp4", [blank(64, 64)] * 20)


def test_a_server_is_trusted_by_ssl_cert_file(video, pipeline, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "own.pem")
    with serving(files, "me:secret", certified("own.pem", is_for_this_host=True)) as server:
        done = predict(f"https://me:secret@{server.host}/{video}", "out", pipeline())
    assert (done.frames, done.faults) == (20, {})


def test_a_cameras_own_certificate_is_trusted_under_any_name(video, curate, detector):
    with serving(files, "me:secret", certified("camera.pem")) as server:
        command = ["predict", f"https://me:secret@{server.host}/{video}", "-o", "out"]
        command += ["--detector", detector()]
        assert "--certificate" in curate(*command, status=1).stderr
        assert not server.paths
        assert "in 20 frames" in curate(*command, "--certificate", "camera.pem").stdout


@pytest.mark.parametrize("scheme", ["https", "rtsps", "rtmps"])
@pytest.mark.parametrize("case", ["unknown", "for another host", "not the camera's", "trusted"])
def test_only_a_trusted_server_is_sent_anything(here, pipeline, monkeypatch, scheme, case):
    tls = certified("server.pem", is_for_this_host=case in ("unknown", "trusted"))
    certified("camera.pem")
    monkeypatch.setenv("SSL_CERT_FILE", "camera.pem" if case == "unknown" else "server.pem")
    certificate = "camera.pem" if case == "not the camera's" else None
    received = []

    def listen(server):
        with suppress(OSError):  # the test is over
            while line := server.accept()[0]:
                with suppress(OSError), tls.wrap_socket(line, server_side=True) as secured:
                    received.append(secured.recv(100))

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=listen, args=(server,), daemon=True).start()
        url = f"{scheme}://me:secret@127.0.0.1:{server.getsockname()[1]}/a/b"
        with pytest.raises(DataError) as refused:
            predict(url, "out", pipeline(), certificate=certificate)
    assert any(received) == (case == "trusted")
    assert ("certificate is not trusted" in str(refused.value)) == (case != "trusted")
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize("way", ["segments", "variant", "redirect"])
def test_a_server_cannot_lead_to_one_that_is_not_trusted(here, pipeline, monkeypatch, way):
    monkeypatch.setenv("SSL_CERT_FILE", "own.pem")
    name = playlist("cdn")
    with serving(files, tls=certified("other.pem", is_for_this_host=True)) as other:
        there = f"https://{other.host}"
        lists = {
            "segments": Path(name).read_text().replace("\na", f"\n{there}/cdn/a"),
            "variant": f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\n{there}/{name}\n",
        }
        Path("a.m3u8").write_text(lists.get(way, ""))
        answer = files if way in lists else lambda request: redirect(request, f"{there}/{name}")
        with (
            serving(answer, tls=certified("own.pem", "own", is_for_this_host=True)) as server,
            pytest.raises(DataError, match="not trusted" if way in lists else "cannot be read"),
        ):
            predict(f"https://{server.host}/a.m3u8", "out", pipeline())
    assert server.paths and not other.paths


def test_a_missing_ssl_cert_file_is_named(here, pipeline, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "gone.pem")
    with (
        serving(files, tls=certified("own.pem", is_for_this_host=True)) as server,
        pytest.raises(DataError, match=r"no certificates can be read from gone\.pem"),
    ):
        predict(f"https://{server.host}/a.mkv", "out", pipeline())


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("gone.pem", "cannot be read"),
        ("key", "no certificate in PEM"),
        ("two.pem", "holds 2 certificates"),
        ("address.pem", "for no name"),
    ],
)
def test_a_file_that_is_no_cameras_certificate_is_refused(here, pipeline, file, cause):
    certified("address.pem", "192.0.2.7")
    Path("two.pem").write_text(Path("address.pem").read_text() * 2)
    with serving(files) as server, pytest.raises(UsageError, match=f"{file} .*{cause}"):
        predict(f"https://{server.host}", "out", pipeline(), certificate=file)
