"""The Great Expectations suite for a manifest's columns."""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from curation.core.ages import MAX_AGE
from curation.core.formats.schema import GENDERS, REASONS, SPLITS, Kind
from curation.steps.frames import USED

Expectation = tuple[str, dict[str, Any]]


def suites(kind: Kind) -> dict[str, list[Expectation]]:
    """What must hold of every row, and of the rows that are used."""
    every_row: list[Expectation] = [
        *(
            ("expect_column_values_to_not_be_null", {"column": name})
            for name in ("sample_id", "source", "kind")
        ),
        ("expect_column_values_to_be_unique", {"column": "sample_id"}),
        ("expect_column_values_to_match_regex", {"column": "sample_id", "regex": "^[^/]+/"}),
        *(
            ("expect_column_values_to_be_in_set", {"column": name, "value_set": list(values)})
            for name, values in (
                ("kind", [kind]),
                ("gender", GENDERS),
                ("split", SPLITS),
                ("excluded", REASONS),
            )
        ),
        *(
            (
                "expect_column_values_to_be_between",
                {"column": name, "min_value": 0, "max_value": MAX_AGE},
            )
            for name in ("age", "age_min", "age_max")
        ),
        *(
            (
                "expect_column_pair_values_a_to_be_greater_than_b",
                {
                    "column_A": high,
                    "column_B": low,
                    "or_equal": True,
                    "ignore_row_if": "either_value_is_missing",
                },
            )
            for high, low in (("age_max", "age_min"), ("age", "age_min"), ("age_max", "age"))
        ),
    ]
    used_rows: list[Expectation] = [
        ("expect_table_row_count_to_be_between", {"min_value": 1}),
        *(
            ("expect_column_values_to_not_be_null", {"column": name})
            for name in ("path", "sha256", "width", "height", "group_id", "split")
        ),
        ("expect_column_values_to_match_regex", {"column": "sha256", "regex": "^[0-9a-f]{64}$"}),
        *(
            ("expect_column_values_to_be_between", {"column": name, "min_value": 1})
            for name in ("width", "height")
        ),
    ]
    return {"every_row": every_row, "used_rows": used_rows}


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
        columns = sorted(
            {column for _, kwargs in expectations for column in _columns(kwargs)} | {"sample_id"}
        )
        part = rows.lazy().filter(USED if name == "used_rows" else True).select(columns).collect()
        batches = source.add_dataframe_asset(name).add_batch_definition_whole_dataframe(name)
        suite = gx.ExpectationSuite(**as_suite(name, expectations))
        outcome = batches.get_batch({"dataframe": part.to_pandas()}).validate(
            suite, result_format="COMPLETE"
        )
        results = {
            _in_words(name, asked.type, asked.kwargs): result
            for result in outcome.results
            if (asked := result.expectation_config)
        }
        for type, kwargs in expectations:  # in our order: Great Expectations regroups them
            result = results[words := _in_words(name, type, kwargs)]
            ids = part["sample_id"].gather(
                pl.Series(result.result.get("unexpected_index_list"), dtype=pl.UInt32)
            )
            yield words, ids if result.success or len(ids) else pl.Series(["the table as a whole"])


def _columns(kwargs: dict[str, Any]) -> list[str]:
    return [kwargs[key] for key in ("column", "column_A", "column_B") if key in kwargs]


def _in_words(suite: str, type: str, kwargs: dict[str, Any]) -> str:
    claim = re.sub(r"^expect_(column_(pair_)?values_)?", "", type).replace("_", " ")
    claim = claim.replace("a to be greater than b", "to be in order").replace(
        "be between", "be within bounds"
    )
    return f"{suite.replace('_', ' ')}: expect {' and '.join(_columns(kwargs))} {claim}".replace(
        "  ", " "
    )
