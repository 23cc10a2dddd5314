"""Which classes a scene labels. Of a class that it does not label, it may show any number."""

import json

PERSON = "person"
HEAD = "head"
CLASSES = (PERSON, HEAD)  # in the order of a detector's outputs
# The key in a row's `attributes` that names its one labelled class. Without it, both are labelled.
LABELLED_CLASSES = "labelled_classes"


def labelled_classes(attributes: str | None) -> tuple[str, ...]:
    """The classes of which every instance has a box, from a manifest's or shard's `attributes`."""
    named = json.loads(attributes or "{}").get(LABELLED_CLASSES)
    return (named,) if named in CLASSES else CLASSES
