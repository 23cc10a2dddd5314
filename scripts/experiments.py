"""Rerun the two papers' comparisons on what is ingested, with tables in reports/experiments/.

Run it in a workspace. It can be stopped and repeated: finished runs are kept, and a cut one is
resumed. With no options it follows the papers, which needs a GPU. `--small` fits two cores.
scripts/balancing.py compares the ways of balancing.
"""

import argparse
import logging
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from curation import workflow
from curation.core.ages import DECADES
from curation.core.errors import CurateError
from curation.core.files import json_sha256
from curation.core.formats import runs
from curation.core.formats.shards import Shards
from curation.core.outputs import output_file
from curation.steps.shard_settings import ShardSettings
from curation.workflow.datasets import walker_of

BACKBONES = (
    "mobilenetv2_100",
    "vgg16",
    "vgg19",
    "resnetv2_50",
    "resnetv2_101",
    "resnetv2_152",
    "inception_resnet_v2",
    "convnext_base",
    "convnext_large",
    "tf_efficientnetv2_l",
)
# Table I of Hebda and Kryjak: source, kernels, training rows, epochs, crops.
DCNN_TABLE = {
    "F1": ("feret", "5,5", 100, 100, "whole"),
    "F2": ("feret", "5,5", 250, 200, "whole"),
    "F3": ("feret", "5,5", 500, 300, "whole"),
    "F4": ("feret", "5,5", 1000, 500, "whole"),
    "F5": ("feret", "5,5", 2000, 500, "whole"),
    "F6": ("feret", "3,5", 2000, 200, "whole"),
    "F7": ("feret", "7,5", 2000, 200, "whole"),
    "F8": ("feret", "3,3", 2000, 200, "whole"),
    "F9": ("feret", "7,7", 2000, 200, "whole"),
    "A1": ("adience", "5,5", 2000, 300, "whole"),
    "A2": ("adience", "5,5", 12000, 200, "whole"),
    "A3": ("adience", "5,5", 12000, 200, "centre"),
    "A4": ("adience", "5,5", 12000, 200, "five"),
}
COLUMNS = {
    "age_mae": ("MAE (95% interval)", "{:.2f}"),
    "age_mae_mean_over_ranges": ("mean over ranges", "{:.2f}"),
    "range_accuracy": ("range", "{:.1%}"),
    "decade_accuracy": ("decade", "{:.1%}"),
    "gender_accuracy": ("gender", "{:.1%}"),
}
UNCAPPED = 10**9


@dataclass(frozen=True)
class Trial:
    label: str
    balance: dict[str, Any]
    train: dict[str, Any] = field(default_factory=dict)
    size: str = "75x75"


@dataclass(frozen=True)
class Plan:
    """What every trial shares."""

    sources: list[str]
    train_on: list[str]
    per_range: int
    per_age: int
    train: dict[str, Any]
    most_epochs: int

    def capped(self, **cap: Any) -> dict[str, Any]:
        return {"sources": self.train_on, **(cap or {"per_range": self.per_range})}


def paradigm(plan: Plan) -> Iterator[Trial]:
    losses = ("soft", "cross-entropy", "index", "l1", "mse", "range")
    return (
        Trial(loss, plan.capped(), {} if loss == "soft" else {"age_loss": loss}) for loss in losses
    )


def cross_dataset(plan: Plan) -> Iterator[Trial]:
    return (
        Trial(f"trained on {name}", {**plan.capped(), "sources": [name]}) for name in plan.sources
    )


def input_size(plan: Plan) -> Iterator[Trial]:
    return (Trial(size, plan.capped(), size=size) for size in ("75x75", "224x224"))


def width(plan: Plan) -> Iterator[Trial]:
    """From scratch, since two of the widths have no pretrained weights."""
    options = {
        "model": "mobilenetv2",
        "pretrained": False,
        "freeze": 0,
        "head": "1024,1024,1024",
        "dropout": 0.4,
    }
    return (
        Trial(f"alpha {x}", plan.capped(per_age=plan.per_age), {**options, "width": x})
        for x in (1, 1.3, 1.4, 1.5)
    )


def backbone(plan: Plan) -> Iterator[Trial]:
    alike = {"head": "512,512,512", "input_size": "75x75", "freeze": 0, "learning_rate": 3e-4}
    return (Trial(name, plan.capped(), {"model": name, **alike}) for name in BACKBONES)


def dcnn(plan: Plan) -> Iterator[Trial]:
    for row, (source, kernels, limit, epochs, crops) in DCNN_TABLE.items():
        if source not in plan.sources:
            continue
        epochs = min(epochs, plan.most_epochs)
        options = {
            "paper": True,
            "kernels": kernels,
            "limit": limit,
            "crops": crops,
            "epochs": epochs,
        }
        for task, cap in (("age", "per_range"), ("gender", "per_gender")):
            # One range, so that a band across two of the usual ones is kept.
            balance = {"sources": [source], cap: UNCAPPED, "ranges": "0+"}
            train = {**options, "task": task, "patience": epochs, "ranges": DECADES}
            yield Trial(f"{row} {task}", balance, train)


EXPERIMENTS: dict[str, Callable[[Plan], Iterator[Trial]]] = {
    each.__name__.replace("_", "-"): each
    for each in (paradigm, cross_dataset, input_size, width, backbone, dcnn)
}


def run(trial: Trial, plan: Plan) -> tuple[int, dict[str, Any]]:
    """The number of train rows, and the test metrics."""
    space = workflow.open_workspace()
    name = f"experiment-{json_sha256([trial.balance, trial.size])[:8]}"
    workflow.balance(name=name, kind="face", **trial.balance)
    walker = walker_of(space, name)
    walker.chosen["shard"] = ShardSettings(size=trial.size)
    if walker.plan("shard")["shard"]:
        workflow.shard(name, size=trial.size)
    shards = Shards.open(space.shards(name))
    options = trial.train if "paper" in trial.train else plan.train | trial.train
    if options.get("model", "").startswith("mobilenetv2"):
        options = {"input_size": trial.size, **options}  # the recipe would enlarge the pictures
    folder = space.folder / "runs" / f"experiment-{json_sha256([shards.digest, options])[:8]}"
    saved = folder / runs.METRICS
    if not saved.exists() or runs.read_record(saved)["split"] != "test":
        workflow.train(shards.folder, name=folder.name, **options)
        workflow.evaluate(folder)
    return min(shards.rows("train"), options.get("limit", UNCAPPED)), runs.read_record(saved)


def cells(scores: dict[str, Any]) -> list[str]:
    texts = [
        "" if scores[key] is None else form.format(scores[key])
        for key, (_, form) in COLUMNS.items()
    ]
    if scores["age_mae_ci95"]:
        texts[0] += " ({:.2f} to {:.2f})".format(*scores["age_mae_ci95"])
    return texts


def table(name: str, plan: Plan) -> str:
    """A line for each trial and source that it trained on; in cross-dataset, for all sources."""
    lines = []
    for trial in EXPERIMENTS[name](plan):
        rows, metrics = run(trial, plan)
        for source, part in metrics["by_source"].items():
            if name == "cross-dataset" or source in trial.balance["sources"]:
                lines.append([trial.label, f"{rows:,}", source, *cells(part)])
    if not lines:
        return f"## {name}\n\nNot run: its sources are not ingested.\n"
    header = ["", "train rows", "test", *(label for label, _ in COLUMNS.values())]
    text = "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *lines))
    return f"## {name}\n\n{text}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "experiments",
        nargs="*",
        metavar="EXPERIMENT",
        help=f"of {', '.join(EXPERIMENTS)}; default: all",
    )
    parser.add_argument(
        "--small",
        action="store_true",
        help="a small model, few epochs, and caps that bite on UTKFace",
    )
    parser.add_argument("--train-on", metavar="A,B", help="the sources to train on; default: all")
    parser.add_argument("--epochs", type=int)
    arguments = parser.parse_args()
    unknown = set(arguments.experiments) - set(EXPERIMENTS)
    if unknown:
        parser.error(f"no such experiment: {', '.join(unknown)}")
    logging.getLogger("curation").addHandler(logging.StreamHandler())
    logging.getLogger("curation").setLevel(logging.INFO)

    space = workflow.open_workspace()
    sources = list(space.sources(space.kinds("face")[0]))
    train_on = arguments.train_on.split(",") if arguments.train_on else sources
    if arguments.small:
        train = {
            "model": "mobilenetv3_small_100",
            "freeze": 8,
            "epochs": 3,
            "learning_rate": 2e-3,
            "crops": "whole",
        }
        per_range = 600
        per_age = 60
        most_epochs = 10
    else:
        train = {
            "model": "mobilenetv2_140",
            "freeze": 0,
            "learning_rate": 1e-3,
            "head": "512,512,512",
            "epochs": 50,
            "augment": "surveillance",
        }
        per_range = 5000
        per_age = 1000
        most_epochs = UNCAPPED
    train["task"] = "age"
    if arguments.epochs:
        train["epochs"] = most_epochs = arguments.epochs
    plan = Plan(sources, train_on, per_range, per_age, train, most_epochs)
    for name in arguments.experiments or EXPERIMENTS:
        text = table(name, plan)
        footer = "" if name == "dcnn" else f"\nTest scores. Training: `{train}`\n"
        path = space.reports("experiments") / f"{name}.md"
        is_from_before_receipts = path.is_file() and path.read_bytes() == (text + footer).encode()
        with output_file(path, proven=is_from_before_receipts) as partial:
            partial.write_text(text + footer, encoding="utf-8")
        print(f"{text}Wrote {path}")


if __name__ == "__main__":
    try:
        main()
    except CurateError as error:
        sys.exit(f"Error: {error}")
