"""The settings of `split`."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from curation.core.ages import DEFAULT_RANGES
from curation.core.choices import Flag
from curation.core.errors import UsageError
from curation.core.settings import AS_SET, Names, RangesText, Settings, Typed, as_set

if TYPE_CHECKING:
    import polars as pl

DEFAULT_RATIOS = "80/10/10"
OF_THE_DRAW = ("ratios", "seed", "folds", "fold")
PER_SOURCE = ("official", "resplit", "holdout")  # the options that name sources

Method = Literal["drawn", "official", "folds", "official folds", "imported", "holdout"]
Unlisted = Literal["assign", "exclude"]


def _as_percentages(ratios: Any) -> str:
    parts = ratios
    if not isinstance(ratios, list | tuple):
        parts = re.split(r"\s*[/,:]\s*", str(ratios).strip())
    try:
        shares = [float(str(part).removesuffix("%")) for part in parts]
    except ValueError:
        shares = []
    if abs(sum(shares) - 1) < 1e-6:
        shares = [100 * share for share in shares]
    adds_up = abs(sum(shares) - 100) < 1e-4
    if len(shares) != 3 or min(shares) < 0 or not adds_up:
        raise UsageError(
            f'The ratios "{ratios}" must be train/val/test and add up to 100, such as 80/10/10.'
        )
    return "/".join(f"{share:g}" for share in shares)


class SplitSettings(Settings):
    ratios: Annotated[str, BeforeValidator(_as_percentages), Typed("TRAIN/VAL/TEST")] = (
        DEFAULT_RATIOS
    )
    """Percentages for train, val and test."""
    seed: int = 0
    """Of the draw."""
    ranges: RangesText = DEFAULT_RANGES
    """The age ranges to stratify by."""
    folds: int | None = Field(None, ge=3)
    """Make this many folds, which share no group, in place of ratios."""
    fold: int = Field(0, ge=0)
    """The fold that is test. The next is val."""
    official: Names = ()
    """More sources that keep their owners' split. Rows that leak are excluded."""
    resplit: Names = ()
    """Sources to split anew, in place of their owners' split."""
    holdout: Annotated[Names, Typed("A,B", is_repeated=True)] = ()
    """Sources that are wholly in test, or folders of their ids, such as `fairface/val`."""
    exclude_flags: Annotated[tuple[Flag, ...], AS_SET, Typed("A,B")] = ()
    """Exclude rows flagged blurred, dark, tiny, grey or no_face."""
    unlisted: Unlisted = "assign"
    """What becomes of the samples that an imported list leaves out of its sources."""
    people: bool = True
    """Keep the photos of one face, and the saved tracks of one body, in one split."""
    cameras: bool = True
    """Keep the scenes of one fixed camera in one split."""
    import_from: Annotated[str | None, Typed("FILE", ("--import",))] = Field(None, exclude=True)
    """Write this table of sample ids or file names, and their splits, into the ledger."""
    redraw: bool = Field(False, exclude=True)
    """Forget every sample's split, and draw anew."""

    @classmethod
    def merged(cls, remembered: Mapping[str, Any], given: Mapping[str, Any]) -> Self:
        """A remembered option gives way to a new one that contradicts it."""
        remembered = dict(remembered)
        if "ratios" in given:
            remembered |= {"folds": None, "fold": 0}
        if given.get("folds", remembered.get("folds")) != remembered.get("folds"):
            remembered |= {"ratios": DEFAULT_RATIOS, "fold": 0}
        named = {name for option in PER_SOURCE for name in as_set(given.get(option, ()))}
        for option in PER_SOURCE:
            remembered[option] = set(remembered.get(option, ())) - named
        return super().merged(remembered, given)

    @classmethod
    def lasting(cls, remembered: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Forgetting how the splits were drawn would move them, so that takes a new draw."""
        of_the_draw = {name: remembered[name] for name in OF_THE_DRAW if name in remembered}
        is_redrawn = cls.merged(of_the_draw, given).draw != cls(**of_the_draw).draw
        return {} if is_redrawn or given.get("redraw") else of_the_draw

    @model_validator(mode="after")
    def _fold_exists(self) -> Self:
        if self.fold >= (self.folds or 1):
            raise UsageError(
                f"There is no fold {self.fold}: with --folds K, --fold runs from 0 to K-1."
            )
        if self.folds and self.ratios != DEFAULT_RATIOS:
            raise UsageError("Give --ratios or --folds, not both.")
        return self

    @property
    def draw(self) -> tuple[int, str, int | None]:
        """The settings a change of which is a new draw."""
        return self.seed, self.ratios, self.folds

    @property
    def part_shares(self) -> list[float]:
        """The share of each part of a draw: of each fold, or of train, val and test."""
        if self.folds:
            return [1 / self.folds] * self.folds
        return self.split_shares

    @property
    def split_shares(self) -> list[float]:
        """The shares of train, val and test."""
        if self.folds:
            return [1 - 2 / self.folds, 1 / self.folds, 1 / self.folds]
        return [float(percentage) / 100 for percentage in self.ratios.split("/")]

    def split_of_fold(self, fold: "pl.Expr") -> "pl.Expr":
        import polars as pl

        after_test = (fold.cast(pl.Int64) - self.fold) % self.folds
        split = after_test.replace_strict({0: "test", 1: "val"}, default="train")
        return pl.when(fold.is_not_null()).then(split)
