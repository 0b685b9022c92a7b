"""`Denoise` inside tonic's pipelines and PyTorch's workers."""

import pickle

import numpy as np
import tonic
from torch.utils.data import DataLoader

from spikesieve import Denoise, FilterConfig, filter_events, keep_mask, read, write
from spikesieve.filter.batch import THREAD_EVENTS
from sw.filter.streams import converted, listed, same, scatter

CONFIG = FilterConfig(width=34, height=34, radius=2)


def frames(*first):
    bins = tonic.transforms.ToFrame((34, 34, 2), time_window=50_000, start_time=0, end_time=200_000)
    return tonic.transforms.Compose([*first, bins])


class Files:
    def __init__(self, paths, transform):
        self.paths, self.transform = paths, transform

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, n):
        return self.transform(read(self.paths[n]).events)


def test_in_a_tonic_pipeline():
    events = converted(scatter(3000, CONFIG.sensor), tonic.io.events_struct)
    pipeline = pickle.loads(pickle.dumps(frames(Denoise(CONFIG))))
    assert np.array_equal(pipeline(events), frames()(events[keep_mask(events, CONFIG)]))


def test_bins_stay_put_when_the_first_event_is_dropped():
    counts = frames(Denoise(CONFIG))(listed((0, 30, 30), (60_000, 1, 1), (60_001, 2, 1)))
    assert counts.sum(axis=(1, 2, 3)).tolist() == [0, 1, 0, 0]


def test_nothing_left_keeps_the_dtype():
    for events in (scatter(0), scatter(1)):
        kept = Denoise(CONFIG)(converted(events, tonic.io.events_struct))
        assert (kept.shape, kept.dtype) == ((0,), tonic.io.events_struct)


def test_in_forked_workers_after_the_parent_has_used_threads(tmp_path):
    paths = [tmp_path / f"{n}.bin" for n in range(3)]
    for path, count in zip(paths, (0, 3000, 2 * THREAD_EVENTS), strict=True):
        write(path, scatter(count, CONFIG.sensor, span=8_000_000))
    expected = [filter_events(read(path).events, CONFIG) for path in paths]
    loader = DataLoader(
        Files(paths, Denoise(CONFIG)), batch_size=1, collate_fn=list, num_workers=1, timeout=120
    )
    assert all(same(got, wanted) for (got,), wanted in zip(loader, expected, strict=True))
