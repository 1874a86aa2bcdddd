"""Writing each test's accuracies for TensorBoard."""

import re
import time
from pathlib import Path
from typing import Any

from kenyon.envs import UserError, import_extra
from kenyon.evaluation.running.identity import digest_of

MOST_CURVES = 100  # of single experiences


class TensorBoardLog:
    """An `on_experience` function. Each seed of each run gets a folder."""

    def __init__(self, folder: Path) -> None:
        import_extra("tensorboard", "tensorboard")
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error
        self._folder = folder

    def __call__(self, stage: dict[str, Any]) -> None:
        # Not a SummaryWriter, whose thread would be alive when the next seed's process is forked.
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        readable = re.sub(r"[^\w=.-]+", "_", stage["run"], flags=re.ASCII)[:150]
        folder = self._folder / f"{readable}_{digest_of(stage['run'])[:6]}" / f"seed-{stage['seed']}"
        curves = {"accuracy": stage["accuracy"]} if stage["accuracy"] is not None else {}
        curves |= {f"by_experience/{i}": value for i, value in enumerate(stage["accuracies"][:MOST_CURVES])}
        event = Event(wall_time=time.time(), step=stage["experience"] + 1)
        for name, value in curves.items():
            event.summary.value.add(tag=name, simple_value=value)
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "events.out.tfevents.kenyon").open("ab" if stage["experience"] else "wb") as file:
            RecordWriter(file).write(event.SerializeToString())
