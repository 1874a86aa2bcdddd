"""How runs are carried out."""

from dataclasses import dataclass
from pathlib import Path

from kenyon.envs import UserError

MAX_JOBS = 256
MAX_THREADS = 256


@dataclass(frozen=True)
class Options:
    out: Path | None = None
    jobs: int = 1
    scheduler: str | None = None
    device: str = "cpu"
    threads: int = 1
    fresh: bool = False
    reuse: bool = False
    weights: bool = True

    def __post_init__(self) -> None:
        for name, count, most in (("jobs", self.jobs, MAX_JOBS), ("threads", self.threads, MAX_THREADS)):
            if not 1 <= count <= most:
                raise UserError(f"{name} must lie in 1..{most}, not {count}.")
        if self.fresh and self.reuse:
            raise UserError("--fresh and --reuse ask for opposite things. Give one of them.")
        if self.device != "cpu" and not self.scheduler:
            _check_device(self.device)


def _check_device(device: str) -> None:
    import torch

    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UserError(f"torch cannot use the device {device!r} here. Use --device cpu.") from error
