"""Figures and settings as short text, the same in the terminal, the exports and the site."""

import json

from pydantic import JsonValue

from kenyon.leaderboard.schema import Entry, Metric

MISSING = "–"
VALIDATION_NOTE = "Validation split: these runs chose settings. They are not test results."


def printable(text: str) -> str:
    """Spells out control characters, which in someone else's text could drive a terminal or break a row."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def canonical_json(value: JsonValue) -> str:
    """The same text for equal values: JSON tools differ on the order of keys, and on 5 against 5.0."""
    alike = json.loads(json.dumps(value), parse_float=lambda text: json.loads(text.removesuffix(".0")))
    return json.dumps(alike, ensure_ascii=False, separators=(",", ":"), sort_keys=True)


def format_setting(value: JsonValue) -> str:
    return printable(shortened(value if isinstance(value, str) else canonical_json(value), 2000))


def format_number(value: float, digits: int = 3, *, signed: bool = False) -> str:
    """With a true minus sign, which a spreadsheet does not take for the start of a formula."""
    return f"{value:{'+' if signed else ''}z,.{digits}f}".replace("-", "−")


def format_metric(metric: Metric, digits: int = 3, *, signed: bool = False) -> str:
    """Such as "0.412 ± 0.004": the mean and the half-width of its 95 % interval."""
    mean = format_number(metric.mean, digits, signed=signed)
    return mean if metric.margin is None else f"{mean} ± {format_number(metric.margin, digits)}"


def format_bytes(count: float) -> str:
    """Such as "18.2 MB", in powers of 1,000."""
    return _with_prefix(count, ("B", "kB", "MB", "GB", "TB"))


def format_count(count: float) -> str:
    return _with_prefix(count, ("", "k", "M", "G", "T")).strip()


def format_seconds(seconds: float) -> str:
    return f"{seconds:.{2 if seconds < 0.995 else 1}f} s" if seconds < 99.95 else f"{seconds / 60:.1f} min"


def format_score(entry: Entry) -> str:
    """The headline figure; "≥" when a seed passed the longest interval that it was offered."""
    if entry.task == "classes":
        return format_metric(entry.score)
    alike = len(set(entry.score.values)) == 1
    figure = format_number(entry.score.mean, 0) if alike else format_metric(entry.score, 1)
    return f"≥ {figure}" if entry.hit_max_interval else figure


def _with_prefix(value: float, units: tuple[str, ...]) -> str:
    step = 0
    while abs(value) >= 999.5 and step < len(units) - 1:
        value, step = value / 1000, step + 1
    return f"{value:.3g} {units[step]}"
