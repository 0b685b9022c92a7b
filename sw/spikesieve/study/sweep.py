"""Many trials, on one core, on all of them or on a cluster, with the same results."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import cloudpickle
import joblib
import torch

from spikesieve.datasets import Split
from spikesieve.errors import InputError, require
from spikesieve.events import Events
from spikesieve.progress import meter
from spikesieve.snn.classifier import Classifier
from spikesieve.study.store import Store
from spikesieve.study.trial import Campaign, Outcome, Setting, Trials, digest

CONNECT_TIMEOUT_S = 10


@dataclass(frozen=True, kw_only=True)
class Workers:
    """Where trials run, and where they are kept so that a sweep can resume."""

    jobs: int | None = None
    """The number of local processes; by default, one for each core."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers have this version of spikesieve."""
    store: Path | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs must be at least 1, not {self.jobs}")


def sweep(
    model: Classifier,
    split: Split,
    settings: Sequence[Setting],
    campaign: Campaign,
    workers: Workers,
    *,
    title: str = "Attacking",
) -> Iterator[tuple[int, list[Outcome]]]:
    """Yield each recording's index and its outcome under each setting, as they are finished."""
    store = Store(workers.store, model, campaign)
    waiting: dict[int, bytes] = {}
    with meter(title, len(split)) as advance:
        for n, (events, label) in enumerate(split):
            recording = digest(events, label)
            stored = list(filter(None, (store.load(recording, s) for s in settings)))
            if len(stored) < len(settings):
                waiting[n] = recording
                continue
            advance(1)
            yield n, stored
        if not waiting:
            return

        def missing(n: int) -> list[int]:
            return [k for k, s in enumerate(settings) if store.load(waiting[n], s) is None]

        with _pool(workers, len(waiting)) as (parallel, remote):
            # As bytes, each job gets a model of its own, even among one worker's threads.
            work = (model, campaign, settings)
            packed = cloudpickle.dumps(work) if remote else work
            jobs = (joblib.delayed(_job)(packed, n, *split[n], missing(n)) for n in waiting)
            for n, fresh in parallel(jobs):
                for k, outcome in fresh.items():
                    store.save(waiting[n], settings[k], outcome)
                advance(1)
                outcomes = (
                    fresh.get(k) or store.load(waiting[n], s) for k, s in enumerate(settings)
                )
                yield n, list(filter(None, outcomes))


@contextmanager
def _pool(workers: Workers, tasks: int) -> Iterator[tuple[joblib.Parallel, bool]]:
    """A pool, and whether its jobs run in other processes."""
    with ExitStack() as stack:
        jobs = min(workers.jobs or joblib.cpu_count(), tasks)
        if workers.scheduler:
            distributed = require("distributed", extra="cluster")
            stack.enter_context(distributed.Client(workers.scheduler, timeout=CONNECT_TIMEOUT_S))
            stack.enter_context(joblib.parallel_config(backend="dask"))
            jobs = -1
        options = {"return_as": "generator_unordered", "batch_size": 1, "max_nbytes": None}
        yield joblib.Parallel(jobs, **options), jobs != 1


def _job(
    work: bytes | tuple[Classifier, Campaign, Sequence[Setting]],
    index: int,
    events: Events,
    label: int,
    wanted: Sequence[int],
) -> tuple[int, dict[int, Outcome]]:
    model, campaign, settings = cloudpickle.loads(work) if isinstance(work, bytes) else work
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the order of a float sum depends on the number of threads
    try:
        trials = Trials(model, events, label, campaign)
        return index, {k: trials.run(settings[k]) for k in wanted}
    finally:
        torch.set_num_threads(threads)
