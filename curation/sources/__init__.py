"""One file a dataset: its layout, its terms, and a function from a download to labelled rows.

Any module here that defines `SOURCE` is a dataset that `curate ingest` knows.
"""

import pkgutil
import re
from functools import cache
from importlib import import_module

from curation.core.errors import UsageError, suggestion
from curation.sources.base import Source


@cache
def registry() -> dict[str, Source]:
    modules = (
        import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)
    )
    return {module.SOURCE.name: module.SOURCE for module in modules if hasattr(module, "SOURCE")}


def lookup(typed: str) -> Source | None:
    """The dataset of this name as people type it: `FG-NET`, `pa_100k`."""
    for source in registry().values():
        if _bare(typed) in map(_bare, (source.name, source.title, *source.aliases)):
            return source
    return None


def find(typed: str) -> Source:
    if source := lookup(typed):
        return source
    raise UsageError(
        f'"{typed}" is not a known dataset.{suggestion(typed.lower(), registry())} '
        f'The datasets are {", ".join(registry())}; for your own, see "curate ingest csv".'
    )


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
