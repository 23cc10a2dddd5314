"""The paths in Label Studio's exports, which lead into its own store.

/data/upload/7/5c0ffee1-door.png               door.png, uploaded to project 7
/data/local-files/?d=my%20photos/door.png      a file that it serves from a folder
"""

import re
from collections import Counter
from collections.abc import Iterable
from urllib.parse import unquote

_UPLOAD = re.compile(r"(?:^|/)([0-9a-f]{8}(?:-|__)([^/]+))$")
_LOCAL_FILE = re.compile(r"/local-files/?\?d=(.+)")


def as_exported(paths: Iterable[str]) -> dict[str, str]:
    """For each such path, its end. An upload's random prefix tells it apart in any folder."""
    meant = {}
    for path in paths:
        match = _LOCAL_FILE.search(path) or _UPLOAD.search(path)
        if match:
            meant[path] = unquote(match[1])
    return meant


def as_uploaded(paths: Iterable[str]) -> dict[str, str]:
    """For each upload, the name that it had before, unless another had that name too."""
    matches = {path: _UPLOAD.search(path) for path in paths if "/upload/" in path}
    names = {path: unquote(match[2]) for path, match in matches.items() if match}
    uses = Counter(names.values())
    return {path: name for path, name in names.items() if uses[name] == 1}
