"""Walking the objects that an agent holds."""

import gc
from collections.abc import Callable, Iterable, Iterator
from typing import Any


def reachable(
    roots: Iterable[object],
    parts_of: Callable[[Any], Iterable[object]] = gc.get_referents,
    seen: dict[int, object] | None = None,
) -> Iterator[Any]:
    """Each object under `roots`, once. `parts_of` says where to go from one, and `seen` what to pass over."""
    seen = {} if seen is None else seen
    pending = list(roots)
    while pending:
        item = pending.pop()
        if id(item) not in seen:
            seen[id(item)] = item  # holding it keeps its id from being reused
            yield item
            pending.extend(parts_of(item))
