"""`build`: running what a recipe needs, and only that."""

import logging
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from curation.core.errors import DataError, first_few
from curation.core.files import restore_folder, write_json
from curation.core.formats.shards import Shards
from curation.workflow import chain
from curation.workflow import lockfile as locks
from curation.workflow.commands import shard as sharding
from curation.workflow.commands import validate as validating
from curation.workflow.commands.ingest import Ingestion, IngestSettings, NotDownloadedError
from curation.workflow.recipe import Recipe
from curation.workflow.summaries import Sharded
from curation.workflow.workspace import Where, Workspace, locked, open_workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Built:
    name: str
    steps: dict[str, str | None]
    """Why each step ran, or would; None for one that was up to date."""
    missing: list[str]
    shards: Sharded | None = None
    lock: Path | None = None
    digest: str | None = None
    differences: list[str] | None = None
    """From the lock given as `check`."""


def build(
    recipe: Path | str,
    *,
    workspace: Where = None,
    dry_run: bool = False,
    skip_missing: bool = False,
    check: Path | str | None = None,
) -> Built:
    """Bring a recipe's shards up to date, and write `manifests/NAME.lock.json`.

    `skip_missing` does without the sources that have not been downloaded. `check` is a lock to compare with.
    """
    plan = Recipe.read(Path(recipe))
    name, expected = plan.target, locks.read(Path(check)) if check else None
    with (
        nullcontext(open_workspace(workspace))
        if dry_run
        else locked(workspace, create=True) as space
    ):
        ingestions, missing = _ingestions(space, plan, skip_missing)
        steps = {f"ingest {each.source.name}": each.why_stale() for each in ingestions}
        for each in ingestions:
            if not dry_run and steps[f"ingest {each.source.name}"]:
                each.run()
        for step, why_stale, run in _later_steps(
            space, plan, [each.source.name for each in ingestions]
        ):
            steps[step] = (
                "an earlier step would run" if dry_run and any(steps.values()) else why_stale()
            )
            if steps[step] and not dry_run:
                log.info("Running %s, because %s", step, steps[step])
                run()
        if dry_run:
            return Built(name, steps, missing)
        if others := sorted(space.sources(plan.kind).keys() - plan.sources.keys()):
            held_out = "val and test hold" if plan.balance else "the pool holds"
            log.warning("This workspace also has %s, so %s them too", first_few(others), held_out)
        lock = locks.lock_of(space, space.manifest(name), plan.shard)
        path = space.manifest(name).path.with_suffix(".lock.json")
        differences = list(locks.differences(lock, expected)) if expected else None
        if not (
            differences and path.resolve() == Path(check or "").resolve()
        ):  # the evidence stays
            write_json(path, lock)
        shards = sharding.summary(Shards.open(space.shards(name)))
    return Built(name, steps, missing, shards, path, lock["digest"], differences)


def _ingestions(
    space: Workspace, plan: Recipe, skip_missing: bool
) -> tuple[list[Ingestion], list[str]]:
    found, missing = [], []
    for name, source in plan.sources.items():
        options = source.model_dump(exclude={"paths"}) | {
            "table": source.table and str(space.folder / source.table)
        }
        paths = [space.folder / Path(path).expanduser() for path in source.paths]
        try:
            found.append(Ingestion.plan(space, name, paths, IngestSettings(**options)))
        except NotDownloadedError:
            missing.append(name)
    if missing and not (skip_missing and found):
        without = ", or build without them with --skip-missing" if found else ""
        raise DataError(
            f"There is no download of {first_few(missing, 12)}. Put each in data/SOURCE, or at its paths{without}. "
            '"curate sources" says where to get them.'
        )
    return found, missing


def _later_steps(
    space: Workspace, plan: Recipe, sources: list[str]
) -> Iterator[tuple[str, Callable[[], str | None], Callable[[], object]]]:
    """Each step's name, why it is stale, and how to run it. Neither may be called before the earlier steps are done."""

    def pool() -> chain.Target:
        chain.check_ingested(space, plan.kind, plan.split.official + plan.split.resplit)
        return chain.pool(space, plan.kind, plan.split)

    targets: dict[str, Callable[[], chain.Target]]
    targets = {"dedupe": partial(chain.duplicates, space, plan.kind, plan.dedupe), "split": pool}
    if plan.balance:
        # Train is of the recipe's sources, whatever else the workspace holds.
        settings = plan.balance.model_copy(
            update={"sources": plan.balance.sources or tuple(sorted(sources))}
        )
        targets["balance"] = partial(chain.balanced, space, plan.target, settings)
    for step, target in targets.items():
        yield step, lambda: target().why_stale(), lambda: target().write()  # noqa: B023 (each is called at once)
    manifest = space.manifest(plan.target)
    yield (
        "validate",
        lambda: (
            None if validating.still_holding(space, manifest) else "this manifest has not passed it"
        ),
        partial(sharding.require_valid, space, manifest),
    )
    restore_folder(space.shards(plan.target))
    arguments = space, manifest, plan.shard
    yield "shard", partial(sharding.why_stale, *arguments), partial(sharding.write, *arguments)
