"""Finished trials on disk, each under a digest of everything that it depended on."""

import json
from functools import cache
from hashlib import sha256
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

import spikesieve
from spikesieve.files import atomic
from spikesieve.filter.config import FilterConfig
from spikesieve.snn.classifier import Classifier
from spikesieve.study.trial import Campaign, Outcome, Setting


class Store:
    """With no folder it holds nothing. Nor does it hold the trials of a user's own attack or
    filter, since a function can change without any sign that we could see."""

    def __init__(self, folder: Path | None, model: Classifier, campaign: Campaign) -> None:
        own = all(type(a).__module__.startswith("spikesieve.") for a in campaign.attacks.values())
        self.folder = folder if own else None
        self.common = self.folder and (_source_digest(), model.fingerprint(), campaign)

    def load(self, recording: bytes, setting: Setting) -> Outcome | None:
        path = self._path(recording, setting)
        if path is None:
            return None
        try:
            with path.open("rb") as file, np.load(file) as stored:
                return Outcome(json.loads(str(stored["changes"])), stored.get("example"))
        except (FileNotFoundError, BadZipFile, EOFError, ValueError):
            return None  # a damaged trial is simply run again

    def save(self, recording: bytes, setting: Setting, outcome: Outcome) -> None:
        path = self._path(recording, setting)
        if path is not None:
            arrays = {"changes": np.array(json.dumps(outcome.changes)), "example": outcome.example}
            with atomic(path) as partial:
                np.savez(
                    partial,
                    allow_pickle=False,
                    **{k: v for k, v in arrays.items() if v is not None},
                )

    def _path(self, recording: bytes, setting: Setting) -> Path | None:
        if self.folder is None or not isinstance(setting.filter, FilterConfig | None):
            return None
        name = sha256(repr((self.common, recording, setting)).encode()).hexdigest()
        return self.folder / f"{name[:40]}.npz"


@cache
def _source_digest() -> str:
    """Any change to our code, a stronger attack above all, outdates what is stored."""
    digest = sha256()
    for path in sorted(Path(spikesieve.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
