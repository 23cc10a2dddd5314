"""Refusing a recipe that would move a workspace's samples to other splits."""

import shlex
from pathlib import Path

from curation.core.errors import UsageError
from curation.steps.split import ledger
from curation.steps.split.settings import OF_THE_DRAW, PER_SOURCE, SplitSettings
from curation.workflow.engine.stage import Task
from curation.workflow.stages.split.lists import listed_splits
from curation.workflow.stored.ledger_file import LedgerFile


def refuse_another_split(task: Task[SplitSettings], recipe: Path) -> None:
    """Stop if a recipe's settings are not those of the splits that the workspace has."""
    settings = task.settings
    if settings.redraw:
        raise UsageError(f'{recipe}: a recipe cannot redraw. Run "curate split --redraw" once.')
    if settings.import_from and not Path(settings.import_from).is_file():
        raise UsageError(f"{recipe}: its split list, {settings.import_from}, is not a file.")
    entries, stored = LedgerFile(task.space, task.kind).read()
    if entries.is_empty():
        return
    differing = [name for name in OF_THE_DRAW if getattr(settings, name) != getattr(stored, name)]
    split_before = set(entries["source"].drop_nulls())
    for option in PER_SOURCE:
        changed = set(getattr(settings, option)) ^ set(getattr(stored, option))
        if {name.partition("/")[0] for name in changed} & split_before:
            differing.append(option)
    if settings.unlisted != stored.unlisted and "imported" in entries["origin"]:
        differing.append("unlisted")
    if differing:
        raise UsageError(
            f"{recipe} asks for another split than this workspace has, and would move test rows. "
            f"To keep the workspace's, {_as_recipe_has_to_be(stored, differing)}. To take the "
            f'recipe\'s, run "curate split {_as_options(settings, differing)}" first, or build in '
            "another --workspace."
        )
    if settings.import_from and task.space.sources(task.kind):
        moved = ledger.moved(entries, ledger.with_list(entries, listed_splits(task, entries)))
        if len(moved):
            raise UsageError(
                f"The split list of {recipe} would move {len(moved):,} of this workspace's "
                f'samples. To take it, run "curate split --import '
                f'{shlex.quote(settings.import_from)}" first, or build in another --workspace.'
            )


def _as_recipe_has_to_be(stored: SplitSettings, options: list[str]) -> str:
    values = stored.model_dump(mode="json")
    edits = [
        f"leave out {option}" if values[option] is None else f"write {option} = {values[option]!r}"
        for option in options
    ]
    return f"{' and '.join(edits)} under [split]"


def _as_options(settings: SplitSettings, differing: list[str]) -> str:
    """The options of `split` that give these settings, whatever it remembers."""
    options = ["--defaults", *settings.as_options(but={"import_from": None})]
    if set(differing) - {"fold", "unlisted"}:
        options.append("--redraw")
    elif "fold" in differing and not settings.fold:
        options.append("--fold 0")
    return " ".join(options)
