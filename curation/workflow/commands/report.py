"""The command `report`."""

from pathlib import Path

import polars as pl

from curation.core.outputs import OutputFolder, claim_file, output_file
from curation.core.remembered import remembered
from curation.report.page import Evidence, render
from curation.workflow.commands.plot_distribution import balanced_panel, pool_panels
from curation.workflow.datasets import walker_of
from curation.workflow.engine.walker import Walker
from curation.workflow.engine.workspace import Where, exclusive
from curation.workflow.stages.audit import open_findings
from curation.workflow.stages.ingest import describe_source
from curation.workflow.stages.split.stage import links_of
from curation.workflow.stored.declared_labels import declared_labels

_UNSHOWN = ("descriptor", "attributes", "boxes")


def report(
    name: str | None = None,
    *,
    workspace: Where = None,
    images: bool | None = None,
    defaults: bool = False,
) -> Path:
    """Write `reports/NAME/index.html`, a page that shows every decision behind a manifest.

    Args:
        name: A pool or a balanced manifest. It may be left out where there is only one.
        images: Without them, the page names nobody and may be shared. A new page has them.
        defaults: Forget the options that this page was last written with.
    """
    with exclusive(workspace) as space:
        walker = walker_of(space, space.resolve(name))
        path = space.reports(walker.name) / "index.html"
        proven = is_report_without_receipt(path)
        claim_file(path, proven)
        with remembered(path, {"images": images}, defaults) as options:
            page = render(_evidence(walker, options.get("images", True)))
            with output_file(path, proven) as partial:
                partial.write_text(page, encoding="utf-8", newline="\n")
    return path


def is_report_without_receipt(path: Path) -> bool:
    if not path.is_file() or OutputFolder(path.parent).lists(path.name):
        return False
    return b" curate report</title>" in path.read_bytes()


def _evidence(walker: Walker, images: bool) -> Evidence:
    validation = walker.run("validate")
    space = walker.space
    kind = walker.kind
    sources = space.sources(kind)
    pool = space.manifest(kind).record
    ranges = walker.manifest.record.settings["ranges"]
    panels = pool_panels(space, kind, ranges)
    if walker.name != kind:
        panels.append(balanced_panel(space, walker.name, ranges))
    people = walker.tasks_of("people")
    audit = None
    remarks = []
    if walker.tasks_of("audit"):
        walker.update("audit")
        audit = open_findings(walker)
        remarks = walker.task("audit").manifest.record.notes["remarks"]
    return Evidence(
        name=walker.name,
        kind=kind,
        rows=walker.manifest.read(),
        ingested=pl.concat(source.read().drop(_UNSHOWN) for source in sources.values()),
        pool=space.manifest(kind).read("sample_id", "gender", "excluded", "duplicate_of"),
        pairs=links_of(walker).filter(pl.col("match") != "person"),
        sources=[describe_source(name, kind, space) for name in sources],
        skipped={name: source.record.notes["skipped"] for name, source in sources.items()},
        methods=pool.notes["methods"],
        panels=panels,
        checks=validation.checks,
        settings=walker.history(before="validate"),
        corrections=pool.notes["corrections"],
        roots=space.roots(kind) if images else None,
        declared=declared_labels(space, kind),
        people=people[0].manifest.read() if people else None,
        audit=audit,
        remarks=remarks,
    )
