"""`spikesieve search`"""

from dataclasses import asdict
from pathlib import Path

from spikesieve.cli.inputs import Data, Limit, Model, open_data, open_model
from spikesieve.cli.options import Json, filter_flags
from spikesieve.cli.output import emit
from spikesieve.cli.study_flags import AttackFlags, GridFlags


def command(
    *,
    model: Model,
    data: Data = None,
    out: Path,
    limit: Limit = 100,
    attack: AttackFlags = AttackFlags(),
    grid: GridFlags = GridFlags(),
    json: Json = False,
) -> None:
    """Choose the filter's setting under attack, for threat models B and C.

    The minimal attack ranks the settings on validation recordings. The winners then face
    --attacks on the test recordings. After a kill, the same command resumes.

    Parameters
    ----------
    out
        The folder for report.html and results.json.
    """
    from spikesieve.cli.gateware import SimulatedGateware
    from spikesieve.study.harness import Study
    from spikesieve.study.report import publish
    from spikesieve.study.robustness import assess
    from spikesieve.study.search import choose_filters
    from spikesieve.study.trial import Setting

    victim = open_model(model)
    dataset = open_data(data, model=victim, limit=limit, sensor=grid.common.size)
    grids, cost = grid.grids(dataset.sensor, victim.filter), SimulatedGateware().block_rams
    study = Study(dataset.test, attack.plan(out), name=dataset.name, emulated=dataset.emulated)
    best = choose_filters(study, victim, dataset, grids, cost, recordings=limit)
    assess(study, victim, [Setting(*pair) for pair in best.items()])
    results, report = study.results, out / "report.html"
    publish(results, out)
    record = {
        "best": {threat: asdict(config) for threat, config in best.items()},
        "block_rams": {threat: cost(config) for threat, config in best.items()},
        "report": report,
        **results.summary(),
    }
    choices = (f"Best under {threat}: {filter_flags(config)}" for threat, config in best.items())
    emit(record, "\n".join([str(results), *choices, f"Report: {report}"]), as_json=json)
