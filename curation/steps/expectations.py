"""The Great Expectations suite for a manifest's columns."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from curation.core.ages import MAX_AGE
from curation.core.schema import GENDERS, REASONS, SPLITS, Kind
from curation.steps.frames import USED

Expectation = tuple[str, dict[str, Any]]


def suites(kind: Kind) -> dict[str, list[Expectation]]:
    """What must hold of every row, and of the rows that are used."""
    every_row = [
        *_not_null("sample_id", "source", "kind"),
        ("expect_column_values_to_be_unique", {"column": "sample_id"}),
        _matches("sample_id", "^[^/]+/"),
        _one_of("kind", [kind]),
        _one_of("gender", GENDERS),
        _one_of("split", SPLITS),
        _one_of("excluded", REASONS),
        _between("age", min_value=0, max_value=MAX_AGE),
        _between("age_min", min_value=0, max_value=MAX_AGE),
        _between("age_max", min_value=0, max_value=MAX_AGE),
        _at_least("age_max", "age_min"),
        _at_least("age", "age_min"),
        _at_least("age_max", "age"),
    ]
    used_rows = [
        ("expect_table_row_count_to_be_between", {"min_value": 1}),
        *_not_null("path", "sha256", "width", "height", "group_id", "split"),
        _matches("sha256", "^[0-9a-f]{64}$"),
        _between("width", min_value=1),
        _between("height", min_value=1),
    ]
    return {"every_row": every_row, "used_rows": used_rows}


def _not_null(*columns: str) -> list[Expectation]:
    return [("expect_column_values_to_not_be_null", {"column": column}) for column in columns]


def _matches(column: str, regex: str) -> Expectation:
    return "expect_column_values_to_match_regex", {"column": column, "regex": regex}


def _one_of(column: str, values: Iterable[str]) -> Expectation:
    return "expect_column_values_to_be_in_set", {"column": column, "value_set": list(values)}


def _between(column: str, **bounds: int) -> Expectation:
    return "expect_column_values_to_be_between", {"column": column, **bounds}


def _at_least(high: str, low: str) -> Expectation:
    arguments = {
        "column_A": high,
        "column_B": low,
        "or_equal": True,
        "ignore_row_if": "either_value_is_missing",
    }
    return "expect_column_pair_values_a_to_be_greater_than_b", arguments


def as_suite(name: str, expectations: list[Expectation]) -> dict[str, Any]:
    """The keyword arguments of `great_expectations.ExpectationSuite`."""
    return {
        "name": name,
        "expectations": [{"type": type, "kwargs": kwargs} for type, kwargs in expectations],
    }


def run(rows: pl.DataFrame, kind: Kind) -> Iterator[tuple[str, pl.Series]]:
    """Each expectation in words, with the ids of the rows that break it."""
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    source = context.data_sources.add_pandas("manifest")
    for name, expectations in suites(kind).items():
        columns = {column for _, kwargs in expectations for column in _columns(kwargs)}
        chosen = rows.lazy().filter(USED) if name == "used_rows" else rows.lazy()
        part = chosen.select(sorted({"sample_id", *columns})).collect()
        batches = source.add_dataframe_asset(name).add_batch_definition_whole_dataframe(name)
        batch = batches.get_batch({"dataframe": part.to_pandas()})
        suite = gx.ExpectationSuite(**as_suite(name, expectations))
        results = {}
        for result in batch.validate(suite, result_format="COMPLETE").results:
            asked = result.expectation_config
            assert asked is not None
            results[_in_words(name, asked.type, asked.kwargs)] = result
        for type, kwargs in expectations:  # in our order: Great Expectations regroups them
            words = _in_words(name, type, kwargs)
            yield words, _failing_ids(results[words], part["sample_id"])


def _failing_ids(result: Any, ids: pl.Series) -> pl.Series:
    places = pl.Series(result.result.get("unexpected_index_list"), dtype=pl.UInt32)
    if not result.success and places.is_empty():
        return pl.Series(["the table as a whole"])
    return ids.gather(places)


def _columns(kwargs: dict[str, Any]) -> list[str]:
    return [kwargs[key] for key in ("column", "column_A", "column_B") if key in kwargs]


def _in_words(suite: str, type: str, kwargs: dict[str, Any]) -> str:
    claim = re.sub(r"^expect_(column_(pair_)?values_)?", "", type).replace("_", " ")
    claim = claim.replace("a to be greater than b", "to be in order")
    claim = claim.replace("be between", "be within bounds")
    subject = " and ".join(_columns(kwargs))
    words = [f"{suite.replace('_', ' ')}: expect", subject, claim]
    return " ".join(filter(None, words))
