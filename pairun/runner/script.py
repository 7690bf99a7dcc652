"""Runs console statements in order."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from pairun.base.errors import InputError
from pairun.base.feedback import Feedback
from pairun.config.settings import Settings
from pairun.job.build import build_job, tensorboard_dir
from pairun.language.statements import AddResource, AlterPartition, CreateTable, DropTable, Pai, Statement, Use
from pairun.language.variables import fill
from pairun.runner.prepare import prepare


def checked(
    statements: Sequence[Statement], variables: Mapping[str, str], settings: Settings, feedback: Feedback
) -> list[Statement]:
    """Fills the variables in, and refuses what it can before any statement has run."""
    if not statements:
        raise InputError("there is no statement to run; a job starts with: pai -name tensorflow -Dscript=...")
    filled = [fill(statement, variables) for statement in statements]
    if len(filled) > 1 or not isinstance(filled[0], Pai):
        from pairun.runner import console

        console.check(filled, settings, feedback)
        _rehearse_first_job(filled, settings)
    return filled


def check_detachable(statements: Sequence[Statement]) -> None:
    if any(isinstance(statement, Pai) for statement in statements[:-1]):
        raise InputError("a job that is left running cannot have statements after it; make it the last and only job")


def jobs_in_turn(
    statements: Sequence[Statement], settings: Settings, feedback: Feedback, *, dry_run: bool = False
) -> Iterator[tuple[Pai, Settings]]:
    """Gives each pai statement when its turn comes, having run the other statements before it."""
    for statement in statements:
        if isinstance(statement, Pai):
            yield statement, settings
        elif not dry_run or isinstance(statement, Use):
            from pairun.runner import console

            settings = console.execute(statement, settings, feedback)


def depends_on_earlier(statements: Sequence[Statement], pai: Pai) -> bool:
    """Whether a statement before this one may make something that it needs."""
    earlier = statements[: next(n for n, statement in enumerate(statements) if statement is pai)]
    inputs = pai.params.get("tables", "").lower()
    return any(
        isinstance(each, Pai | AddResource)
        or (isinstance(each, CreateTable | AlterPartition) and each.table.rpartition(".")[2].lower() in inputs)
        for each in earlier
    )


def _rehearse_first_job(statements: Sequence[Statement], settings: Settings) -> None:
    """A misspelt script must be found before a `drop table` above it has run."""
    for pai, its_settings in jobs_in_turn(statements, settings, Feedback(), dry_run=True):
        drops = any(isinstance(each, DropTable | AlterPartition | CreateTable) for each in statements)
        if drops and tensorboard_dir(pai) is None and not depends_on_earlier(statements, pai):
            job = build_job(pai, its_settings, Feedback())._replace(outputs=())
            prepare(job, pai.params, its_settings, Feedback(), dry_run=True)
        return
