"""Algorithm 3 of the R-SNN paper: try every filter setting under attack, and keep the best."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

from spikesieve.datasets import Dataset, Split
from spikesieve.errors import InputError
from spikesieve.filter.config import FilterConfig
from spikesieve.snn.classifier import Classifier
from spikesieve.study.ensemble import Choice
from spikesieve.study.harness import Study, check_accuracy
from spikesieve.study.results import Candidate, Evaluation, Search, finite
from spikesieve.study.sweep import sweep
from spikesieve.study.trial import Setting, Threat

PAPER_GRID: dict[str, Sequence[Any]] = {
    "radius": (1, 2, 3, 4),
    "window_us": (1000, 2000, 5000, 10_000, 20_000, 500_000),
}
MAX_SETTINGS = 10_000
MOST_RECORDINGS = 1000
EFFORT = 0.5  # enough to rank settings; the winner then faces the ensemble at full effort


def grid(base: FilterConfig, values: Mapping[str, Sequence[Any]]) -> list[FilterConfig]:
    """Every combination of these values, but for those whose radius can't give their support."""
    if prod(map(len, values.values())) > MAX_SETTINGS:
        raise InputError(f"the grid has more than {MAX_SETTINGS:,} settings")
    configs, refusals = [], []
    for combination in product(*values.values()):
        fields = dict(zip(values, combination, strict=True))
        support = fields.pop("min_support", base.min_support)
        config = replace(base, **fields, min_support=1)
        try:
            configs.append(replace(config, min_support=support))
        except InputError as error:
            refusals.append(error)
    if not configs:
        raise refusals[0]
    return list(dict.fromkeys(configs))


def choose_filters(
    study: Study,
    model: Classifier,
    data: Dataset,
    configs: Sequence[FilterConfig],
    block_rams: Callable[[FilterConfig], int | None],
) -> dict[Threat, FilterConfig]:
    """The best setting for B and for C. The search uses as many recordings as the test, but others."""
    if len(configs) == 1 and not data.validation:
        return {"B": configs[0], "C": configs[0]}
    if not data.validation:
        raise InputError(
            f"{data} has no training recordings to choose the filter on, and the test recordings "
            "must not choose it: add a Train folder, or give one --radius and one --window"
        )
    validation = data.validation.limit(min(len(study.split), MOST_RECORDINGS))
    found = search(study, model, validation, configs, block_rams=block_rams)
    study.add(search=found)
    return {threat: found.best(threat).filter for threat in found.grid}


def search(
    study: Study,
    model: Classifier,
    validation: Split,
    configs: Sequence[FilterConfig],
    *,
    threats: Sequence[Threat] = ("B", "C"),
    attacks: Choice = "minimal",
    block_rams: Callable[[FilterConfig], int | None] = lambda config: None,
) -> Search:
    """Rank by accuracy at the study's budget, then by median changes, then by clean accuracy."""
    check_accuracy(model, validation)
    budget, campaign = study.results.budget, study.campaign(model, attacks)
    campaign = replace(
        campaign,
        budgets=(budget,),
        limit=budget,
        effort=EFFORT * campaign.effort,
        keep_examples=False,
    )
    settings = [Setting(threat, config) for threat in threats for config in configs]
    rows = dict(sweep(model, validation, settings, campaign, study.plan.workers, title="Searching"))
    candidates: dict[Threat, list[Candidate]] = {threat: [] for threat in threats}
    for k, (threat, config) in enumerate(product(threats, configs)):
        changes = {"all": [outcomes[k].fewest for outcomes in rows.values()]}
        found = Evaluation(defence="filter", threat=threat, filter=config, changes=changes)
        candidates[threat].append(
            Candidate(
                filter=config,
                clean_accuracy=found.accuracy(),
                accuracy=found.accuracy(budget),
                median_changes=finite(found.median()),
                block_rams=block_rams(config),
            )
        )
    return Search(
        budget=budget, recordings=len(rows), attacks=list(campaign.attacks), grid=candidates
    )
