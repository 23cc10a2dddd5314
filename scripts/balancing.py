"""Does balancing pay? Train on one pool in five ways, each for the same number of steps.

Run it in a workspace with a held-out source, which is the test from outside. It can be stopped and
repeated: current shards, finished runs and their predictions are kept. Other options go to
"curate train", as in `--steps 3000 --model mobilenetv4_conv_small`.
"""

import argparse
import logging
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.compute as pc
import pyarrow.parquet as pq

from curation import workflow
from curation.core.errors import CurateError, UsageError
from curation.core.files import file_sha256, json_sha256, write_text
from curation.core.formats import runs
from curation.core.formats.shards import INDEX_NAME, SUMS_NAME, Shards
from curation.core.outputs import output_file
from curation.steps.balance.settings import BalanceSettings
from curation.steps.frames import TRAIN, USED
from curation.steps.shard import open_writer
from curation.steps.shard_settings import ShardSettings
from curation.steps.sharing import shared_ids
from curation.workflow.datasets import walker_of
from curation.workflow.engine.walker import Walker
from curation.workflow.engine.workspace import Workspace, exclusive
from curation.workflow.stages import STAGES
from curation.workflow.stages.audit import open_findings
from curation.workflow.stored.shard_folder import ShardFolder

AUDITED_SHARE = 0.02
SCORES = {"age_mae": "MAE", "age_mae_mean_over_ranges": "mean over ranges"}
BASELINE = "no balancing"


def variants(space: Workspace, name: str, cap: int) -> Iterator[tuple[str, Shards]]:
    """Each way's label and shards, the baseline first."""
    base = Shards.open(space.shards(name))
    yield BASELINE, base
    yield f"`--per-range {cap}`", balanced(space, base, per_range=cap)
    yield "with `--oversample`", balanced(space, base, per_range=cap, oversample=True)
    yield "with `--weights`", balanced(space, base, per_range=cap, weights=True)
    yield f"{BASELINE}, less the audit's first {AUDITED_SHARE:.0%}", less_suspects(space, base)


def balanced(space: Workspace, base: Shards, **options: Any) -> Shards:
    """Shards like `base`, of the same sources, but balanced."""
    if set(base.origins) != set(space.sources("face")):
        options["sources"] = tuple(base.origins)
    settings = BalanceSettings(ranges=base.ranges, **options)
    chosen = {"balance": settings, "shard": ShardSettings(**base.provenance["settings"])}
    with exclusive(space):
        Walker(STAGES, space, "face", settings.name(), chosen).update("shard")
    return Shards.open(space.shards(settings.name()))


def suspects(space: Workspace, name: str) -> list[str]:
    """The train rows with the highest odds against their age or gender, by their ids in shards."""
    with exclusive(space):
        walker = walker_of(space, name)
        walker.update("audit")
        findings = open_findings(walker).filter(pl.col("finding").is_in(["age", "gender"]))
        rows = walker.manifest.read("sample_id", "sha256", "descriptor", "split", "excluded")
    train = rows.filter(USED, TRAIN)
    odds = findings.join(train, on="sample_id").group_by("sample_id").agg(pl.max("score"))
    ranked = odds.drop_nulls().sort(-pl.col("score"), "sample_id")
    worst = ranked.head(round(AUDITED_SHARE * len(train))).join(train, on="sample_id")
    return shared_ids(worst).to_list()


def less_suspects(space: Workspace, base: Shards) -> Shards:
    """`base` without these rows. Corrections would take them out of every manifest."""
    ids = suspects(space, base.name)
    digest = json_sha256([base.digest, ids])
    folder = ShardFolder.of(space, f"{base.name}-less-audit-{digest[:8]}")
    if folder.exists():
        return Shards.open(folder.path)
    with folder.files().replacing_all() as staging:
        files = []
        for file in base.files:
            path = staging / file.path
            rows = copy_without(base.checked(file), path, ids)
            files.append(replace(file, rows=rows, sha256=file_sha256(path)))
        shards = replace(base, files=tuple(files))
        write_text(staging / INDEX_NAME, shards.index_text())
        write_text(staging / SUMS_NAME, shards.sums_text())
    return Shards.open(folder.path)


def copy_without(old: Path, new: Path, ids: list[str]) -> int:
    """Copy a shard without these samples, and count the rows that stay."""
    stays = ~pc.field("sample_id").isin(ids or [""])
    with pq.ParquetFile(old) as reader, open_writer(new, reader.schema_arrow) as writer:
        for number in range(reader.num_row_groups):
            rows = reader.read_row_group(number).filter(stays)
            if len(rows):
                writer.write_table(rows)
    return pq.read_metadata(new).num_rows


def trained(space: Workspace, shards: Shards, options: list[str]) -> Path:
    name = f"balancing-{json_sha256([shards.digest, options])[:8]}"
    folder = space.folder / "runs" / name
    if not (folder / runs.HISTORY).exists():
        train = ["train", shards.location, "--name", name, "--workspace", str(space.folder)]
        command = [sys.executable, "-m", "curation", *train, *options]
        status = subprocess.run(command, stdout=sys.stderr).returncode
        if status:
            sys.exit(status)
    return folder


def test_sets(base: Shards) -> dict[str, list[str]]:
    """The sources that are in train, and those that are not."""
    in_train, in_test = (
        set(base.labels(split, ["source"])["source"].unique().to_pylist())
        for split in ("train", "test")
    )
    if in_test <= in_train:
        raise UsageError(f'{base.location} has no outside source. See "curate split --holdout".')
    return {"in-domain": sorted(in_test & in_train), "outside": sorted(in_test - in_train)}


def cell(score: dict[str, Any] | None, is_baseline: bool) -> str:
    if score is None:
        return ""
    if is_baseline or not score["ci95"]:
        return f"{score['second']:.2f}"
    low, high = score["ci95"]
    return f"{score['second']:.2f}, {score['difference']:+.2f} ({low:+.2f} to {high:+.2f})"


def table(space: Workspace, name: str, cap: int, options: list[str]) -> str:
    sets = test_sets(Shards.open(space.shards(name)))
    titles = [f"{place} {title}" for place in sets for title in SCORES.values()]
    lines = [["", "train rows", *titles], ["---"] * (len(titles) + 2)]
    folders = {}
    scored = {}
    for label, shards in list(variants(space, name, cap)):
        folders[label] = trained(space, shards, options)
        line = [label, f"{shards.rows('train'):,}"]
        for place, sources in sets.items():
            scores = workflow.compare(
                folders[BASELINE], folders[label], sources=sources, workspace=space
            )["scores"]
            line += [cell(scores.get(key), label == BASELINE) for key in SCORES]
            scored.setdefault(place, scores.get("age_mae", {}).get("scored", 0))
        lines.append(line)
        print(" | ".join(line), file=sys.stderr)
    covered = [
        f"{place}: {scored[place]:,} exact ages of {', '.join(sources)}"
        for place, sources in sets.items()
    ]
    return "\n".join(
        [
            *(f"| {' | '.join(line)} |" for line in lines),
            f"\nTest scores in years; {'; '.join(covered)}.",
            f"Beside each is its paired difference from {BASELINE}, with its 95% interval.",
            f"One run each, with `{' '.join(options)}`: "
            f"{', '.join(folder.name for folder in folders.values())}.\n",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--shards", default="open-faces", help="the name of the unbalanced shards")
    parser.add_argument("--steps", type=int, required=True, help="optimiser steps of every run")
    parser.add_argument("--per-range", type=int, default=5000)
    arguments, train_options = parser.parse_known_args()
    logging.getLogger("curation").addHandler(logging.StreamHandler())
    logging.getLogger("curation").setLevel(logging.INFO)

    space = workflow.open_workspace()
    with exclusive(space):  # or the baseline could be of an older pool than the others
        walker_of(space, space.resolve(arguments.shards)).update("shard")
    options = ["--steps", str(arguments.steps), *train_options]
    text = table(space, space.resolve(arguments.shards), arguments.per_range, options)
    path = space.reports("experiments") / "balancing-at-equal-steps.md"
    print(text)
    with output_file(path) as partial:
        partial.write_text(text, encoding="utf-8")
    print(f"Wrote {path}")


if __name__ == "__main__":
    try:
        main()
    except CurateError as error:
        sys.exit(f"Error: {error}")
