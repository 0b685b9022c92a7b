"""Faults, planted in the gateware's source."""

import inspect
from importlib import import_module

FAULTS = {
    "window too short": ("stamps", "self.window - self.now", "self.window + ~self.now"),
    "refractory too long": ("stamps", "self.refractory + ~self.now", "self.refractory - self.now"),
    "no border mask": ("locator", "p.close & ~(p.wraps & border)", "p.close"),
    "scrubber finds nothing": ("stamps", "hits | p.wipe.replicate", "p.wipe.replicate"),
    "scrubber overwrites events": ("stamps", "stale & ~overtaken", "stale"),
    "scrubber stops early": ("scrubber", "layout.depth - 1", "layout.depth - 2"),
    "epochs don't wait for it": ("core", "~opens | scrubber.done & ~opened", "1"),
    "long gaps too short": ("timebase", "span + 1, p.gap", "span, p.gap"),
    "lateness limit too low": ("timebase", "change + late_us", "change + late_us - 1"),
    "buffer overflows": ("buffer", "HEADROOM = 4", "HEADROOM = 1"),
}


def plant(fault, monkeypatch):
    """Make every component of one module elaborate from its faulty source."""
    name, right, wrong = FAULTS[fault]
    module = import_module(f"spikesieve_hw.core.{name}")
    source = inspect.getsource(module)
    assert source.count(right) == 1
    faulty = {"__name__": module.__name__}
    exec(source.replace(right, wrong), faulty)
    for key, kind in faulty.items():
        if inspect.isclass(kind) and kind.__module__ == module.__name__:
            for method, function in vars(kind).items():
                if inspect.isfunction(function) and method != "__init__":
                    monkeypatch.setattr(getattr(module, key), method, function)
