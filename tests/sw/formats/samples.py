"""Files built word by word from the formats' specifications, apart from our own writers."""

import struct

import h5py
import numpy as np

import spikesieve as ss


def raw(version, words, code, *lines):
    header = "".join(f"% {line}\n" for line in (f"evt {version}", *lines))
    return header.encode() + struct.pack(f"<{len(words)}{code}", *words)


def evt2_event(t, x, y, p=1):
    return p << 28 | (t & 63) << 22 | x << 11 | y


def evt2_high(t):
    return 0x8 << 28 | t >> 6 & 0xFFFFFFF


def dat(events, *lines):
    header = ["Data file containing CD events.", "Version 2", *lines]
    words = events["p"].astype("u4") << 28 | events["y"].astype("u4") << 14 | events["x"]
    records = np.stack([events["t"].astype("<u4"), words.astype("<u4")], axis=1)
    return "".join(f"% {line}\n" for line in header).encode() + b"\x0c\x08" + records.tobytes()


def aedat2(pairs, chip=None):
    header = "#!AER-DAT2.0\r\n" + (f"# AEChip: eu.chips.{chip}\r\n" if chip else "")
    return header.encode() + np.array(pairs).astype(">u4").tobytes()


def dvs128_address(x, y, p):
    return (127 - y) << 8 | (127 - x) << 1 | (1 - p)


def davis_address(x, y, p, sensor=(240, 180)):
    return (sensor[1] - 1 - y) << 22 | (sensor[0] - 1 - x) << 12 | p << 11


def aedat3(*packets, sources=("DVS128",)):
    lines = ["!AER-DAT3.1", "Format: RAW"]
    lines += [f"Source {n}: {source}" for n, source in enumerate(sources, 1)]
    return "".join(f"#{line}\r\n" for line in (*lines, "!END-HEADER")).encode() + b"".join(packets)


def aedat3_packet(kind, size, data, *, overflows=0, spare=0, source=1):
    count = len(data) // size
    header = struct.pack("<hhiiiiii", kind, source, size, 4, overflows, count + spare, count, count)
    return header + data + b"\xff" * (spare * size)


def aedat3_events(events, *, valid=1, **options):
    x, y, p = (events[name].astype("u4") for name in "xyp")
    records = np.stack([x << 17 | y << 2 | p << 1 | valid, events["t"] % 2**31], axis=1)
    data = records.astype("<u4").tobytes()
    return aedat3_packet(1, 8, data, overflows=int(events["t"][0]) >> 31, **options)


def event_stream(events, sensor, kind=1):
    data, latest = bytearray(b"Event Stream\2\0\0" + struct.pack("<BHH", kind, *sensor)), 0
    for t, x, y, p in events.tolist():
        overflows, step = divmod(t - latest, 127 if kind == 1 else 63)
        first = step << 1 | p if kind == 1 else step << 2 | p << 1
        data += (b"\xff" if kind == 1 else b"\xfd") * overflows
        data += struct.pack("<BHH", first, x, sensor[1] - 1 - y)
        latest = t
    return bytes(data)


def vendor_aedat4(path, events, sensor, compression="LZ4"):
    """Events, 3 frames, 3 IMU samples and 3 triggers, through dv-processing's writer."""
    import dv_processing as dv

    config = dv.io.MonoCameraWriter.DAVISConfig(
        "test", sensor, getattr(dv.CompressionType, compression)
    )
    writer = dv.io.MonoCameraWriter(str(path), config)
    for n, part in enumerate(np.array_split(events, 3)):
        store, t = dv.EventStore(), int(part["t"][0])
        for event in part.tolist():
            store.push_back(*event[:3], bool(event[3]))
        writer.writeEvents(store)
        writer.writeFrame(dv.Frame(t, np.full(sensor[::-1], n, np.uint8)))
        writer.writeImu(dv.IMU(t, 20, n, 0, 1, 0, 0, 0, 0, 0, 0))
        writer.writeTrigger(dv.Trigger(t, dv.TriggerType.EXTERNAL_SIGNAL_RISING_EDGE))


def vendor_view(path):
    """What dv-processing finds in an AEDAT 4 file."""
    import dv_processing as dv

    file = dv.io.MonoCameraRecording(str(path))
    found = {"sensor": file.getEventResolution(), "events": []}
    while (batch := file.getNextEventBatch()) is not None:
        found["events"] += batch.numpy().tolist()
    if file.isFrameStreamAvailable():
        found["frames"] = [
            (f.timestamp, f.image.tobytes()) for f in file.getFramesTimeRange(0, 2**62)
        ]
        found["imu"] = [(s.timestamp, s.accelerometerX) for s in file.getImuTimeRange(0, 2**62)]
        found["triggers"] = [(s.timestamp, s.type) for s in file.getTriggersTimeRange(0, 2**62)]
    return found


def hdf5(path, datasets, **options):
    with h5py.File(path, "w") as file:
        for name, data in datasets.items():
            file.create_dataset(name, data=data, **(options if np.ndim(data) else {}))
    return path


def saved(path, data):
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


#: A file name for each format.
NAMES = {
    "aedat2": "a.aedat",
    "aedat3": "b.aedat",
    "aedat4": "c.aedat4",
    "evt2": "d.raw",
    "evt21": "e.raw",
    "evt3": "f.raw",
    "dat": "g.dat",
    "es": "h.es",
    "nmnist": "i.bin",
    "csv": "j.csv",
    "txt": "k.txt",
    "npy": "l.npy",
    "npz": "m.npz",
    "hdf5": "n.h5",
}


def sample(folder, format, events):
    """A file of any format, with events from a 128×128 sensor."""
    path = folder / NAMES[format]
    if format == "aedat2":
        addresses = dvs128_address(*(events[name].astype(int) for name in "xyp"))
        saved(path, aedat2(np.stack([addresses, events["t"]], axis=1), "DVS128"))
    elif format == "aedat3":
        packets = (aedat3_events(events[n : n + 500]) for n in range(0, len(events), 500))
        saved(path, aedat3(*packets))
    elif format == "dat":
        saved(path, dat(events, "Width 128", "Height 128"))
    elif format == "es":
        saved(path, event_stream(events, (128, 128)))
    elif format == "npz":
        np.savez(path, **{name: events[name] for name in "xytp"})
    else:
        ss.write(path, ss.Recording(events, 128, 128), format=format)
    return path
