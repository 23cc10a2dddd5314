"""Which classes a scene labels. Of a class that it does not label, it may show any number."""

import json
from typing import Literal, get_args

SceneClass = Literal["person", "head"]  # in the order of a detector's outputs
CLASSES = get_args(SceneClass)
PERSON: str = CLASSES[0]
HEAD: str = CLASSES[1]
# The key in a row's `attributes` that names its one labelled class. Without it, both are labelled.
LABELLED_CLASSES = "labelled_classes"


def labelled_classes(attributes: str | None) -> tuple[str, ...]:
    """The classes of which every instance has a box, from a manifest's or shard's `attributes`."""
    named = json.loads(attributes or "{}").get(LABELLED_CLASSES)
    return (named,) if named in CLASSES else CLASSES
