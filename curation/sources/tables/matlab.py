"""Reading a MATLAB file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from curation.core.errors import DataError


@contextmanager
def variables(path: Path) -> Iterator[dict[str, Any]]:
    """The file's variables, as dicts, lists and arrays.

    A variable that the block cannot find or use becomes an error about the file.
    """
    from scipy.io import loadmat

    try:
        content = loadmat(path, simplify_cells=True)
    except Exception as error:  # scipy raises many unrelated types for a damaged file
        raise DataError(
            f"{path} is not a whole MATLAB 5 file ({error}). Download it again."
        ) from error
    try:
        yield content
    except (KeyError, IndexError, ValueError, TypeError) as error:
        raise DataError(f"{path} does not have the owners' variables ({error!r}).") from error
