from dataclasses import asdict
from math import isfinite
from pathlib import Path

from spikesieve.cli.inputs import OptionalModel, open_model
from spikesieve.cli.options import Json
from spikesieve.cli.output import emit
from spikesieve.cli.source import NO_SOURCE_FLAGS, SourceFlags


def command(
    detector: Path,
    /,
    *inputs: Path,
    model: OptionalModel = None,
    fpr: float | None = None,
    reading: SourceFlags = NO_SOURCE_FLAGS,
    json: Json = False,
) -> None:
    """Ask a saved detector whether images or recordings are adversarial.

    A detector for recordings needs the --model that it was fitted for.

    Parameters
    ----------
    detector
        A file that detect wrote.
    inputs
        Pictures, .npy arrays of images, IDX or CIFAR-10 files, recordings, or folders of them.
    fpr
        The share of clean inputs that may be flagged (default: as fitted).
    """
    from spikesieve.reverberation.screening import screen
    from spikesieve.reverberation.storage import load_detector

    guard = load_detector(detector, open_model(model) if model else None)
    guard = guard if fpr is None else guard.tolerating(fpr)
    verdicts = screen(guard, inputs, reading.hints(None))
    flagged = sum(verdict.adversarial for verdict in verdicts)
    result = {
        "threshold": guard.threshold,
        "flagged": flagged,
        "inputs": [asdict(v) | {"score": v.score if isfinite(v.score) else None} for v in verdicts],
    }
    lines = [
        *(
            f"{'ADVERSARIAL' if v.adversarial else 'clean':11} {v.score:9.4g}  {v.input}"
            for v in verdicts
        ),
        f"{flagged:,} of {len(verdicts):,} are above the threshold of {guard.threshold:.4g}",
    ]
    emit(result, "\n".join(lines), as_json=json)
