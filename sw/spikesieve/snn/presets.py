"""The R-SNN paper's two networks, and their variants, for any sensor and number of classes."""

from dataclasses import replace

from spikesieve.errors import InputError
from spikesieve.sensor import Sensor
from spikesieve.snn.architecture import Architecture
from spikesieve.snn.layers import Conv, Dense, Dropout, Pool
from spikesieve.snn.neurons import SRM, Loihi

NMNIST = Architecture(sensor=Sensor(34, 34), layers=(Dense(512), Dense(10)))
GESTURE = Architecture(
    sensor=Sensor(128, 128),
    layers=(
        Pool(4),
        Dropout(0.1),
        Conv(16, 5, padding=2),
        Pool(2),
        Dropout(0.1),
        Conv(32, 3, padding=1),
        Pool(2),
        Dropout(0.1),
        Dense(512),
        Dense(11),
    ),
    steps=1450,
)
# The voltage leaks as fast in real time as at 1 ms; the current is gone within one step.
_COARSE = Loihi(current_decay=4096, voltage_decay=1114, pool_weight=82)

PRESETS = {
    "nmnist": NMNIST,
    "nmnist-srm": replace(NMNIST, neuron=SRM()),
    "nmnist-coarse": replace(NMNIST, neuron=_COARSE, steps=33, step_us=10_000),
    "gesture": GESTURE,
    "gesture-srm": replace(GESTURE, neuron=SRM()),
    "gesture-coarse": replace(GESTURE, neuron=_COARSE, steps=145, step_us=10_000),
}


def preset(name: str | None, *, sensor: Sensor, classes: int) -> Architecture:
    """A preset fitted to a data set. With no name, the CNN serves sensors above 64×64 pixels."""
    name = name or ("gesture" if sensor.width * sensor.height > 64 * 64 else "nmnist")
    if name not in PRESETS:
        raise InputError(f"there is no network {name!r}: choose from {', '.join(PRESETS)}")
    first, *middle, _ = PRESETS[name].layers
    if isinstance(first, Pool):  # about 32×32 squares, whatever the sensor
        first = Pool(-(-max(sensor) // 32))
    return replace(PRESETS[name], sensor=sensor, layers=(first, *middle, Dense(classes)))
