import shutil
from pathlib import Path

from curation.core.downloads import YOLOX_NANO
from curation.core.images import encode
from curation.demo import generate
from tests import stand_ins
from tests.cli.test_docs import ROOT, commands_in
from tests.pipeline.drawn import blank, with_face


def test_the_tutorials_commands_run_as_typed_on_the_demos_faces(here, curate, yunet, detector):
    generate("utkface", Path("data/utkface"), 120)
    Path("street.jpg").write_bytes(encode(with_face(blank(), 70, 50, 40)))
    stand_ins.write_embedder(yunet.parent)
    shutil.copy(detector([(20, 20, 120, 400)], columns=85), yunet.with_name(YOLOX_NANO.name))

    commands = commands_in(ROOT / "docs/tutorial.md")
    assert [commands[1][0], commands[-1][0]] == ["ingest", "predict"]
    for command in commands:
        curate(*command)
    assert '"age": null' not in Path("out/predictions.jsonl").read_text()
    assert Path("out/predictions.jsonl").read_text().count("\n") == 1
    assert Path("reports/face/index.html").is_file()
