"""Make or update the checkout's .venv, and print its Python. It needs only the standard library.

Usage: _venv.py EXTRA...            these extras
       _venv.py --for ARGUMENT...   the extras that this curate command needs
"""

import fcntl
import hashlib
import json
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
STAMP = VENV / "curate-installed.json"


def needed_by(arguments: list[str]) -> set[str]:
    if {"-h", "--help"} & set(arguments):
        return set()
    words, workspace = [], os.environ.get("CURATE_WORKSPACE") or "."
    for before, word in zip(["", *arguments], arguments, strict=False):
        if before in ("-w", "--workspace") or word.startswith("--workspace="):
            workspace = word.removeprefix("--workspace=")
        elif not word.startswith("-"):
            words.append(word)
    command = words[0] if words else ""
    learns = command in ("train", "evaluate")
    wanted = {
        "train": learns,
        "detector": learns and any(_is_about_yolox(word, Path(workspace)) for word in words),
        "predict": command == "predict",
        "track": "--track" in arguments,
        "cluster": any(word.startswith("--scheduler") for word in arguments),
    }
    return {extra for extra, is_needed in wanted.items() if is_needed}


def _is_about_yolox(word: str, workspace: Path) -> bool:
    places = [Path(word), workspace / word, workspace / "shards" / word, workspace / "runs" / word]
    indexes = [
        place / name
        for place in places
        for name in ("shards.json", "run.json")
        if (place / name).is_file()
    ]
    texts = [index.read_text(encoding="utf-8") for index in indexes]
    return word.startswith("yolox") or any(
        '"kind": "scene"' in text or '"model": "yolox' in text for text in texts
    )


def install(extras: set[str]) -> None:
    project = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    done = (
        json.loads(STAMP.read_text())
        if STAMP.exists() and PYTHON.exists()
        else {"project": None, "extras": []}
    )
    if done["project"] == project and (
        extras <= set(done["extras"]) or ("dev" in done["extras"] and "benchmark" not in extras)
    ):
        return
    extras = extras | set(done["extras"])
    print(f"Installing curate{sorted(extras) or ''} into {VENV}", file=sys.stderr)
    if not (VENV / "bin" / "pip").exists():
        venv.create(VENV, with_pip=True, symlinks=True)
        _pip("--upgrade", "pip")
    _pip("--editable", f"{ROOT}[{','.join(sorted(extras))}]" if extras else str(ROOT))
    if extras & {
        "detector",
        "track",
        "dev",
    }:  # they pull in OpenCV's desktop build, over the headless one
        _pip("--force-reinstall", "--no-deps", "opencv-python-headless")
    STAMP.write_text(json.dumps({"project": project, "extras": sorted(extras)}))


def _pip(*arguments: str) -> None:
    command = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *arguments]
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        sys.exit("pip could not install curate; its message is above.")


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before pip can say so)
        sys.exit("curate needs Python 3.11 or later. Set PYTHON to one.")
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        install(needed_by(sys.argv[2:]) if sys.argv[1:2] == ["--for"] else set(sys.argv[1:]))
    print(PYTHON)
