"""The faults that a user can mend. The command line prints them without a traceback."""

import re
import shlex
import sys
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from importlib.util import find_spec


class CurateError(Exception):
    """A fault whose message names the thing, the cause and the way out."""

    exit_code = 1

    def __str__(self) -> str:
        """An address that was taken for a path may hold a password."""
        return re.sub(r"(\w\w:/+)[^\s/:]*:\S*@", r"\1", super().__str__())


class DataError(CurateError):
    """The files are not what they should be."""


class DamagedError(DataError):
    """A file that curate wrote is no longer as it was written."""


class UsageError(CurateError):
    """The call is not what it should be."""

    exit_code = 2


class MissingExtraError(UsageError):
    """An optional part of curate is not installed."""

    def __init__(self, extra: str, module: str, needed_by: str = "This") -> None:
        super().__init__(extra, module, needed_by)  # a worker's error is rebuilt from these
        self.extra = extra

    def __str__(self) -> str:
        extra, module, needed_by = self.args
        return f'{needed_by} needs {module}. In a clone of curate, run: pip install ".[{extra}]"'


def require_extra(extra: str, *modules: str, needed_by: str = "This") -> None:
    """Stop with the install command unless the modules that `extra` brings are there."""
    for module in modules:
        if find_spec(module) is None:
            raise MissingExtraError(extra, module, needed_by)


def require_opencv() -> None:
    """Stop if another package has put OpenCV's desktop build over the headless one."""
    try:
        import_module("cv2")
    except ImportError as error:
        raise UsageError(
            f"OpenCV cannot be loaded ({error}). The extra detector brings in a build "
            f"that needs a desktop. Mend it with: {shlex.quote(sys.executable)} "
            "-m pip install --force-reinstall --no-deps opencv-python-headless"
        ) from error


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence to append to an error about a name, or nothing if no known name is close."""
    close = get_close_matches(typed, list(known), n=1)
    return f' Did you mean "{close[0]}"?' if close else ""


def first_few(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest
