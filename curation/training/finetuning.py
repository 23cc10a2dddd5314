"""A run that starts from the weights of another, its parent."""

from typing import Any

import numpy as np
import torch

from curation.core.errors import UsageError
from curation.core.files import file_sha256
from curation.core.formats import runs
from curation.core.formats.shards import Shards
from curation.training.evaluate import check_fit
from curation.training.network import AgeGenderNetwork
from curation.training.reader import ShardDataset
from curation.training.run import Run
from curation.training.settings import TrainSettings, epochs_for

# The settings that shape the network, and so are the parent's.
_SHAPE = (
    "model",
    "task",
    "age_loss",
    "head",
    "pretrained",
    "freeze",
    "width",
    "kernels",
    "input_size",
    "crops",
    "weights",
)
_SLOWER = 10  # than the parent learnt, so as not to lose what it knows
_BATCH_SIZE = 128


def settings_from(
    parent: Run, shards: Shards, labelled: set[str], rows: int, options: dict[str, Any]
) -> TrainSettings:
    """The parent's network, with a gentler schedule for an epoch of `rows`, and the options."""
    parent.require_finished()
    runs.verify(parent.folder / runs.WEIGHTS)
    check_fit(parent, shards)
    size = parent.preprocessing
    inherited = parent.settings.model_dump()
    inherited["input_size"] = parent.settings.input_size or f"{size.height}x{size.width}"
    if parent.settings.age_loss == "range":
        inherited["ranges"] = parent.ranges
    options = dict(options)
    if options.pop("paper", False):
        raise _fixed("paper", parent)
    _require_same_network(parent, TrainSettings(**inherited), TrainSettings(**inherited | options))
    if shards.kind != "scene" and labelled.isdisjoint(parent.settings.task.split("-")):
        raise UsageError(
            f"No train row of these shards has a label for {parent.settings.task}. "
            'Label some with "curate review".'
        )
    is_first_tuning = parent.settings.start is None
    recipe = {
        "start": file_sha256(parent.folder / runs.WEIGHTS),
        "learning_rate": parent.settings.learning_rate / (_SLOWER if is_first_tuning else 1),
        "steps": None,
        "limit": None,
        "seed": 0,
    }
    if shards.kind == "scene":
        from curation.training.detection.recipe import recipe as scene_recipe

        known = parent.settings.classes + parent.settings.kept_classes
        suited = scene_recipe(shards, options, known)
        suited.pop("learning_rate", None)
    else:
        suited = {"epochs": epochs_for(shards.kind, rows)}
    return TrainSettings(**(inherited | recipe | suited | options))


def _require_same_network(parent: Run, inherited: TrainSettings, asked: TrainSettings) -> None:
    shape = (*_SHAPE, "ranges") if inherited.age_loss == "range" else _SHAPE
    for option in shape:
        if getattr(asked, option) != getattr(inherited, option):
            raise _fixed(option, parent)


def _fixed(option: str, parent: Run) -> UsageError:
    return UsageError(
        f"--{option.replace('_', '-')} cannot be changed with --from: "
        f"the network is that of {parent.folder}. Leave it out."
    )


@torch.no_grad()
def keep_unlabelled_outputs(start: AgeGenderNetwork, data: ShardDataset) -> None:
    """Where a train row has no age, or no gender, teach the model its own first answer.

    Otherwise the layers that both share would move on, and an output that few rows label would
    silently go wrong.
    """
    columns = {"age": ("age_min", "age_max"), "female": ("female",)}
    for output in columns.keys() & start.outputs:
        unlabelled = data.kept[np.isnan(data.labels[columns[output][0]][data.kept])]
        for first in range(0, len(unlabelled), _BATCH_SIZE):
            rows = unlabelled[first : first + _BATCH_SIZE]
            answers = start(data.plain(rows).to(start.mean.device))
            values = answers[start.outputs.index(output)].cpu().numpy()
            for name in columns[output]:
                data.labels[name][rows] = values.round() if output == "age" else values
