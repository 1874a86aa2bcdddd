"""`kenyon check`: does an agent keep the interface and the rules?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from kenyon.agents.registry import load_agent
from kenyon.envs import UserError
from kenyon.envs.catalogue import environments
from kenyon.evaluation.protocols.conformance import NotApplicable
from kenyon.evaluation.protocols.protocol import protocol_of
from kenyon.evaluation.running.failure import Failure, cause_of
from kenyon.evaluation.running.plan import OpenProtocol, Request, make_plan
from kenyon.evaluation.running.processes import run_in_processes
from kenyon.evaluation.running.seed import Job, Report

# Where a protocol has several environments, the quick one. Otherwise its first.
QUICK_ENVS = ("kenyon/SplitDigits-v0", "kenyon/SceneDetection-v0")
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
    declared, opened = getattr(load_agent(agent), "tasks", None), OpenProtocol()
    findings = {}
    for name in [env] if env else _envs_for(declared):
        plan = make_plan(Request(name, agent, 1, agent_params or {}, env_params or {}), opened)
        [(_, found)] = run_in_processes([_Checks(plan, seed=0)], 1, opened, lambda *_: None)
        findings[name] = (
            [Finding("all checks", "failed", found.cause)] if isinstance(found, Failure) else found
        )
    runs_on = [name for name, found in findings.items() if found[0].verdict == "ok"]
    if not declared and runs_on:
        for name in findings.keys() - runs_on:
            cause = f"the agent declares no `tasks` and does not run here. {findings[name][0].detail}"
            findings[name] = [Finding("all checks", "skipped", cause)]
    return findings


def _envs_for(tasks: Any) -> list[str]:
    if not tasks:
        return list(QUICK_ENVS)
    known, first = environments(), dict[str, str]()
    for env_id in [*QUICK_ENVS, *known]:
        first.setdefault(protocol_of(known[env_id]).name, env_id)
    if not (found := [env_id for task, env_id in first.items() if task in tasks]):
        raise UserError(
            f"The agent's tasks are {tasks!r}, and no environment has them. There are {list(first)}."
        )
    return found


class _Checks(Job):
    def __call__(self, opened: OpenProtocol, report: Report) -> list[Finding]:
        return list(self._findings(opened, report))

    def _findings(self, opened: OpenProtocol, report: Report) -> Iterator[Finding]:
        protocol = self.open(opened)
        with self.trial(report) as trial:
            for position, (title, check) in enumerate(protocol.checks(trial).items()):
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
