"""A second line of defence for event recordings, behind the filter.

The spiking network can't read a reconstruction, so a hybrid reverberates frames of the filtered
events, and its own logits say whether the network's answer survives the passes.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from spikesieve.attacks.victim import Filter, Victim
from spikesieve.datasets import Split, as_split
from spikesieve.datasets.split import from_origin
from spikesieve.errors import InputError
from spikesieve.events import Events, canonical
from spikesieve.progress import track
from spikesieve.reverberation.autoencoders import Autoencoder
from spikesieve.reverberation.detector import Detector, Rule
from spikesieve.reverberation.framing import Framing
from spikesieve.reverberation.networks import Design
from spikesieve.reverberation.training import Schedule, train
from spikesieve.snn.classifier import Classifier

BATCH = 32
MOST_TRAINING = 10_000  # recordings
SEEN = 48_000  # recordings in training, however large the set
MOST_EPOCHS = 60
# A few forged events barely change a frame, so its error and the logits' drift count for little.
WEIGHTS = (0.2, 0.1, 1.0, 0.5)


@dataclass(frozen=True, eq=False)
class EventDetector:
    """Takes recordings as they enter the filter, with their origin subtracted."""

    victim: Victim
    framing: Framing
    detector: Detector
    from_first_event: bool
    """Whether time in the training recordings counted from their first event."""

    @classmethod
    def fit(
        cls,
        model: Classifier,
        training: Split | Sequence[Any],
        held_out: Split | Sequence[Any],
        *,
        filter: Filter | None = None,
        rule: Rule | None = None,
        seed: int = 0,
    ) -> Self:
        """Both sets hold clean (events, label). The model must not have learnt from `held_out`."""
        training, held_out = (as_split(part, sensor=model.sensor) for part in (training, held_out))
        if not training or len(held_out) < 2:
            raise InputError("a detector needs clean training recordings, and at least 2 held out")
        if training.labels.max() >= model.classes:
            raise InputError(f"the model has no class {training.labels.max()}")
        victim, training = Victim(model, filter), training.limit(MOST_TRAINING)
        sample = [events for events, _ in training.limit(100)]
        framing = Framing.fit(list(_seen(victim, sample)), model.sensor, model.duration_us)
        seen = _seen(victim, (events for events, _ in track(training, "Framing recordings")))
        frames = framing.frames(torch.stack([framing.counts(events) for events in seen]))
        schedule = Schedule(
            epochs=min(-(-SEEN // len(frames)), MOST_EPOCHS), noise=0.3, rate=3e-3, seed=seed
        )
        design = Design("hybrid", framing.shape, model.classes)
        hybrid = train(Autoencoder, design, frames, torch.from_numpy(training.labels), schedule)
        clean, answers = _read(victim, framing, (events for events, _ in held_out))
        detector = Detector.calibrate(hybrid, clean, answers=answers, rule=rule, weights=WEIGHTS)
        return cls(victim, framing, detector, not any(events["t"][:1].any() for events in sample))

    @property
    def threshold(self) -> float:
        return self.detector.threshold

    def tolerating(self, fpr: float) -> Self:
        return replace(self, detector=self.detector.tolerating(fpr))

    def aligned(self, events: Events) -> Events:
        """A file's events, with time counted as in training.

        A clock that has already passed the end of the frames can't have started with the recording.
        """
        events = canonical(events, self.framing.sensor)
        late = len(events) and events["t"][0] >= self.framing.duration_us
        return from_origin(events, None if late or self.from_first_event else 0)

    def read(self, recordings: Iterable[Events]) -> tuple[Tensor, Tensor]:
        """The frames of what passes the filter, and the model's scores for it."""
        return _read(self.victim, self.framing, recordings)

    def scores(self, recordings: Iterable[Events]) -> NDArray[Any]:
        return self.detector.scores(*self.read(recordings))

    def flags(self, recordings: Iterable[Events]) -> NDArray[np.bool_]:
        return self.scores(recordings) > self.threshold


def _seen(victim: Victim, recordings: Iterable[Events]) -> Iterator[Events]:
    return (victim.sees(canonical(events, victim.model.sensor)) for events in recordings)


def _read(victim: Victim, framing: Framing, recordings: Iterable[Events]) -> tuple[Tensor, Tensor]:
    counts, answers = [torch.empty(0, *framing.shape)], [torch.empty(0, victim.model.classes)]
    seen = _seen(victim, recordings)
    while batch := list(islice(seen, BATCH)):
        counts.append(torch.stack([framing.counts(events) for events in batch]))
        answers.append(torch.tensor(victim.model.scores(batch), dtype=torch.float32))
    return framing.frames(torch.cat(counts)), torch.cat(answers)
