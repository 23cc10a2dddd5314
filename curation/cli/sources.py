"""The command `sources`."""

from pathlib import Path

from curation.cli.command import Summary, command


@command("sources")
def sources(folder: Path) -> Summary:
    """List the datasets: their terms, where to get them, and how much is ingested."""
    from curation import workflow

    statuses, lines = workflow.sources(workspace=folder), []
    for each in statuses:
        of = f" of {each.published:,}" if each.published else ""
        state = (
            f"not ingested; {each.published:,} published"
            if each.ingested is None
            else f"{each.ingested:,}{of} ingested"
        )
        lines.append(f"{each.name:<11} {each.title}, {each.kind}: {state}")
        lines += [
            f"{'':<11} {fact}"
            for fact in (f"terms: {each.terms}", each.homepage, each.caveat)
            if fact
        ]
    return Summary(
        {each.name: each for each in statuses}, "\n".join(lines), "curate ingest SOURCE PATH"
    )
