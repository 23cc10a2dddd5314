"""The dataset card: the README.md beside a set of shards, which also tells `datasets` where the splits are."""

import json
from collections.abc import Iterable, Sequence

import polars as pl

from curation.core.ages import AgeRanges
from curation.core.formats.schema import GENDERS, REASONS, SPLITS
from curation.core.formats.shards import Shards
from curation.sources.base import Source
from curation.steps.frames import USED, age_range, counts


def dataset_card(shards: Shards, rows: pl.DataFrame, sources: Sequence[Source]) -> str:
    name, size, ranges = shards.folder.name, shards.preprocessing, AgeRanges.parse(shards.ranges)
    splits = [split for split in SPLITS if shards.rows(split)]
    used = rows.select(
        "split", "source", "gender", "parent_id", "excluded", age_range(ranges)
    ).filter(USED)

    def count(label: str, condition: pl.Expr) -> list[object]:
        tally = counts(used.filter(condition)["split"])
        return [label, *(f"{tally.get(split, 0):,}" for split in splits)]

    tallies = [count("**all**", pl.lit(True))]
    tallies += [count(source.title, pl.col("source") == source.name) for source in sources]
    if shards.kind != "scene":
        tallies += [count(gender, pl.col("gender") == gender) for gender in GENDERS]
    if shards.kind == "face":
        tallies += [count(f"age {label}", pl.col("age_range") == label) for label in ranges.labels]
    if used["parent_id"].is_not_null().any():
        tallies.append(count("oversampled copies", pl.col("parent_id").is_not_null()))
    excluded = [
        [f"`{why}`", f"{total:,}", REASONS[why]] for why, total in counts(rows["excluded"]).items()
    ]
    terms = [[source.title, source.terms, source.credit, source.homepage] for source in sources]
    settings = {**shards.provenance["after"], "shard": shards.provenance["settings"]}
    data_files = "".join(f'  - split: {split}\n    path: "{split}-*.parquet"\n' for split in splits)
    # `datasets` keys its cache on this header, so the digest keeps it from serving an earlier run's rows.
    return f"""---
pretty_name: {json.dumps(name)}
license: other
configs:
- config_name: default
  description: "{shards.digest}"
  data_files:
{data_files}---

# {name}

{len(used):,} {shards.kind} pictures {"within" if shards.kind == "scene" else "of"} {size.height}x{size.width} \
(height x width), made by curate. No known subject, photo or near copy is in two splits. Gender is binary and as the
sources label it. A label that is absent or disputed is null.

```python
datasets.load_dataset("shards/{name}")
```

`shards.json` lists the files with their checksums; `sha256sum -c SHA256SUMS` checks them.

## Rows

{_table(["", *splits], tallies)}

## Excluded from the manifest's {len(rows):,} rows

{_table(["reason", "rows", "meaning"], excluded) if excluded else "None."}

## Sources and terms

The pictures remain under their sources' terms. Read those before you share these files.

{_table(["source", "terms", "credit", "home"], terms)}

## Settings

{_table(["step", "settings"], [[step, f"`{json.dumps(values)}`"] for step, values in settings.items()])}
"""


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |" for line in lines
    )
