"""`kenyon check`: does an agent keep the interface and the rules?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from kenyon.agents.registry import load_agent
from kenyon.evaluation.protocols.classes.conformance import ClassProbe
from kenyon.evaluation.protocols.classes.protocol import ClassTask
from kenyon.evaluation.protocols.conformance import NotApplicable
from kenyon.evaluation.protocols.scenes.conformance import SceneProbe
from kenyon.evaluation.running.failure import cause_of
from kenyon.evaluation.running.plan import Request, make_plan
from kenyon.evaluation.running.saved import FileCheckpoint
from kenyon.evaluation.running.seed import trial_of
from kenyon.evaluation.running.tasks import LastTask

DEFAULT_ENVS = {"classes": "kenyon/SplitDigits-v0", "scenes": "kenyon/SceneDetection-v0"}
_CHECKS_THAT_OTHERS_REST_ON = 2


@dataclass(frozen=True)
class Finding:
    title: str
    verdict: Literal["ok", "failed", "skipped"]
    detail: str = ""


def check_agent(
    agent: str | type,
    env: str | None = None,
    agent_params: Mapping[str, Any] | None = None,
    env_params: Mapping[str, Any] | None = None,
) -> dict[str, list[Finding]]:
    """Findings by environment. An agent that declares no `tasks` is held to those that it runs on."""
    declared = getattr(load_agent(agent), "tasks", None)
    envs = [env] if env else [DEFAULT_ENVS[task] for task in DEFAULT_ENVS if task in (declared or task)]
    findings = {
        name: list(_findings(Request(name, agent, 1, agent_params or {}, env_params or {})))
        for name in envs or DEFAULT_ENVS.values()
    }
    runs_on = [name for name, found in findings.items() if found[0].verdict == "ok"]
    if not declared and runs_on:
        for name in findings.keys() - runs_on:
            cause = f"the agent declares no `tasks` and does not run here. {findings[name][0].detail}"
            findings[name] = [Finding("all checks", "skipped", cause)]
    return findings


def _findings(request: Request) -> Iterator[Finding]:
    tasks = LastTask()
    plan = make_plan(request, tasks)
    task = tasks.open(plan.env.id, plan.env_settings, "cpu")
    with trial_of(plan, 0, FileCheckpoint(None), lambda fraction, status: None, "cpu", 1) as trial:
        probe = ClassProbe(task, trial) if isinstance(task, ClassTask) else SceneProbe(task, trial)
        for position, (title, check) in enumerate(probe.checks().items()):
            try:
                check()
                yield Finding(title, "ok")
            except NotApplicable as reason:
                yield Finding(title, "skipped", str(reason))
            except Exception as error:
                yield Finding(title, "failed", cause_of(error))
                if position < _CHECKS_THAT_OTHERS_REST_ON:
                    yield Finding("the other checks", "skipped", "they rest on this one")
                    return
