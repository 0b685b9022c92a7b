"""Labelled recordings: folders, published data sets, users' own, and the built-in emulated sets."""

from spikesieve.datasets.catalogue import load_dataset
from spikesieve.datasets.split import Dataset, Split, as_split

__all__ = ["Dataset", "Split", "as_split", "load_dataset"]
