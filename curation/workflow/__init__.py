"""The public functions. Each is a command, with the options of `options.py` as keywords.

Every function takes `workspace`: a folder, or `open_workspace(folder, workers=..., scheduler=...)`.
"""

from typing import Any

import lazy_loader

from curation.core.errors import require_opencv

# The names are listed in __init__.pyi. Each is imported when it is first used, so that ingest does
# not wait for matplotlib.
_imported, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    require_opencv()
    return _imported(name)
