"""The exported Verilog of each interface, under its cocotb bench."""

from itertools import islice

import numpy as np
import pytest

import spikesieve as ss
from hw.packets import STORIES, packets
from spikesieve_hw.export.verilog import Top, convert
from spikesieve_hw.interfaces import Design
from spikesieve_hw.interfaces.words import WordModel
from spikesieve_sim.benches.evt import Job
from spikesieve_sim.benches.rig import Judge
from spikesieve_sim.icarus import simulate

SMALL = ss.FilterConfig(width=40, height=12)
STRICT = ss.FilterConfig(
    width=70, height=9, window_us=300, min_support=2, refractory_us=40, tick_us=8, cell=2
)


def run(design, bench, folder, *, job=None, test=None):
    verilog = convert(Top(design.block()), name="top")
    bench = f"spikesieve_sim.benches.{bench}"
    simulate(verilog, top="top", bench=bench, folder=folder, job=job or design, test=test)


@pytest.mark.parametrize(
    "design",
    [
        Design(SMALL, interface="evt2", max_radius=1),
        Design(SMALL, interface="evt21", user_bits=3),
        Design(SMALL, interface="evt21", swap_halves=True, fixed=True, fifo_depth=60),
    ],
    ids=["evt2", "evt21", "evt21-swapped-fixed-fifo"],
)
def test_evt(design, tmp_path):
    stories = [story(design.word_format)[0] for story in STORIES]
    run(design, "evt", tmp_path, job=Job(design, stories))


@pytest.mark.parametrize(
    ("file", "interface"),
    [
        ("genx320_evt2_headerless.bin", "evt2"),
        ("gen3_evt2.raw", "evt2"),
        ("gen41_evt3.raw", "evt21"),
    ],
)
def test_evt_replays_a_real_recording(file, interface, real_data, tmp_path):
    """The first words of a recording. What comes out is read as a file, and equals the software."""
    path = real_data / "recordings" / file
    headerless = {"format": "evt2", "sensor": (320, 320)} if path.suffix == ".bin" else {}
    recording = ss.read(path, **headerless)
    if interface == "evt21":
        ss.write(path := tmp_path / "converted.raw", recording, format="evt21")
    cell = 2 if recording.width > 640 else 1
    config = ss.FilterConfig(
        width=recording.width, height=recording.height, window_us=300, cell=cell
    )
    design = Design(config, interface=interface, fixed=True)
    form, dtype = design.word_format, {"evt2": "<u4", "evt21": "<u8"}[interface]

    def read(beats):
        np.array([beat.tdata for beat in beats], dtype).tofile(tmp_path / "words.bin")
        return ss.read(tmp_path / "words.bin", format=interface, sensor=config.sensor).events

    data = path.read_bytes()
    while not headerless and data.startswith(b"% "):
        data = data.partition(b"\n")[2]
    words = islice(np.frombuffer(data, dtype, len(data) * 8 // form.bits).tolist(), 6000)
    beats = packets(form, list(words), length=100)
    sent, kept = read(beats), read(WordModel(form, Judge(design)).push(beats))
    assert 0 < len(kept) < len(sent)
    assert np.array_equal(kept, ss.filter_events(sent, config))
    run(design, "evt", tmp_path, job=Job(design, [beats]), test="replays_streams")


def test_registers(tmp_path):
    run(Design(STRICT, interface="evt2", max_radius=2, max_window_us=1023), "registers", tmp_path)


@pytest.mark.parametrize(
    "options",
    [
        {"max_radius": 1, "clock_hz": 33_333_333, "req_active_low": True},
        {
            "fixed": True,
            "clock_hz": 12_000_000,
            "ack_active_low": True,
            "aer_layout": "px-xxxxxyyyyy",
        },
    ],
    ids=["registers", "fixed"],
)
def test_aer(options, tmp_path):
    config = ss.FilterConfig(width=40, height=12, window_us=60)
    run(Design(config, interface="aer", **options), "aer", tmp_path)


@pytest.mark.parametrize(
    "design", [Design(STRICT), Design(SMALL, max_radius=1)], ids=["fixed", "set"]
)
def test_plain_stream(design, tmp_path):
    run(design, "plain", tmp_path)
