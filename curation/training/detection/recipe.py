"""What a detector learns, and for how long, by what its train scenes label."""

from collections import Counter
from typing import Any

from curation.core.errors import UsageError
from curation.core.formats.shards import Shards
from curation.core.scenes import CLASSES, HEAD, labelled_classes
from curation.core.vision.boxes import STRIDES

_WHOLE_BACKBONE = STRIDES[-1]
# A class is learnt if this many pictures label it, or this share of them. Fewer are likely slips.
_ENOUGH_PICTURES = 50
_ENOUGH_SHARE = 0.05
_PICTURES_TO_SEE = 35_000
_FEWEST_EPOCHS = 10
_MOST_EPOCHS = 100
_RATE_FOR_HEADS = 4e-3  # a new class has nothing to lose by long steps


def recipe(shards: Shards, options: dict[str, Any], known: tuple[str, ...]) -> dict[str, Any]:
    """The settings that suit these shards, for those that the options leave open.

    The starting weights find the classes `known`. One that is not learnt is kept. The backbone
    learns only if most pictures label all that those weights know, or else they would forget it.
    """
    attributes = shards.labels("train", ["attributes"])["attributes"].to_pylist()
    pictures = Counter(name for each in attributes for name in labelled_classes(each))
    enough = min(_ENOUGH_PICTURES, _ENOUGH_SHARE * len(attributes))
    learnt = tuple(name for name in CLASSES if pictures[name] >= enough)
    kept = tuple(name for name in known if name not in learnt)
    if kept and options.get("freeze", _WHOLE_BACKBONE) < _WHOLE_BACKBONE:
        raise UsageError(
            f"These scenes do not label the class {kept[0]}, which the detector would forget "
            "if its backbone learnt. Leave out --freeze, or add scenes that label it."
        )

    rows = min(len(attributes), options.get("limit") or len(attributes))
    epochs = min(max(round(_PICTURES_TO_SEE / rows), _FEWEST_EPOCHS), _MOST_EPOCHS)
    settings: dict[str, Any] = {"classes": learnt, "kept_classes": kept, "epochs": epochs}
    if any(pictures[name] < len(attributes) / 2 for name in known):
        settings["freeze"] = _WHOLE_BACKBONE
    if learnt == (HEAD,):
        settings["learning_rate"] = _RATE_FOR_HEADS
    return settings
