import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from curation.cli import main
from curation.demo import generate

ROOT = Path(__file__).parents[2]


def test_the_main_job_works_as_typed(here, curate):
    generate("utkface", here / "data/utkface", 60)
    assert "66 rows = 65 used + 1 excluded (1 unreadable)" in curate("ingest", "utkface").stdout
    balanced = curate("balance", "--per-range", 5000)
    assert "Short of 5,000: 0-9, 10-14, 15-24" in balanced.stdout
    assert "Running dedupe" in balanced.stderr
    assert "##" in curate("plot-distribution").stdout
    assert curate("validate").stdout.endswith("Next: curate shard per-range-5000\n")
    assert sum(json.loads(curate("shard", "--json").stdout)["splits"].values()) == 61
    assert Path("reports/distribution.png").is_file()


HEAVY = {"numpy", "polars", "pyarrow", "cv2", "PIL", "matplotlib", "torch"}


def loaded_by(calls):
    code = (
        "import sys; from curation.cli import main; "
        f"[main(call, standalone_mode=False) for call in {calls}]; print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_help_imports_no_heavy_library_and_no_settings():
    loaded = loaded_by([["--help"]])
    assert "click" in loaded
    assert not {*HEAVY, "pydantic"} & loaded


def test_no_commands_help_imports_a_heavy_library():
    loaded = loaded_by([[name, "--help"] for name in main.commands])
    assert "curation.workflow.options" in loaded
    assert not HEAVY & loaded


def test_the_workspace_comes_from_an_option_or_the_environment(utkface, curate, monkeypatch):
    def ingested(*arguments):
        return json.loads(curate(*arguments, "--json").stdout)["utkface"]["ingested"]

    monkeypatch.chdir("..")
    assert (
        ingested("sources"),
        ingested("-w", "workspace", "sources"),
        ingested("sources", "-w", "workspace"),
    ) == (
        None,
        126,
        126,
    )
    monkeypatch.setenv("CURATE_WORKSPACE", "workspace")
    assert ingested("sources") == 126


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("ingest fgnet", 1, "data/fgnet does not exist"),
        ("ingest csv labels.csv", 2, "--name"),
        ("ingest csv labels.csv --name UTK", 2, "known dataset"),
        ("balance", 2, "Give one of"),
        ("balance --per-range 5 --name face", 2, "name of a pool"),
        ("balance --per-range 5 --sources afad", 2, "not among the ingested"),
        ("balance --per-range 5 --ranges 119+", 1, "No train row is left"),
        ("split --kind body", 2, "No body dataset"),
        ("shard --size big", 2, "HEIGHTxWIDTH"),
        ("plot-distribution -o plot.gif", 2, ".png, .svg or .pdf"),
        ("export coco -o out", 2, "format of boxes"),
        ("split --import absent.csv", 2, "absent.csv is not a file"),
        ("split --export manifests", 2, "is a folder"),
        ("review --port 70000", 2, "port cannot be 70000"),
        ("evaluate run --downscale 0", 2, "downscale cannot be 0"),
        ("dedupe --workspace ../empty", 2, "Nothing has been ingested"),
    ],
)
def test_a_fault_is_one_line_with_its_exit_status(utkface, curate, line, status, cause):
    result = curate(*line.split(), status=status)
    assert cause in result.stderr.splitlines()[-1]
    assert not result.stdout


def test_a_broken_opencv_is_answered_with_the_command_that_mends_it(tmp_path):
    (tmp_path / "cv2.py").write_text(
        "raise ImportError('libGL.so.1: cannot open shared object file')"
    )
    result = subprocess.run(
        [sys.executable, "-m", "curation", "sources"], capture_output=True, text=True, cwd=tmp_path
    )
    assert result.stderr.endswith(
        "-m pip install --force-reinstall --no-deps opencv-python-headless\n"
    )
    assert "Traceback" not in result.stderr


def test_the_launcher_installs_the_extra_that_a_command_asks_for_and_runs_it_again(tmp_path):
    # In place of _venv.py: it notes the extras that it is asked for, and installs by lifting a ban.
    shutil.copy(ROOT / "scripts/curate", tmp_path)
    (tmp_path / "_venv.py").write_text(
        f"import sys; open('asked', 'a').write(''.join(sys.argv[1:])); print({sys.executable!r})"
    )
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "if not (os.path.exists('asked') and open('asked').read()): sys.modules['av'] = None"
    )
    environment = {**os.environ, "PYTHONPATH": f"{tmp_path}:{ROOT}", "PYTHON": sys.executable}
    command = [tmp_path / "curate", "predict", "a.jpg", "-o", "out", "--detector", "absent.onnx"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment)
    assert (tmp_path / "asked").read_text() == "predict"
    assert "pip install" not in result.stderr
    assert "absent.onnx" in result.stderr
