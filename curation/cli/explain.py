"""The command `explain`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from curation.cli.command import Summary, command
from curation.cli.split import METHODS


@command("explain")
@click.argument("sample_id")
def explain(folder: Path, sample_id: str) -> Summary:
    """Tell one sample's story: its file, labels, copies, group and split, and why it is or is not used."""
    from curation import workflow

    story = workflow.explain(sample_id, workspace=folder)
    row = story.ingested
    facts = [
        (
            "file",
            story.file
            and story.file
            + (f" ({row['width']} wide, {row['height']} high)" if row["width"] else ""),
        ),
        ("as given", f"{len(row['boxes'])} boxes" if row["boxes"] is not None else _labels(row)),
        ("subject", row["subject_id"]),
        ("flags", ", ".join(row["flags"] or ())),
        *(
            (x["match"], f"{x['sample_id']} ({_labels(x)}; {x['excluded'] or x['split']})")
            for x in story.matches
        ),
        (
            "",
            story.match_count > len(story.matches)
            and f"and {story.match_count - len(story.matches):,} more",
        ),
        *(
            ("correction", f"of {x['sample_id']}: {x['note'] or 'no note'}")
            for x in story.corrections
        ),
        ("group", f"{story.group_id}, of {story.group_size:,}"),
        ("split", f"{story.split} ({METHODS[story.split_method]})"),
    ]
    for fate in story.fates:
        used = "used" if row["kind"] == "scene" else f"used as {_labels(fate.labels)}"
        used += (
            f", and oversampled as {', '.join(fate.oversampled_as)}" if fate.oversampled_as else ""
        )
        unused = f"{fate.excluded}: {fate.why}" + (
            f" ({fate.duplicate_of})" if fate.duplicate_of else ""
        )
        facts.append((f"in {fate.manifest}", unused if fate.excluded else used))
    width = max(len(label) for label, _ in facts)
    return Summary(
        story,
        "\n".join(
            [story.sample_id, *(f"  {label:<{width}}  {fact}" for label, fact in facts if fact)]
        ),
    )


def _labels(row: Mapping[str, Any]) -> str:
    low, high = row["age_min"], row["age_max"]
    age = "no age" if low is None else f"age {low}" if low == high else f"age {low} to {high}"
    return f"{age}, {row['gender'] or 'no gender'}"
