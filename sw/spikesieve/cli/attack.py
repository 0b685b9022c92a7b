"""`spikesieve attack`"""

from pathlib import Path
from typing import Literal

from spikesieve.cli.inputs import Data, Limit, Model, chosen_filter, open_data, open_model
from spikesieve.cli.options import NO_FILTER_FLAGS, FilterFlags, Json
from spikesieve.cli.output import emit
from spikesieve.cli.study_flags import AttackFlags


def command(
    *,
    model: Model,
    data: Data = None,
    threat: Literal["A", "B", "C"] = "C",
    out: Path,
    limit: Limit = None,
    attack: AttackFlags = AttackFlags(),
    flags: FilterFlags = NO_FILTER_FLAGS,
    json: Json = False,
) -> None:
    """Attack a model under one threat model.

    After a kill, the same command resumes.

    Parameters
    ----------
    threat
        A: no filter. B: a filter that the attacker doesn't know. C: one that the attacker knows.
    out
        The folder for report.html, results.json and, in adversarial/, each smallest example.
    """
    from spikesieve.study.harness import Study, setting_for
    from spikesieve.study.report import publish
    from spikesieve.study.robustness import ExampleFolder, assess

    victim = open_model(model)
    dataset = open_data(data, model=victim, limit=limit, sensor=flags.size)
    setting = setting_for(threat, victim, chosen_filter(flags, dataset.sensor, victim.filter))
    study = Study(dataset.test, attack.plan(out), name=dataset.name, emulated=dataset.emulated)
    assess(study, victim, [setting], witnesses=[ExampleFolder(out, study.split.names).witness])
    results, report = study.results, out / "report.html"
    publish(results, out)
    record = results.summary() | results[threat].summary(results.budgets) | {"report": report}
    del record["evaluations"]
    emit(record, f"{results}\nReport: {report}", as_json=json)
