"""`spikesieve reproduce`"""

from dataclasses import asdict
from pathlib import Path

from spikesieve.cli.inputs import Data, Limit, OptionalModel, open_data, open_model
from spikesieve.cli.options import Json
from spikesieve.cli.output import emit
from spikesieve.cli.study_flags import AttackFlags


def command(
    *,
    data: Data = "nmnist",
    model: OptionalModel = None,
    out: Path,
    limit: Limit = 100,
    attack: AttackFlags = AttackFlags(),
    json: Json = False,
) -> None:
    """Repeat the R-SNN paper's experiment, on N-MNIST or on DVS128 Gesture.

    With no --model, the paper's network is trained first. After a kill, the same command resumes.

    Parameters
    ----------
    out
        The folder for reproduction.json, and the ensemble's report.html and results.json.
    """
    from spikesieve.study.reproduction import reproduce, table

    given = None if model is None else open_model(model)
    dataset = open_data(data, model=given, limit=limit)
    rows = reproduce(given, dataset, attack.plan(out), out)
    record = {"rows": list(map(asdict, rows)), "emulated": dataset.emulated}
    emit(record, f"{dataset}, {len(dataset.test):,} recordings\n\n{table(rows)}", as_json=json)
