"""Steps that attacks share. Guesses rank the changes, and forward passes decide how many."""

import numpy as np

from spikesieve.attacks.draft import Draft
from spikesieve.edits import Edits, Indices


def ladder(most: int, rungs: int) -> Indices:
    """Counts from 1 to `most`, evenly spaced on a log scale."""
    return np.unique(np.geomspace(1, most, rungs).round().astype(np.int64))


def fitting(moves: Edits, room: int) -> Edits:
    """The leading moves that make at most `room` changes together, passing over larger ones."""
    small = np.flatnonzero(moves.sizes <= room)
    return moves.take(small[np.cumsum(moves.sizes[small]) <= room])


def verified(draft: Draft, moves: Edits, probes: int) -> Edits:
    """The moves, the first `probes` of them reordered by what each really gains for its size."""
    tried = moves.take(np.arange(min(probes, len(moves))))
    margins = draft.task.goal.margin(draft.scene.scores_with(tried))
    order = np.argsort((margins - draft.margin) / tried.sizes, kind="stable")
    return moves.take(np.concatenate([order, np.arange(len(tried), len(moves))]))


def advance(draft: Draft, moves: Edits, *, gain: float, room: int, rungs: int = 8) -> Draft:
    """Make the fewest leading moves that succeed or lower the margin by `gain`.

    Failing that, make as many as do best within `room` changes. Where no number helps, that is
    all of them, which is the way off a plateau.
    """
    moves = fitting(moves, room)
    if not len(moves):
        return draft
    steps = moves.prefixes(ladder(len(moves), rungs))
    scores = draft.scene.scores_with(steps)
    gained = draft.margin - draft.task.goal.margin(scores)
    enough = (gained >= gain) | draft.task.goal.met(scores)
    if enough.any():
        choice = int(enough.argmax())
    else:
        choice = int(gained.argmax()) if gained.max() > 0 else len(steps) - 1
    return draft.plus(steps.take(np.array([choice])))


def weakest_first(draft: Draft, probes: int) -> Indices:
    """The changes, from the least missed to the most. Beyond `probes`, neighbours share a trial."""
    order = np.argsort(draft.changes.events["t"], kind="stable")
    sizes = [len(group) for group in np.array_split(order, min(probes, len(order)))]
    trials = draft.reversals().regrouped(order, sizes)
    margins = draft.task.goal.margin(draft.scene.scores_with(trials))
    return order[np.argsort(np.repeat(margins, sizes), kind="stable")]


def trimmed(draft: Draft, order: Indices, rungs: int = 8) -> Draft:
    """Take back as many of the leading changes as a successful draft can do without."""
    counts = ladder(len(order), rungs)
    trials = draft.reversals().take(order).prefixes(counts)
    for count in counts[draft.task.goal.met(draft.scene.scores_with(trials))][::-1]:
        smaller = draft.minus(order[:count])
        if smaller.succeeds:
            return smaller
    return draft
