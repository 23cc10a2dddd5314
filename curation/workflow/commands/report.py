"""The commands `plot-distribution` and `report`."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from curation.core.ages import DEFAULT_RANGES, AgeRanges
from curation.core.files import write_text
from curation.core.formats.schema import KINDS, Kind
from curation.report import distribution, figures
from curation.report.distribution import COLUMNS, Panel
from curation.report.page import Evidence, render
from curation.steps.frames import TRAIN, USED
from curation.workflow import chain
from curation.workflow.commands import validate as validating
from curation.workflow.commands.ingest import describe_source
from curation.workflow.commands.shard import steps_behind
from curation.workflow.workspace import Where, Workspace, locked


@dataclass(frozen=True)
class Plotted:
    path: Path
    histograms: dict[str, dict[str, int]]
    text: str


def plot_distribution(
    *names: str,
    workspace: Where = None,
    output: Path | str | None = None,
    ranges: str | None = None,
) -> Plotted:
    """Plot sources as ingested, pools, and balanced manifests before and after; with no names, everything."""
    with locked(workspace) as space:
        path = Path(output) if output else space.reports() / "distribution.png"
        figures.format_of(path)
        panels = [panel for name in names for panel in _named_panels(space, name, ranges)]
        if not names:
            panels += [
                panel for kind in space.kinds() for panel in _ingested_panels(space, kind, ranges)
            ]
            panels += [_balanced_panel(space, name, ranges) for name in space.balanced()]
    distribution.save_plot(panels, path)
    text = "\n".join(map(distribution.as_text, panels))
    return Plotted(path, {panel.title: panel.histogram() for panel in panels}, text)


def report(name: str | None = None, *, workspace: Where = None, images: bool = True) -> Path:
    """Write the audit of a manifest to `reports/NAME/index.html`. Without `images`, it may be shared."""
    with locked(workspace) as space:
        manifest = chain.current(space, name := space.resolve(name))
        kind, ranges = manifest.record.kind, manifest.record.settings["ranges"]
        ingested, pool = space.sources(kind), space.manifest(kind).record
        validation = validating.run(space, manifest)
        evidence = Evidence(
            name,
            kind,
            manifest.read().drop("descriptor", "attributes", "boxes"),
            pl.concat(
                source.read().drop("descriptor", "attributes", "boxes")
                for source in ingested.values()
            ),
            space.duplicates(kind).read(),
            [describe_source(source, kind) for source in ingested],
            {source: each.record.notes["skipped"] for source, each in ingested.items()},
            pool.notes["methods"],
            [
                *_ingested_panels(space, kind, ranges),
                *([] if name == kind else [_balanced_panel(space, name, ranges)]),
            ],
            validation.checks,
            steps_behind(space, manifest),
            pool.notes["corrections"],
            space.roots(kind) if images else None,
        )
        write_text(path := space.reports(name) / "index.html", render(evidence))
    return path


def _named_panels(space: Workspace, name: str, ranges: str | None) -> list[Panel]:
    source = describe_source(name, "face").name
    if source in space.sources() and name not in (*KINDS, *space.balanced()):
        manifest = space.source(source)
        return _source_panels(manifest.read(*COLUMNS), manifest.record.kind, ranges)
    if (name := space.resolve(name)) not in KINDS:
        return [_balanced_panel(space, name, ranges)]
    pool = chain.current(space, name)
    return _source_panels(
        pool.read(*COLUMNS),
        pool.record.kind,
        ranges or pool.record.settings["ranges"],
        ", as pooled",
    )


def _ingested_panels(space: Workspace, kind: Kind, ranges: str | None) -> list[Panel]:
    return _source_panels(
        pl.concat(source.read(*COLUMNS) for source in space.sources(kind).values()), kind, ranges
    )


def _source_panels(
    rows: pl.DataFrame, kind: Kind, ranges: str | None, state: str = ""
) -> list[Panel]:
    rows, bins = rows.filter(USED), AgeRanges.parse(ranges or DEFAULT_RANGES)
    parts = {
        describe_source(name, kind).title: rows.filter(source=name)
        for name in rows["source"].unique().sort()
    }
    parts |= {f"All {kind} sources": rows} if len(parts) != 1 else {}
    return [Panel(title + state, kind, part, bins) for title, part in parts.items()]


def _balanced_panel(space: Workspace, name: str, ranges: str | None) -> Panel:
    record = chain.current(space, name).record
    after, before = (
        space.manifest(each).read(*COLUMNS).filter(USED, TRAIN) for each in (name, record.kind)
    )
    return Panel(
        f"{name}, train",
        record.kind,
        after,
        AgeRanges.parse(ranges or record.settings["ranges"]),
        before,
    )
