"""The report of the `classes` suite: for each environment a ranking, and accuracy against memory."""

from dataclasses import replace

from kenyon.analysis.reports.lookup import CIFAR100, DIGITS, Report, SuiteEntries
from kenyon.data.errors import UserError
from kenyon.leaderboard.ranking import rank
from kenyon.leaderboard.reports.export import ranking_frame
from kenyon.leaderboard.reports.figures import accuracy_against_memory
from kenyon.leaderboard.text import format_settings


def report(suite: SuiteEntries) -> Report:
    for env, stem in (CIFAR100, "cifar100"), (DIGITS, "digits"):
        table, *others = rank(entry for entry in suite.entries if entry.env.id == env)
        if others:
            raise UserError(
                f"The entries fall into two tables, {table.title} and {others[0].title}. "
                "Run the whole suite on one set of data."
            )
        rows = [replace(row, variant=format_settings(row.entry.agent.changed)) for row in table.rows]
        yield stem, ranking_frame(replace(table, rows=rows))
        yield f"{stem}-memory", accuracy_against_memory(table.entries, [row.label for row in rows])
