"""The command `validate`."""

from curation.workflow.summaries import Validation
from curation.workflow.walker import Walker
from curation.workflow.workspace import Where, exclusive


def validate(name: str | None = None, *, workspace: Where = None) -> Validation:
    """Check a manifest, and write `reports/NAME/validation.json`.

    A check that fails is in the result. It raises nothing.

    Args:
        name: A pool or a balanced manifest. It may be left out where there is only one.
    """
    with exclusive(workspace) as space:
        validation: Validation = Walker.of(space, space.resolve(name)).run("validate")
    return validation
