"""The strength and speed of the attacks on the published N-MNIST network, on one thread."""

import time

import numpy as np

import spikesieve as ss
from filter_tools import data, table
from spikesieve.snn.slayer import import_slayer
from spikesieve.study.harness import Plan, Study, setting_for
from spikesieve.study.sweep import Workers

FIRST = 20  # the recordings that published attacks were measured on


def main() -> None:
    model, test = import_slayer(data("slayer/nmnist")), ss.load_dataset(data("nmnist")).test
    test = test.take(np.argsort([name.split("/")[1] for name in test.names]))
    config = ss.FilterConfig(width=34, height=34, radius=3, window_us=2000)
    rows = []
    for attack in ("greedy", "minimal", "ensemble"):
        for threat in "AC":
            plan = Plan(attacks=attack, workers=Workers(jobs=1))
            settings = [setting_for(threat, model, config)]
            Study(test[:1], plan, name="warm-up").evaluate(model, settings)
            start = time.process_time()
            (found,) = Study(test, plan, name="N-MNIST").evaluate(model, settings)
            seconds, fewest = (time.process_time() - start) / len(test), found.fewest()
            medians = (f"{np.median(part):g}" for part in np.split(fewest, [FIRST]))
            broken = f"{np.isfinite(fewest).sum()} of {len(test)}"
            rows.append([f"`{attack}`", threat, broken, *medians, f"{seconds:.2f} s"])
    heads = ["Median changes, 00001–00020", "The other 80", "Time a recording"]
    table(["Attack", "Threat", "Broken", *heads], rows)


if __name__ == "__main__":
    main()
