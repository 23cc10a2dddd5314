"""The command `plot-distribution`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from curation.core.ages import DEFAULT_RANGES, AgeRanges
from curation.core.labels import Label, further
from curation.core.options import takes
from curation.core.outputs import claim_file, local_path, output_file
from curation.core.remembered import remembered
from curation.core.schema import KINDS, Kind
from curation.report import distribution, figures
from curation.report.distribution import COLUMNS, Panel
from curation.steps.balance.settings import BalanceSettings
from curation.steps.frames import TRAIN, USED
from curation.steps.labels import word_of
from curation.workflow.datasets import current
from curation.workflow.engine.workspace import Where, Workspace, exclusive
from curation.workflow.options import OPTIONS, PlotOptions
from curation.workflow.stages.ingest import describe_source
from curation.workflow.stored.corrections_file import corrections_of


@dataclass(frozen=True)
class Plotted:
    path: Path
    histograms: dict[str, dict[str, int]]
    text: str


@takes(*OPTIONS["plot-distribution"])
def plot_distribution(
    *names: str, workspace: Where = None, defaults: bool = False, **given: Any
) -> Plotted:
    """Plot the ages and genders of sources, pools and balanced manifests."""
    output = PlotOptions(**given).output
    with exclusive(workspace) as space:
        path = local_path(output) if output else space.reports() / "distribution.png"
        format = figures.format_of(path)
        claim_file(path)
        with remembered(path, PlotOptions, given, defaults) as options:
            panels = _panels(space, names, options.ranges)
            with output_file(path) as partial:
                partial.write_bytes(distribution.plot(panels, format))
    text = "\n".join(map(distribution.as_text, panels))
    return Plotted(path, {panel.title: panel.histogram() for panel in panels}, text)


def _panels(space: Workspace, names: tuple[str, ...], ranges: str | None) -> list[Panel]:
    if names:
        return [panel for name in names for panel in _named_panels(space, name, ranges)]
    panels = [panel for kind in space.kinds() for panel in _panels_of_sources(space, kind, ranges)]
    return panels + [balanced_panel(space, name, ranges) for name in space.balanced()]


def _panels_of_sources(
    space: Workspace, kind: Kind, ranges: str | None, only: str | None = None
) -> list[Panel]:
    """As they were ingested, unless there are corrections, which only the pool has."""
    if len(corrections_of(space, kind)):
        return pool_panels(space, kind, ranges, only)
    names = [only] if only else space.sources(kind)
    rows = pl.concat(space.source(name).read(*COLUMNS) for name in names)
    return _source_panels(space, rows, kind, ranges)


def pool_panels(
    space: Workspace, name: str, ranges: str | None, only: str | None = None
) -> list[Panel]:
    """A panel for each source of a pool, or for `only` this one."""
    pool = current(space, name)
    rows = pool.read(*COLUMNS)
    if only:
        rows = rows.filter(source=only)
    ranges = ranges or pool.record.settings["ranges"]
    return _source_panels(space, rows, pool.record.kind, ranges, ", as pooled")


def balanced_panel(space: Workspace, name: str, ranges: str | None) -> Panel:
    manifest = current(space, name)
    record = manifest.record
    after = manifest.read(*COLUMNS).filter(USED, TRAIN)
    before = space.manifest(record.kind).read(*COLUMNS).filter(USED, TRAIN)
    bins = AgeRanges.parse(ranges or record.settings["ranges"])
    settings = BalanceSettings.from_stored(record.settings)
    labels = {label.name: label for label in further(space.declared_labels(record.kind))}
    label = labels.get(settings.class_label or "")
    return Panel(f"{name}, train", record.kind, after, bins, before, settings.seed, label)


def _named_panels(space: Workspace, name: str, ranges: str | None) -> list[Panel]:
    source = describe_source(name, "face").name
    if source in space.sources() and name not in (*KINDS, *space.balanced()):
        return _panels_of_sources(space, space.source(source).record.kind, ranges, source)
    name = space.resolve(name)
    if name not in KINDS:
        return [balanced_panel(space, name, ranges)]
    return pool_panels(space, name, ranges)


def _source_panels(
    space: Workspace, rows: pl.DataFrame, kind: Kind, ranges: str | None, state: str = ""
) -> list[Panel]:
    rows = rows.filter(USED)
    bins = AgeRanges.parse(ranges or DEFAULT_RANGES)
    names = rows["source"].unique().sort()
    parts = {describe_source(name, kind).title: rows.filter(source=name) for name in names}
    if len(parts) != 1:
        parts[f"All {kind} sources"] = rows
    declared = space.declared_labels(kind)
    return [
        Panel(title + state, kind, part, bins, label=_stand_in(part, declared))
        for title, part in parts.items()
    ]


def _stand_in(rows: pl.DataFrame, declared: tuple[Label, ...]) -> Label | None:
    """The label to plot of rows that have neither an age nor a gender."""
    if rows["age_min"].count() or rows["gender"].count():
        return None
    given = (each for each in further(declared) if rows.select(word_of(each.name).count()).item())
    return next(given, None)
