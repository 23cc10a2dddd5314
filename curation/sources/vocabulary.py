"""The labels that the pedestrian datasets share, so that a model of one is scored on another."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache

from curation.core.labels import snake_case

_own_name = cache(snake_case)


def yes_or_no(
    judged: Iterable[str], held: Collection[str], shared_names: Mapping[str, str]
) -> dict[str, str]:
    """A label for each attribute that the owners judged. Any other is unknown, which is not no.

    Args:
        judged: The attributes that they looked for in this sample, as they call them.
        held: Those that they found.
        shared_names: The name of each that another dataset has too. Where several have one name,
            any of them makes it yes. All others keep their own, in snake case.
    """
    labels: dict[str, str] = {}
    for attribute in judged:
        name = shared_names.get(attribute) or _own_name(attribute)
        if labels.get(name) != "yes":
            labels[name] = "yes" if attribute in held else "no"
    return labels
