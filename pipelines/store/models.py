"""Trained models: for each, its weights and a card that says what it was trained on.

<id>.safetensors  the weights, calibration and correlation
<id>.json         the card, written last, so that a model with a card is whole
serving.json      the pointer to the model that issues forecasts
candidate.json    the model last meant to take over from it: being trained, or turned down
"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from data_schemas.errors import InputError
from pipelines.store.files import read_json, write_json


@dataclass(frozen=True)
class ModelCard:
    id: str
    settings: dict[str, Any]  # all that shaped it, besides the observations
    cutoff: int  # the label of the last slice it was trained on, in seconds since 1970
    slices: int
    snapshot: str
    digest: str  # of the observations up to the cut-off
    size: float  # the mean absolute value of its last slices, which shows if they have since been replaced


@dataclass(frozen=True)
class Candidate:
    card: ModelCard
    rejected: bool


@dataclass(frozen=True)
class ModelStore:
    folder: Path

    def weights(self, model: str) -> Path:
        return self.folder / f"{model}.safetensors"

    def card(self, model: str) -> ModelCard | None:
        path = self.folder / f"{model}.json"
        if not model.isalnum() or not path.exists() or not self.weights(model).exists():
            return None
        return ModelCard(**read_json(path))

    def required(self, model: str) -> ModelCard:
        if card := self.card(model):
            return card
        raise InputError(f"{self.folder} no longer holds model {model}. Restore the store from a backup.")

    def add(self, card: ModelCard) -> None:
        write_json(self.folder / f"{card.id}.json", asdict(card))

    def serving(self) -> ModelCard | None:
        return self.card(read_json(self.folder / "serving.json").get("model", ""))

    def serve(self, card: ModelCard) -> None:
        if self.serving() != card:
            write_json(self.folder / "serving.json", {"model": card.id})
        (self.folder / "candidate.json").unlink(missing_ok=True)

    def candidate(self) -> Candidate | None:
        stored = read_json(self.folder / "candidate.json")
        return Candidate(ModelCard(**stored["card"]), stored["rejected"]) if stored else None

    def propose(self, candidate: Candidate) -> None:
        write_json(self.folder / "candidate.json", asdict(candidate))
