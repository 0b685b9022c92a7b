"""The standard attacks, by name."""

from collections.abc import Iterable, Mapping

from spikesieve.attacks.base import Attack
from spikesieve.attacks.greedy import Greedy
from spikesieve.attacks.masked_frames import MaskedFrames
from spikesieve.attacks.minimal import Minimal, Restarts
from spikesieve.attacks.noise import Noise
from spikesieve.attacks.patterns import Corner, Dash, Frame
from spikesieve.attacks.projected import Projected
from spikesieve.attacks.random_search import RandomSearch
from spikesieve.defences.slice_attack import SliceAttack
from spikesieve.defences.voter import Voter
from spikesieve.errors import InputError
from spikesieve.snn.classifier import Classifier

# An attack has no limit while the recording is unbroken, so the likeliest to break it come first.
GRADIENT_ATTACKS: dict[str, Attack] = {
    "slices": SliceAttack(),
    "minimal": Minimal(),
    "restarts": Restarts(),
    "greedy": Greedy(),
    "projected": Projected(),
    "algorithm-2": MaskedFrames(),
}
GRADIENT_FREE_ATTACKS: dict[str, Attack] = {
    "random-search": RandomSearch(),
    "corner": Corner(),
    "dash": Dash(),
    "moving-dash": Dash(dwell=50),
    "frame": Frame(),
    "uniform-noise": Noise("uniform"),
    "normal-noise": Noise("normal"),
}
ATTACKS = GRADIENT_ATTACKS | GRADIENT_FREE_ATTACKS

#: The name `ensemble`, the names of standard attacks, and functions; or functions by name.
Choice = str | Attack | Iterable[str | Attack] | Mapping[str, Attack]


def choose(choice: Choice, model: Classifier) -> dict[str, Attack]:
    if isinstance(choice, Mapping):
        return dict(choice)
    standard = {n: a for n, a in ATTACKS.items() if n != "slices" or isinstance(model, Voter)}
    chosen: dict[str, Attack] = {}
    for item in [choice] if isinstance(choice, str) or callable(choice) else choice:
        if callable(item):
            name = getattr(item, "__name__", type(item).__name__)
            chosen[f"{name}-{len(chosen) + 1}" if name in chosen or name in ATTACKS else name] = (
                item
            )
        elif item == "ensemble":
            chosen |= standard
        elif item in standard:
            chosen[item] = standard[item]
        else:
            raise InputError(
                f"no attack is called {item!r}: choose ensemble, {', '.join(standard)}"
            )
    if not chosen:
        raise InputError("no attack was chosen")
    return chosen
