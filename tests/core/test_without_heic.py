"""Without the extra `heic`, a HEIC file stops a command, and is never taken for a damaged one."""

import shutil
import sys
from io import BytesIO
from pathlib import Path

import loky
import pytest
from PIL import Image

from curation import workflow
from curation.core.errors import MissingExtraError
from curation.core.images import UnreadableImageError, decode, read_bytes
from curation.core.workers import Workers
from tests.helpers import contents, face
from tests.pipeline.models import save_detector

MESSAGE = r'3\.\w+ is a HEIC picture.*pip install "\.\[heic\]"'


def saved(seed, format):
    import pillow_heif

    image = Image.fromarray(face(seed))
    buffer = BytesIO()
    if format == "heic":
        pillow_heif.from_pillow(image).save(buffer)
    else:
        image.save(buffer, format)
    return buffer.getvalue()


def with_brand(data, brand):
    return data[:8] + brand + data[12:]


@pytest.fixture
def uninstall(monkeypatch):
    return lambda: monkeypatch.setitem(sys.modules, "pillow_heif", None)


@pytest.fixture(params=["3.heic", "3.jpg"])
def photos(request, here):
    """A table of twelve pictures, of which one is a HEIC."""
    Path("photos").mkdir()
    lines = ["path,age"]
    for seed in range(12):
        name = request.param if seed == 3 else f"{seed}.jpg"
        Path("photos", name).write_bytes(saved(seed, "heic" if seed == 3 else "jpeg"))
        lines.append(f"{name},{20 + 3 * seed}")
    Path("photos/labels.csv").write_text("\n".join(lines))
    return ["csv", "photos/labels.csv", "--name", "own", "--framing", "none"]


def test_a_first_ingest_stops_and_stores_no_row(photos, curate, uninstall):
    uninstall()
    assert "is a HEIC picture" in curate("ingest", *photos, status=2).output
    assert not contents("manifests")


def test_stored_rows_stay_as_they_are(photos, curate, uninstall):
    curate("ingest", *photos)
    before = contents("manifests")
    uninstall()
    curate("ingest", *photos)
    shutil.rmtree(".curate")
    next(Path("photos").glob("3.*")).touch()
    assert "[heic]" in curate("ingest", *photos, status=2).output
    assert contents("manifests") == before


@pytest.mark.parametrize("command", ["shard", "report", "review"])
def test_a_later_command_names_the_file_and_the_extra(photos, curate, uninstall, command):
    curate("ingest", *photos)
    curate("split", "--no-people")
    curate("audit")
    uninstall()
    with pytest.raises(MissingExtraError, match=MESSAGE):
        getattr(workflow, command)("face")


def test_predict_does_not_pass_over_it(photos, curate, uninstall):
    save_detector("detector.onnx", bodies=[(10, 10, 60, 90)], heads=[(20, 10, 50, 40)])
    uninstall()
    said = curate("predict", "photos", "--detector", "detector.onnx", "-o", "out", status=2).output
    assert "photos/3." in said
    assert "[heic]" in said


def test_the_error_of_a_worker_process_arrives_whole(tmp_path):
    (tmp_path / "3.heic").write_bytes(saved(3, "heic"))

    def uninstall():
        sys.modules["pillow_heif"] = None

    with (
        loky.ProcessPoolExecutor(1, initializer=uninstall) as processes,
        pytest.raises(MissingExtraError, match=MESSAGE) as raised,
    ):
        list(Workers(processes, 1).map(read_bytes, [tmp_path / "3.heic"]))
    assert raised.value.extra == "heic"


def test_avif_and_video_are_told_from_heic(tmp_path, uninstall):
    heic = with_brand(saved(3, "heic"), b"mif1")
    avif = with_brand(saved(3, "avif"), b"mif1")
    (tmp_path / "3.avif").write_bytes(heic)
    (tmp_path / "3.heic").write_bytes(avif)
    (tmp_path / "3.jpg").write_bytes(b"\0\0\0\x10ftypisom\0\0\0\0")
    uninstall()
    with pytest.raises(MissingExtraError, match=MESSAGE):
        read_bytes(tmp_path / "3.avif")
    assert decode(read_bytes(tmp_path / "3.heic")).shape == (96, 96, 3)
    with pytest.raises(UnreadableImageError):
        decode(read_bytes(tmp_path / "3.jpg"))
