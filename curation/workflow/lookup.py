"""Finding the sample or the subject that a user means by what they typed."""

import unicodedata

import polars as pl

from curation.core.errors import UsageError, first_few
from curation.core.pseudonyms import of_text, without_leading_zeros
from curation.sources.base import person_key
from curation.steps.sharing import shared_ids


def find_sample(samples: pl.DataFrame, typed: str) -> str | None:
    """The id of a sample, from its id, its file, a child's id or its pseudonym in shards.

    Args:
        samples: With `sample_id`, `path`, `sha256` and `descriptor`.
        typed: As the user gave it.
    """
    sample_id = pl.col("sample_id")
    path = "/" + pl.col("path")
    as_path = "/" + typed.replace("\\", "/").removeprefix("./")
    parent, _, child_number = typed.rpartition("#")
    parent = parent if child_number.isdigit() else typed
    ends_with_path = pl.lit(as_path).str.ends_with(path)
    length = path.str.len_bytes()
    attempts = [
        sample_id == typed,
        sample_id == parent,
        ends_with_path & (length == length.filter(ends_with_path).max()),
        path.str.ends_with(as_path) | sample_id.str.ends_with(as_path),
    ]
    if "/~" in typed:
        is_meant = shared_ids(samples) == parent
        attempts.append(pl.lit(is_meant & is_meant.is_first_distinct()))  # twins have one
    for attempt in attempts:
        found = samples.filter(attempt)["sample_id"].unique().sort()
        if len(found) > 1:
            raise UsageError(f'"{typed}" could be {first_few(found)}.')
        if len(found):
            return str(found[0])
    return None


def find_subject(people: pl.DataFrame, typed: str) -> pl.DataFrame:
    """The `source` and `person` of each subject that is typed as `SOURCE/NAME`, name or pseudonym.

    Args:
        people: With `source`, `person` and `pseudonym`.
        typed: As the user gave it.
    """
    people = people.drop_nulls(["source", "person"]).unique()
    name = pl.col("person").str.replace("^[^/]*/", "")
    # With --own-subjects, the source is in the name once more.
    plain_name = name.str.strip_prefix(pl.col("source") + "/")
    people = people.with_columns(name=plain_name)
    source, _, rest = typed.partition("/")
    in_source = pl.col("source") == source
    attempts = [
        in_source & (name.is_in([rest]) | plain_name.is_in(_spellings(rest))),
        plain_name.is_in(_spellings(typed)),
        # Datasets of public figures keep only a name's letters and digits.
        pl.col("person").is_in([f"/{person_key(typed)}", f"/{person_key(rest)}"]),
    ]
    if rest.startswith("~"):
        of_numbers = pl.Series([of_text(without_leading_zeros(each)) for each in people["name"]])
        attempts.append(in_source & (pl.col("pseudonym").fill_null(of_numbers) == rest))
    found = next(filter(len, map(people.filter, attempts)), people.clear())
    return found.select("source", "person", "name").unique().sort("source", "person")


def _spellings(name: str) -> list[str]:
    """The name as typed, and as ingest stores the subjects of a table."""
    folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return [name, folded, without_leading_zeros(folded)]
