"""The caches, and what killed commands have left."""

import shutil

from curation.core.outputs import discard_unfinished
from curation.steps import embeddings
from curation.steps.ingest import findings
from curation.workflow.commands.remove.removal import Removal


def forget(removal: Removal) -> None:
    """The two costly caches lose these pictures. The others are deleted."""
    space = removal.space
    for folder in space.outputs:
        discard_unfinished(folder)
    erased = removal.removed["sha256"].drop_nulls()
    if removal.source:  # other sources keep their copies
        erased = removal.files
    staying = removal.staying["sha256"].drop_nulls()
    embeddings.forget_all_but(space.cache, staying.filter(~staying.is_in(erased.implode())))
    for folder in space.cache.glob("ingest/*"):
        if folder.name == removal.source:
            shutil.rmtree(folder)
        else:
            findings.forget(folder, erased)
    for folder in space.cache.iterdir():
        if folder.is_dir() and folder.name not in ("ingest", embeddings.FOLDER):
            shutil.rmtree(folder)
