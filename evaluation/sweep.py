"""Running a suite: tune on validation where asked, then run each winner once on test."""

from dataclasses import dataclass, field, replace
from typing import Any

from kenyon.envs.catalogue import ENVIRONMENTS
from kenyon.evaluation.running.display import title_of
from kenyon.evaluation.running.plan import Plan, Request, checked_seeds
from kenyon.evaluation.running.runner import Result, Runner
from kenyon.evaluation.suite import Item
from kenyon.leaderboard.schema import Entry

# Hidden, so that `kenyon board` on the folder ranks test results only.
VALIDATION_FOLDER = ".validation"
# A generated stream has no split to hold out, so it is tuned on seeds of its own.
SCENE_TUNING_SEED = 1_000_000


@dataclass
class SuiteOutcome:
    entries: list[Entry] = field(default_factory=list)
    failed: list[Result] = field(default_factory=list)
    # A row for each candidate of each sweep.
    tuning: list[dict[str, Any]] = field(default_factory=list)


def run_suite(items: list[Item], runner: Runner) -> SuiteOutcome:
    """Every request is checked before anything is trained."""
    plans = [None if item.candidates else runner.plan(item.request) for item in items]
    trials = [[runner.plan(_on_validation(item, choice)) for choice in item.candidates] for item in items]

    out = runner.options.out
    options = replace(runner.options, out=out and out / VALIDATION_FOLDER, weights=False)
    validated = iter(runner.run([plan for sweep in trials for plan in sweep], options))
    outcome = SuiteOutcome()
    for index, item in enumerate(items):
        if item.candidates:
            plans[index] = _winner(item, [next(validated) for _ in item.candidates], runner, outcome)

    for result in runner.run([plan for plan in plans if plan]):
        if result.entry is None:
            outcome.failed.append(result)
        elif result.entry not in outcome.entries:
            outcome.entries.append(result.entry)
    return outcome


def _winner(item: Item, results: list[Result], runner: Runner, outcome: SuiteOutcome) -> Plan | None:
    """The first of the best candidates, planned for test. A candidate that fails is reported and loses."""
    outcome.failed += [result for result in results if result.entry is None]
    scores = {index: _score(result.entry) for index, result in enumerate(results) if result.entry}
    if not scores:
        return None
    best = max(scores, key=scores.__getitem__)
    for index, score in scores.items():
        plan = results[index].plan
        settings = ", ".join(f"{name}={value}" for name, value in plan.changed.items()) or "defaults"
        row = {"env": plan.env.id, "agent": plan.agent.name, "settings": settings}
        outcome.tuning.append(row | {"validation": round(score[0], 4), "chosen": "yes" * (index == best)})
    winner = runner.plan(_with(item.request, item.candidates[best]))
    runner.display.note(f"Validation chose {title_of(winner)}")
    return winner


def _score(entry: Entry) -> tuple[float, ...]:
    names = ("final_accuracy", "r_max", "accuracy_at_r_max")
    return tuple(entry.metrics[name].mean for name in names if name in entry.metrics)


def _with(request: Request, choice: dict[str, Any]) -> Request:
    return replace(request, agent_params={**choice, **request.agent_params})


def _on_validation(item: Item, choice: dict[str, Any]) -> Request:
    request, seeds = _with(item.request, choice), checked_seeds(item.tune_seeds)
    if ENVIRONMENTS[request.env].task == "scenes":
        return replace(request, seeds=[SCENE_TUNING_SEED + seed for seed in seeds])
    return replace(request, seeds=seeds, env_params={**request.env_params, "split": "validation"})
