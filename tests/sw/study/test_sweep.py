import os
import signal
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from distributed import LocalCluster

from spikesieve.study.ensemble import choose
from spikesieve.study.sweep import Workers, sweep
from spikesieve.study.trial import Campaign, Setting, Trials
from toys import Stripes, stripes, toy_filter

SETTINGS = [Setting("A"), Setting("B", toy_filter()), Setting("C", toy_filter())]
CAMPAIGN = Campaign(attacks=choose(["random-search", "dash"], Stripes()), budgets=(10, 40))


def run(model=None, split=None, settings=SETTINGS, campaign=CAMPAIGN, **workers):
    workers = Workers(**{"jobs": 1} | workers)
    found = sweep(model or Stripes(), split or stripes(4), settings, campaign, workers)
    return {n: [(o.changes, o.example.tolist()) for o in outcomes] for n, outcomes in found}


@pytest.fixture(scope="module")
def serial():
    return run()


@pytest.fixture
def trials_run(monkeypatch):
    ran, original = [], Trials.run
    monkeypatch.setattr(Trials, "run", lambda self, s: ran.append(s) or original(self, s))
    return ran


def test_results_do_not_depend_on_how_the_work_is_split(serial):
    assert run(jobs=2) == serial
    assert run(split=stripes(4)[3:], settings=SETTINGS[::-1]) == {0: serial[3][::-1]}


def test_a_sweep_that_was_cut_short_resumes(serial, tmp_path, trials_run):
    unfinished = sweep(Stripes(), stripes(4), SETTINGS, CAMPAIGN, Workers(jobs=1, store=tmp_path))
    next(unfinished)
    unfinished.close()
    damaged = next(tmp_path.iterdir())
    damaged.write_bytes(damaged.read_bytes()[:99])
    trials_run.clear()
    assert run(store=tmp_path) == serial
    assert len(trials_run) == 3 * 3 + 1


class Other(Stripes):
    pass


@pytest.mark.parametrize(
    "change",
    [
        {"model": Other()},
        {"split": stripes(1, first=9)},
        {"settings": [Setting("C", toy_filter(window_us=4999))]},
        {"settings": [Setting("C", lambda events: events)]},
        {"campaign": replace(CAMPAIGN, seed=1)},
        {"campaign": replace(CAMPAIGN, effort=0.5)},
        {"campaign": replace(CAMPAIGN, budgets=(10, 41))},
        {"campaign": replace(CAMPAIGN, attacks={"dash": lambda task: task.events})},
    ],
)
def test_a_stored_trial_serves_nothing_else(change, tmp_path, trials_run):
    usual = {"split": stripes(1), "settings": SETTINGS[2:], "store": tmp_path}
    for arguments in usual, usual, usual | change:
        run(**arguments)
    assert len(trials_run) == 2


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(serial, tmp_path):
    class Fatal(Stripes):
        def near(self, events):
            with suppress(FileExistsError):
                (tmp_path / "killed").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            return Stripes.near(self, events)

    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    paths = {"PYTHONPATH": str(Path(__file__).parents[2])}
    with LocalCluster(n_workers=2, threads_per_worker=2, env=paths, **options) as cluster:
        assert run(Fatal(), scheduler=cluster.scheduler_address) == serial
    assert (tmp_path / "killed").exists()
