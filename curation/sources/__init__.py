"""One file a dataset: its layout, its terms, and a function from a download to labelled rows.

Any module here that defines `SOURCE` is a dataset that `curate ingest` knows. One that
defines `LAYOUT` reads the user's own data.
"""

import pkgutil
import re
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from curation.core.errors import UsageError, suggestion

if TYPE_CHECKING:  # `curate ingest --help` reads this file, and must not wait for OpenCV
    from curation.sources.base import Layout, Source


@cache
def registry() -> dict[str, "Source"]:
    """The known datasets, by name."""
    return {module.SOURCE.name: module.SOURCE for module in _modules_with("SOURCE")}


@cache
def layouts() -> dict[str, "Layout"]:
    """The readers of the user's own data, by name."""
    return {module.LAYOUT.name: module.LAYOUT for module in _modules_with("LAYOUT")}


def _modules_with(attribute: str) -> list[ModuleType]:
    found = pkgutil.walk_packages(__path__, prefix=f"{__name__}.")
    modules = [import_module(module.name) for module in found]
    return [module for module in modules if hasattr(module, attribute)]


def lookup(typed: str) -> "Source | None":
    """The dataset of this name as people type it: `FG-NET`, `pa_100k`."""
    for source in registry().values():
        if _bare(typed) in map(_bare, (source.name, source.title, *source.aliases)):
            return source
    return None


def find(typed: str) -> "Source":
    """As `lookup`, with an error for an unknown name."""
    source = lookup(typed)
    if source:
        return source
    raise UsageError(
        f'"{typed}" is not a known dataset.{suggestion(typed.lower(), registry())} '
        f'The datasets are {", ".join(registry())}; for your own, see "curate ingest csv".'
    )


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
