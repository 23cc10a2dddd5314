"""The model card as a page: what a run's `model.onnx` says about itself, in Markdown."""

from collections.abc import Mapping, Sequence
from typing import Any

from curation.core.formats.checksums import BLANK_SEAL
from curation.report.markdown import table, text
from curation.scoring.intervals import FEW_PEOPLE

_OUTPUTS = {
    "age": "the age in years",
    "female": "the probability that the sources would label the person female",
    "age_interval": "two ages, between which the label lies for 90% of pictures like val's",
    "age_distribution": "the probability of each age from 0 to 100; the last includes the older",
    "output": "for each cell and class: a box, its objectness and the class's probability",
}
_SCORES = {
    "age_mae": ("age MAE", "{:.2f}"),
    "age_years_outside_band": ("years outside a band", "{:.2f}"),
    "age_interval_coverage": ("ages inside the interval", "{:.1%}"),
    "gender_accuracy": ("gender accuracy", "{:.1%}"),
}
_LIMITS = (
    "It estimates age and binary perceived gender as its sources label them. Those labels are "
    "partly guesses, and the sources are no sample of any population. Score it on your own "
    "pictures before you rely on it."
)


def model_card(name: str, history: Mapping[str, Any]) -> str:
    """The card of the run of this name, from its `history.json`. It has yet to be sealed."""
    card = history["card"]
    about = card["about"]
    millions = history["parameters"] / 1e6
    start = about.get("pretrained_weights")
    sections = [
        f"# {text(name)}",
        f"{text(about['model'])} for {card['kind']} pictures, with {millions:.2f}M parameters, "
        "trained by curate.",
        "" if card["kind"] == "scene" else _LIMITS,
        _sources(about["sources"]),
        f"It started from the weights of {text(start)}." if start else "",
        _scores(about.get("val_scores", [])),
        _input(card),
        _outputs(history["outputs"], about),
        f"<!-- {BLANK_SEAL} -->",
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _sources(sources: Sequence[Mapping[str, Any]]) -> str:
    lines = [
        [text(each["title"]), f"{each['rows']:,}", text(each["terms"]), text(each["credit"])]
        for each in sources
    ]
    return (
        "## Sources and terms\n\n"
        "Their terms may also bind a model that was trained on them.\n\n"
        f"{table(['source', 'train rows', 'terms', 'credit'], lines)}"
    )


def _scores(groups: Sequence[Mapping[str, Any]]) -> str:
    if not groups:
        return ""
    names = [name for name in _SCORES if name in groups[0]]
    header = ["", *(_SCORES[name][0] for name in names)]
    lines = [
        [text(group["group"]), *(_cell(group.get(name), _SCORES[name][1]) for name in names)]
        for group in groups
    ]
    return (
        "## Scores on val\n\n"
        "Val chose the epoch and calibrated the interval, so test is the fairer measure: "
        "`curate evaluate` scores it. Each score has its 95% interval and its rows; "
        f"\\* marks fewer than {FEW_PEOPLE} people.\n\n{table(header, lines)}"
    )


def _cell(score: Mapping[str, Any] | None, form: str) -> str:
    if not score:
        return ""
    interval = " to ".join(map(form.format, score["ci95"] or ()))
    details = "; ".join(filter(None, [interval, f"{score['rows']:,}"]))
    mark = " \\*" if score["small"] else ""
    return f"{form.format(score['value'])} ({details}){mark}"


def _input(card: Mapping[str, Any]) -> str:
    if card["kind"] == "scene":
        return "## Input\n\n`image` is float32 BGR from 0 to 255, as batch x 3 x height x width."
    size = card["preprocessing"]
    paragraphs = [
        "## Input",
        f"`image` is uint8 RGB, as batch x {size['height']} x {size['width']} x 3. "
        f"The crop was brought to that size with `--fit {size['fit']}`.",
    ]
    if card["jpeg_quality"] is not None:
        paragraphs.append(
            f"The model saw only JPEGs of quality {card['jpeg_quality']}. Encode and decode the "
            "resized crop so, or its estimates shift."
        )
    template = card["about"].get("face_template")
    if template:
        points = [[name, str(x), str(y)] for name, (x, y) in template.items()]
        paragraphs += [
            "The crop is a square. Scale, turn and shift the photo so that the face's five "
            "landmarks come nearest to these points, by least squares. They are in shares of the "
            "square's side, from its top left corner; left and right are the picture's.",
            table(["landmark", "x", "y"], points),
        ]
    return "\n\n".join(paragraphs)


def _outputs(names: Sequence[str], about: Mapping[str, Any]) -> str:
    lines = [[f"`{name}`", _OUTPUTS[name]] for name in names]
    section = f"## Outputs\n\n{table(['in this order', ''], lines)}"
    rows = about.get("calibrated_on")
    if rows is None:
        return section
    if not rows:
        return f"{section}\n\n**Val had too few ages to calibrate the interval on.**"
    if about.get("interval_widened_by"):
        return (
            f"{section}\n\n**The distribution is too narrow: it could not be calibrated.** To hold "
            f"90% of {rows:,} val rows, the interval was widened by "
            f"{about['interval_widened_by']} years on either side."
        )
    return f"{section}\n\nThe interval and the distribution were calibrated on {rows:,} val rows."
