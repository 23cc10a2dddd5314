"""Scores as text."""

from collections.abc import Iterator
from typing import Any

from curation.cli.command import table
from curation.core.errors import first_few

Metrics = dict[str, Any]

LABELS = {
    "age_mae": "age MAE",
    "age_mae_mean_over_ranges": "mean over ranges",
    "age_years_outside_band": "years outside a band",
    "range_accuracy": "range accuracy",
    "range_one_off_accuracy": "within one range",
    "decade_accuracy": "decade accuracy",
    "age_interval_coverage": "interval coverage",
    "age_interval_width": "interval width",
    "gender_accuracy": "gender accuracy",
    "gender_balanced_accuracy": "balanced accuracy",
}
SHARES = {name for name in LABELS if name.endswith(("accuracy", "coverage"))}
SMALL = "*"

_BY_GROUP = ("age_mae", "age_years_outside_band", "gender_accuracy")
_BY_SOURCE = (
    ("age_mae_mean_over_ranges", "gender_balanced_accuracy"),
    ("age_interval_coverage", "age_interval_width"),
)
_MOST_ATTRIBUTES = 4  # PETA has a hundred


def headline(metrics: Metrics) -> str:
    """What was scored, and the scores over all of it."""
    scores = _detector_scores if "classes" in metrics else _age_and_gender_scores
    return "\n".join([*coverage(metrics), scores(metrics), *_notes([metrics])])


def in_full(metrics: Metrics) -> str:
    """The headline, the scores of each source and group, and any age check."""
    if "classes" in metrics:
        return headline(metrics)
    attributes = _attributes(metrics)
    shown = attributes[:_MOST_ATTRIBUTES]
    groups = _groups(metrics, shown)
    sources = _groups({"by_source": metrics["by_source"]}, [])
    blocks = ["\n".join([*coverage(metrics), _age_and_gender_scores(metrics)])]
    blocks.append(_by_group(groups, _BY_GROUP))
    blocks += [_by_group(sources, names) for names in _BY_SOURCE]
    notes = _notes([metrics, *groups.values()])
    if attributes[_MOST_ATTRIBUTES:]:
        others = first_few(attributes[_MOST_ATTRIBUTES:], 3)
        notes.append(f"metrics.json also has the scores by {others}.")
    blocks.append("\n".join(notes))
    if "age_check" in metrics:
        blocks.append(_age_check(metrics["age_check"], shown))
    return "\n\n".join(filter(None, blocks))


def coverage(about: Metrics) -> Iterator[str]:
    """Lines on which rows were scored, and which were not."""
    title = f"{about['samples']:,} {about['split']} samples"
    left_out = about["left_out_as_trained_on"]
    if left_out:
        title += f", after leaving out {left_out:,} that the run was trained on"
    if about.get("left_out_as_children"):
        title += f", without their {about['left_out_as_children']:,} oversampled children"
    yield title
    if about.get("scored_although_trained_on"):
        yield (
            f"The run was TRAINED ON {about['scored_although_trained_on']:,} of them. These scores "
            "show its fit, and not how it does on new pictures."
        )
    if "table" in about:
        yield from _table_coverage(about["table"], about["samples"])


def figure(name: str, value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.1%}" if name in SHARES else f"{value:.2f}"


def counted(rows: int, is_small: bool) -> str:
    return f"{rows:,}{SMALL if is_small else ' '}"


def small_note() -> str:
    from curation.scoring.intervals import FEW_PEOPLE

    return f"{SMALL} Fewer than {FEW_PEOPLE} people: too small a group to rely on."


def _table_coverage(counts: Metrics, scored: int) -> Iterator[str]:
    parts = {
        "scored": scored,
        "with no estimate": counts["without_estimate"],
        "outside the split": counts["outside_the_split"],
        "unknown": counts["unknown"],
    }
    rows = " + ".join(f"{count:,} {name}" for name, count in parts.items() if count)
    yield f"The table's {counts['rows']:,} rows = {rows}; read from {', '.join(counts['columns'])}"
    yield (
        f"It covers {scored:,} of the split's {counts['samples_in_split']:,} samples. "
        "Whether its model was trained on them is not known."
    )


def _notes(parts: list[Metrics]) -> list[str]:
    """The first part is the whole."""
    notes = list(_missed_coverage(parts[0]))
    if any(part.get("small") for part in parts):
        notes.append(small_note())
    return notes


def _missed_coverage(metrics: Metrics) -> Iterator[str]:
    """A table does not say what share its interval is meant to hold."""
    from curation.core.formats.modelcard import INTERVAL_SHARE

    ends = metrics.get("age_interval_coverage_ci95")
    if ends and ends[1] < INTERVAL_SHARE and "table" not in metrics:
        yield (
            f"The age interval is too narrow for these pictures: it holds "
            f"{metrics['age_interval_coverage']:.0%} of their ages, not {INTERVAL_SHARE:.0%}."
        )


def _detector_scores(metrics: dict[str, Any]) -> str:
    rows = [
        [name, metrics["scored"][name], f"{scores['ap']:.3f}", f"{scores['ap50']:.3f}"]
        for name, scores in metrics["classes"].items()
        if scores["ap"] is not None
    ]
    return table(["", "scored", "AP", "AP50"], rows)


def _age_and_gender_scores(metrics: Metrics) -> str:
    scored = metrics["scored"]
    rows = [
        [
            label,
            counted(scored[name], name in metrics["small"]),
            figure(name, metrics[name]),
            _interval(name, metrics),
            figure(name, metrics["constant_guess"][name]),
        ]
        for name, label in LABELS.items()
        if metrics[name] is not None
    ]
    guess_title = "constant guess" if any(row[-1] for row in rows) else ""
    text = table(["", "scored ", "model", "95% interval", guess_title], rows)
    in_no_range = scored["age_mae"] + scored["age_years_outside_band"] - scored["range_accuracy"]
    if in_no_range:
        text += (
            f"\nRange accuracy leaves out {in_no_range:,} samples whose age or band lies in no "
            "single range. Other --ranges may cover them."
        )
    return text


def _interval(name: str, metrics: Metrics) -> str:
    return " to ".join(figure(name, end) for end in metrics[f"{name}_ci95"] or ())


def _attributes(metrics: Metrics) -> list[str]:
    """Those that divide the rows, the one with the most values first."""
    by_attribute = metrics["by_attribute"]
    dividing = [name for name, values in by_attribute.items() if len(values) > 1]
    return sorted(dividing, key=lambda name: -len(by_attribute[name]))


def _groups(metrics: Metrics, attributes: list[str]) -> dict[str, Metrics]:
    """Each group's part of the scores, by its label."""
    columns = [("source", metrics["by_source"]), ("gender", metrics.get("by_gender", {}))]
    columns += [(name, metrics["by_attribute"][name]) for name in attributes]
    return {
        f"{column}: {value}": part for column, parts in columns for value, part in parts.items()
    }


def _by_group(groups: dict[str, Metrics], names: tuple[str, ...]) -> str:
    """A line for each group, with the rows, the figure and the interval of each of these scores."""
    shown = [name for name in names if any(part[name] is not None for part in groups.values())]
    if not shown:
        return ""
    header = [title for name in shown for title in ("scored ", f"{LABELS[name]} (95%)")]
    rows = [
        [label, *(cell for name in shown for cell in _cells(name, part))]
        for label, part in groups.items()
    ]
    return table(["", *header], rows)


def _cells(name: str, part: Metrics) -> tuple[str, str]:
    if part[name] is None:
        return "", ""
    interval = _interval(name, part).replace("%", "")
    text = figure(name, part[name]) + (f" ({interval})" if interval else "")
    return counted(part["scored"][name], name in part["small"]), text


def _age_check(check: Metrics, attributes: list[str]) -> str:
    legal_age = check["legal_age"]
    youngest, oldest = check["oldest_minors"]
    titles = {
        "minors_passed": f"under {legal_age} who pass",
        "oldest_minors_passed": f"{youngest} to {oldest} who pass",
        "adults_challenged": "adults challenged",
    }
    groups = {"all": check, **_groups(check, attributes)}
    rows = [[label, *(_rate(part[name]) for name in titles)] for label, part in groups.items()]
    lines = [
        f"Age check for {legal_age}: an estimate of {check['threshold']} or more passes "
        "(95% intervals)",
        table(["", *titles.values()], rows),
    ]
    straddling = check["straddling_passed"]
    if straddling["of"]:
        lines.append(
            f"Left out: {straddling['of']:,} samples whose band holds both minors and adults, of "
            f"which {straddling['count']:,} pass. Without them the minors are younger, so their "
            "share may be too low."
        )
    if any(part[name]["small"] for part in groups.values() for name in titles):
        lines.append(small_note())
    return "\n".join(lines)


def _rate(rate: Metrics) -> str:
    if not rate["of"]:
        return "no rows"
    low, high = rate["ci95"]
    share = f"{rate['share']:.1%} ({low * 100:.1f} to {high * 100:.1f})"
    return f"{rate['count']:,}/{counted(rate['of'], rate['small'])} {share:>20}"
