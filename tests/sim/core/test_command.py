import numpy as np

from sim.core.mutants import plant
from spikesieve.events import make_events


def recording(folder):
    path = folder / "my events.npy"
    np.save(path, make_events(x=[0, 1, 3, 2], y=1, t=10**15 + np.array([0, 50, 60, 110]), p=1))
    return path


def test_corner_cases_by_default(cli):
    assert cli.json("sim", "--sensor", "6x5", "--limit", 200) == {"events": 200, "mismatches": 0}


def test_a_users_file_and_setting(cli, tmp_path):
    printed = cli("sim", recording(tmp_path), "--window", "50us", "--waveform", tmp_path / "w.fst")
    assert "equals the reference on 4 events: 4×2, radius 1, window 50us" in printed.out
    assert not (tmp_path / "w.fst").exists()


def test_a_mismatch_names_the_event_and_leaves_a_waveform(cli, tmp_path, monkeypatch):
    plant("window too short", monkeypatch)
    waveform = tmp_path / "waves/w.fst"
    printed = cli("sim", recording(tmp_path), "--window", "50us", "--waveform", waveform, code=1)
    assert "event 1 (x=1, y=1, t=1000000000000050): the RTL says drop" in printed.err
    assert "and the reference keep" in printed.err
    assert str(waveform) in printed.err
    assert waveform.stat().st_size > 1000


def test_an_event_off_the_sensor_is_refused(cli, tmp_path):
    assert "outside the 3×3" in cli("sim", recording(tmp_path), "--sensor", "3x3", code=2).err


def test_a_recording_too_long_for_the_bench_needs_a_limit(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("spikesieve_sim.replay.MAX_EVENTS", 3)
    assert "up to 3 events: give a smaller --limit" in cli("sim", recording(tmp_path), code=2).err
    assert cli.json("sim", recording(tmp_path), "--limit", 3)["events"] == 3
