"""Make or update the checkout's .venv, and print its Python. It needs only the standard library.

Usage: _venv.py [EXTRA]...
"""

import fcntl
import hashlib
import json
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
STAMP = VENV / "curate-installed.json"


def install(extras: set[str]) -> None:
    project = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    installed = {"project": None, "extras": []}
    if STAMP.exists() and PYTHON.exists():
        installed = json.loads(STAMP.read_text())
    if installed["project"] == project and extras <= set(installed["extras"]):
        return

    extras = extras | set(installed["extras"])
    brackets = f"[{','.join(sorted(extras))}]" if extras else ""
    print(f"Installing curate{brackets} into {VENV}", file=sys.stderr)
    if not (VENV / "bin" / "pip").exists():
        venv.create(VENV, with_pip=True, symlinks=True)
        _pip("--upgrade", "pip")
    _pip("--editable", f"{ROOT}{brackets}")
    if extras & {"detector", "benchmark", "dev"}:
        # These bring OpenCV's desktop build, which overwrites the headless one.
        _pip("--force-reinstall", "--no-deps", "opencv-python-headless")
    STAMP.write_text(json.dumps({"project": project, "extras": sorted(extras)}))


def _pip(*arguments: str) -> None:
    command = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *arguments]
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        sys.exit("pip could not install curate; its message is above.")


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before pip can say so)
        sys.exit("curate needs Python 3.11 or later. Set PYTHON to one.")
    with Path(__file__).open() as mutex:
        fcntl.flock(mutex, fcntl.LOCK_EX)
        install(set(sys.argv[1:]))
    print(PYTHON)
