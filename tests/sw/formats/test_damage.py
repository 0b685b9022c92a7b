"""A damaged file gives events or an `InputError` of one line, and nothing else."""

import struct
import tracemalloc
import warnings

import h5py
import lz4.frame
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spikesieve as ss
from spikesieve.events import check_events
from spikesieve.formats import DamageWarning, flatbuffer
from sw.filter.streams import same, scatter
from sw.formats import samples
from sw.formats.samples import NAMES, sample, saved

EVENTS = scatter(60, (128, 128), span=9000, start=20_000)
PARSERS = [name for name in NAMES if name != "hdf5"]  # HDF5's bytes are parsed by its own library
PATCHES = st.binary(min_size=1, max_size=4) | st.sampled_from(
    [b"\0" * 8, b"\xff" * 8, b"\xff\xff\xff\x7f", b"\n", b"9" * 20, b"-", b"e9", b'"', b"#"]
)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    found = {format: sample(folder, format, EVENTS) for format in NAMES}
    for compression in ("NONE", "ZSTD"):
        found[compression] = folder / f"{compression}.aedat4"
        samples.vendor_aedat4(found[compression], scatter(30, (8, 8)), (8, 8), compression)
    return found


def outcome(path):
    """The events, or None, and the messages."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DamageWarning)
        try:
            recording = ss.read(path)
        except ss.InputError as error:
            events, messages = None, [str(error)]
        else:
            events, messages = recording.events, [str(warning.message) for warning in caught]
            check_events(events, recording.sensor)
    assert all(text.startswith(str(path)) and "\n" not in text for text in messages)
    return events, messages


@pytest.mark.parametrize("format", [*PARSERS, "NONE", "ZSTD"])
@settings(max_examples=120)
@given(
    patches=st.lists(
        st.tuples(st.integers(0, 10**6), PATCHES, st.booleans()), min_size=1, max_size=3
    )
)
def test_damaged_bytes(files, tmp_path, format, patches):
    data = bytearray(files[format].read_bytes())
    for at, patch, replace in patches:
        at = at * 7919 % len(data)
        data[at : at + len(patch) * replace] = patch
    outcome(saved(tmp_path / files[format].name, bytes(data)))


@pytest.mark.parametrize("format", NAMES)
def test_a_cut_anywhere_gives_whole_events_or_a_refusal(files, tmp_path, format):
    data = files[format].read_bytes()
    for end in range(0, len(data), max(len(data) // 100, 1) if format != "hdf5" else 50_000):
        events, _ = outcome(saved(tmp_path / NAMES[format], data[:end]))
        assert events is None or same(events, EVENTS[: len(events)]), end


@pytest.mark.parametrize("format", NAMES)
def test_a_cut_in_the_last_event_says_so(files, tmp_path, format):
    data = files[format].read_bytes()[:-3]
    events, (message,) = outcome(saved(tmp_path / NAMES[format], data))
    assert "cut short" in message
    if format not in ("npz", "hdf5"):  # these keep their directory at the end
        assert len(events) == len(EVENTS) - (format != "aedat4")
        assert f"byte {len(data):,}" in message or "line 61" in message


def test_a_killed_aedat4_recorder_loses_only_the_last_block(tmp_path):
    events, path = scatter(60_000), tmp_path / "a.aedat4"
    ss.write(path, events)
    data = bytearray(path.read_bytes())
    struct.pack_into("<q", data, 54, -1)  # the index's position
    found, (message,) = outcome(saved(path, bytes(data[: len(data) // 2])))
    assert "cut short" in message
    assert len(found) > 25_000
    assert same(found, events[: len(found)])


@pytest.mark.parametrize("format", [name for name in NAMES if name != "nmnist"])
def test_an_empty_file(tmp_path, format):
    with pytest.raises(ss.InputError, match="it is empty"):
        ss.read(saved(tmp_path / NAMES[format], b""))


@pytest.mark.parametrize(
    ("format", "name", "message"),
    [
        ("aedat4", "a.raw", "holds AEDAT 4 data, not what .raw stands for: pass --format aedat4"),
        ("evt3", "a.bin", "holds EVT3 data"),
        ("npy", "a.csv", "holds NumPy data"),
        ("csv", "a.aedat4", "no AEDAT 4 header"),
        ("csv", "a.bin", "not N-MNIST"),
        ("nmnist", "a.raw", "no EVT2 or EVT2.1 or EVT3 header"),
        ("nmnist", "a.txt", "not UTF-8 text"),
        ("nmnist", "a.xyz", "format is unknown"),
    ],
)
def test_a_mislabelled_file(files, tmp_path, format, name, message):
    path = saved(tmp_path / name, files[format].read_bytes())
    with pytest.raises(ss.InputError, match=message):
        ss.read(path)
    assert same(ss.read(path, format=format).events, EVENTS)


def test_a_headerless_dump_is_not_taken_for_nmnist(files, tmp_path):
    path = saved(tmp_path / "a.bin", files["evt2"].read_bytes().partition(b"% end\n")[2])
    with pytest.raises(ss.InputError, match="--format"):
        ss.read(path)
    with pytest.raises(ss.InputError, match=r"not EVT3: the word at byte \d+ has the unknown type"):
        ss.read(path, format="evt3")
    assert same(ss.read(path, format="EVT2.0").events, EVENTS)


def absurd_files(files, folder):
    aedat4 = files["aedat4"].read_bytes()
    start = 18 + flatbuffer.number(aedat4, 14)
    bomb = lz4.frame.compress(b"\xf0\xff\xff\xff" + bytes(1 << 20))
    unindexed = aedat4[:54] + struct.pack("<q", -1) + aedat4[62:start]
    yield saved(folder / "a.aedat4", aedat4[:14] + b"\xff\xff\xff\x7f" + aedat4[18:])
    yield saved(
        folder / "b.aedat4", aedat4[: start + 4] + b"\xff\xff\xff\x3f" + aedat4[start + 8 :]
    )
    yield saved(folder / "c.aedat4", unindexed + struct.pack("<ii", 0, len(bomb)) + bomb)
    yield saved(folder / "a.raw", samples.raw("2.0", [], "I", "geometry 99999999x99999999"))
    yield saved(folder / "a.es", samples.event_stream(EVENTS[:0], (65535, 65535)))
    packet = struct.pack("<hhiiiiii", 1, 1, 8, 4, 0, *[2**31 - 1] * 3)
    yield saved(folder / "a.aedat", samples.aedat3(packet))
    with (folder / "a.npy").open("wb") as file:
        header = {"descr": "<i8", "fortran_order": False, "shape": (10**12, 4)}
        np.lib.format.write_array_header_1_0(file, header)
    yield folder / "a.npy"
    with h5py.File(folder / "a.h5", "w") as file:
        for name in "xytp":
            file.create_dataset(name, (10**12,), "i8", chunks=(1000,))
    yield folder / "a.h5"


def test_absurd_sizes_are_refused_before_any_memory_is_taken(files, tmp_path):
    for path in list(absurd_files(files, tmp_path)):
        tracemalloc.start()
        try:
            with pytest.raises(ss.InputError, match=r"claims|impossible"):
                ss.read(path)
            assert tracemalloc.get_traced_memory()[1] < 8 << 20
        finally:
            tracemalloc.stop()
