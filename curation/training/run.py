"""A run's folder: what it was trained on and how, and its weights."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from torch import nn

from curation.core.ages import AgeRanges
from curation.core.errors import DataError, UsageError
from curation.core.files import write_json
from curation.core.formats.schema import Kind
from curation.core.vision.framing import Preprocessing
from curation.training.estimator import Estimator
from curation.training.fit import load_tensors
from curation.training.settings import TrainSettings

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    folder: Path
    settings: TrainSettings
    kind: Kind
    preprocessing: Preprocessing
    ranges: str
    shards: str
    """Their folder, from this one."""
    shards_digest: str
    world_size: int
    constant_guess: dict[str, Any]
    """Train's median age and commoner gender."""
    framed: bool = True

    @classmethod
    def open(cls, folder: Path) -> Self:
        path = folder / "run.json"
        if not path.is_file():
            raise UsageError(
                f'{folder} is not a run: it has no run.json. "curate train" writes runs/NAME.'
            )
        try:
            about = json.loads(path.read_bytes())
            if (version := about.pop("format_version")) > FORMAT_VERSION:
                raise DataError(
                    f"{folder} was written by a newer curate (format {version}). Upgrade."
                )
            about["settings"] = TrainSettings(**about["settings"])
            return cls(
                folder, **{**about, "preprocessing": Preprocessing(**about["preprocessing"])}
            )
        except (ValueError, KeyError, TypeError) as error:
            raise DataError(
                f"{path} is damaged ({error!r}). Train the run again, with --restart."
            ) from error

    def save(self) -> None:
        about = {**asdict(self), "settings": self.settings.model_dump(mode="json")}
        del about["folder"]
        write_json(self.folder / "run.json", {"format_version": FORMAT_VERSION, **about})

    def difference(self, other: "Run") -> str | None:
        """What would make `other` another run than this one."""
        changed = [name for name, value in self.settings if getattr(other.settings, name) != value]
        changed += ["shards"] * (self.shards_digest != other.shards_digest)
        changed += ["number of processes"] * (self.world_size != other.world_size)
        return ", ".join(changed) or None

    @property
    def is_finished(self) -> bool:
        return (self.folder / "history.json").exists()

    @property
    def weights(self) -> Path:
        return self.folder / "model.safetensors"

    def new_model(self, load: bool) -> nn.Module:
        """The run's network before training. `load` fetches the pretrained weights that it starts from."""
        if self.kind == "scene":
            from curation.training.detection.yolox import Detector

            return Detector(self.settings, load)
        return Estimator(self.settings, self.preprocessing, AgeRanges.parse(self.ranges), load)

    def trained_model(self) -> nn.Module:
        if not self.is_finished:
            raise UsageError(
                f'{self.folder} has not finished. Repeat its "curate train" command to resume it.'
            )
        model = self.new_model(load=False)
        model.load_state_dict(load_tensors(self.weights)[0])
        return model.eval()
