import spikesieve as ss
from sw.recordings.scenes import SENSOR, noisy_edge


def test_settings_are_ranked_and_drawn(cli, tmp_path):
    path, plot = tmp_path / "a.raw", tmp_path / "a.svg"
    ss.write(path, ss.Recording(noisy_edge(0.3)[0], *SENSOR))
    result = cli.json("tune", path, "--plot", plot, "--radius", 1, "--limit", 9000, "--noise", 1)
    assert (result["events"], round(result["noise_hz"], 2)) == (9000, 1)
    assert {setting["radius"] for setting in result["settings"]} == {1}
    assert result["best"] in result["settings"]
    assert "own noise" in plot.read_text()
    assert "exists" in cli("tune", path, "--plot", plot, code=2).err

    best = cli("tune", path, "--radius", 1).out.splitlines()[4].split()[:-3]
    cli("filter", path, tmp_path / "b.raw", *best)


def test_too_little_to_go_on(cli, tmp_path):
    events = noisy_edge(0)[0]
    ss.write(tmp_path / "a.npy", events[:5])
    assert "needs 100 or more events" in cli("tune", tmp_path / "a.npy", code=2).err
    ss.write(tmp_path / "a.npy", events)
    for hz in ("0", "1e9", "nan"):
        assert "noise must be from" in cli("tune", tmp_path / "a.npy", "--noise", hz, code=2).err
