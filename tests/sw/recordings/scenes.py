import numpy as np

from spikesieve.chunks import join
from spikesieve.events import EVENT
from spikesieve.sensor import Sensor
from sw.filter.streams import scatter

SENSOR = Sensor(64, 64)


def noisy_edge(noise_share, count=20_000):
    """An edge that crosses the sensor in a second, among noise, and which events are the noise."""
    noise = scatter(round(count * noise_share), SENSOR, span=10**6, seed=7)
    edge = scatter(count - len(noise), SENSOR, span=10**6, seed=8)
    edge["x"] = edge["t"] * SENSOR.width // 10**6
    events = join([edge, noise], EVENT)
    order = np.argsort(events["t"], kind="stable")
    return events.take(order), order >= len(edge)
