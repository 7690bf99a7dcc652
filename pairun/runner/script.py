"""Runs the statements of one command file, having first refused whatever can be known to fail."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pairun.base.errors import InputError, JobFailed
from pairun.base.feedback import Feedback, Unrepeated
from pairun.config.settings import Settings
from pairun.history.status import Status, exit_status
from pairun.job.build import build_job, tensorboard_dir
from pairun.language.statements import (
    AddResource,
    CreateTable,
    Pai,
    Query,
    Statement,
    TableChange,
    Tunnel,
    Unsupported,
    Use,
)
from pairun.language.variables import fill
from pairun.runner.algorithms import TENSORBOARD, TENSORFLOW, BuiltIn, algorithm_of, built_in
from pairun.runner.loop import Loop, Performer, Source, Stop
from pairun.runner.prepare import Mode, Prepared, prepare

if TYPE_CHECKING:
    from pairun.runner.answers import Answer
    from pairun.xflow.store import Xflow


class FrontEnd(ABC):
    """What the command line and the Python interface do differently."""

    feedback: Feedback
    takes_data = False  # and so all of a query's rows

    @abstractmethod
    def run_job(self, prepared: Prepared, detach: bool) -> Status: ...

    @abstractmethod
    def show(self, answer: Answer) -> None: ...


class Script:
    def __init__(self, statements: Sequence[Statement], variables: Mapping[str, str], settings: Settings) -> None:
        if not statements:
            raise InputError("there is no statement to run; a job starts with: pai -name tensorflow -Dscript=...")
        self.statements = [fill(statement, variables) for statement in statements]
        self.settings = settings
        self.has_begun = False  # a job has run, or something has been changed
        self._xflows: dict[tuple[str, str | None], BuiltIn | Xflow] = {}

    def algorithm(self, pai: Pai, settings: Settings) -> BuiltIn | Xflow:
        """An xflow is read once, so that what runs is what was checked."""
        key = pai.name, pai.project
        if key not in self._xflows:
            self._xflows[key] = algorithm_of(pai, settings)
        return self._xflows[key]

    def step(self, statement: TableChange | AddResource | Tunnel) -> TableChange | AddResource | Tunnel:
        return statement

    def prepare(self, pai: Pai, settings: Settings, feedback: Feedback, mode: Mode) -> Prepared:
        return prepare(build_job(pai, settings, feedback), pai.params, settings, feedback, mode)

    def prepare_from(
        self, source: Source | None, pai: Pai, settings: Settings, feedback: Feedback, mode: Mode
    ) -> Prepared:
        if source is None:
            return self.prepare(pai, settings, feedback, mode)
        prepared = self.prepare(pai, settings, feedback, mode)
        return prepared._replace(spec=prepared.spec._replace(origin=source.origin), xflow=source.xflow.to_json())

    @property
    def is_one_built_in(self) -> bool:
        first, *others = self.statements
        return not others and isinstance(first, Pai) and built_in(first.name) is not None

    def check_text(self, feedback: Feedback, detach: bool) -> None:
        """Refuses what is wrong with any statement as it is written, whatever those before it will do."""
        if detach and any(isinstance(each, Pai) and built_in(each.name) is TENSORBOARD for each in self.statements):
            raise InputError("TensorBoard serves until it is interrupted, so it takes no --detach")
        if self.is_one_built_in:
            return
        from pairun.runner import console

        for statement in self.statements:
            if isinstance(statement, Unsupported):
                raise console.refusal(statement)
        settings = self.settings
        for statement in self.statements:
            if isinstance(statement, Use):
                settings = console.use(statement, settings)
            elif isinstance(statement, Pai):
                self._check_command(statement, settings)
            else:
                console.check(statement, settings)
        if detach and any(isinstance(statement, Pai) for statement in self.statements[:-1]):
            raise InputError(
                "a job that is left running cannot have statements after it; make it the last and only job"
            )
        if any(isinstance(statement, CreateTable) and statement.has_lifecycle for statement in self.statements):
            feedback.notice("lifecycle is ignored: a table stays until it is dropped")

    def _check_command(self, pai: Pai, settings: Settings) -> None:
        algorithm = self.algorithm(pai, settings)
        if algorithm is TENSORFLOW:
            build_job(pai, settings, Feedback())  # its notices are given when its turn comes
        elif algorithm is TENSORBOARD:
            tensorboard_dir(pai)
        elif not isinstance(algorithm, BuiltIn):
            from pairun.xflow.expansion import parameter_values

            parameter_values(algorithm.workflow, pai)

    def run(self, front_end: FrontEnd, *, detach: bool = False, needs_job: bool = False) -> int:
        """Gives the exit status. The Python interface gives back a job, so for it there must be one."""
        feedback = Unrepeated(front_end.feedback)
        self.check_text(feedback, detach)
        commands = [statement for statement in self.statements if isinstance(statement, Pai)]
        if needs_job and (not commands or any(built_in(each.name) is TENSORBOARD for each in commands)):
            raise _no_job()
        if not self.is_one_built_in:
            from pairun.runner.rehearsal import rehearse_start

            if not rehearse_start(self, feedback, detach) and needs_job:
                raise _no_job()
        feedback.begin_again()
        loop = Loop(_Run(self, front_end, feedback, detach), self.settings)
        try:
            for statement in self.statements:
                loop.perform(statement)
        except (JobFailed, Stop) as end:
            return end.exit_status
        return 0


def _no_job() -> InputError:
    return InputError("the command must run a TensorFlow job: pai -name tensorflow -Dscript=...")


class _Run(Performer):
    def __init__(self, script: Script, front_end: FrontEnd, feedback: Feedback, detach: bool) -> None:
        self.feedback = feedback
        self._script = script
        self._front_end = front_end
        self._detach = detach

    def algorithm(self, pai: Pai, settings: Settings) -> BuiltIn | Xflow:
        return self._script.algorithm(pai, settings)

    def job(self, pai: Pai, settings: Settings, source: Source | None) -> None:
        prepared = self._script.prepare_from(source, pai, settings, self.feedback, "run")
        status = self._front_end.run_job(prepared, self._detach)
        self._script.has_begun = True
        if self._detach or status["state"] == "cancelled":
            raise Stop(exit_status(status))
        if status["state"] == "failed":
            raise JobFailed(f"job {status['id']} failed")

    def tensorboard(self, summary_dir: str, settings: Settings) -> None:
        from pairun.runner.tensorboard import serve

        if status := serve(summary_dir, settings, self.feedback):
            raise Stop(status)

    def change(self, statement: TableChange | AddResource | Tunnel, settings: Settings, source: Source | None) -> None:
        from pairun.runner import console

        self._script.has_begun |= console.change(self._script.step(statement), settings, self.feedback)

    def query(self, statement: Query, settings: Settings, source: Source | None) -> None:
        from pairun.runner.answers import answer

        result = answer(statement, settings, self.feedback, self._front_end.takes_data)
        if source is None:
            self._front_end.show(result)

    def columns(self, table: str, settings: Settings) -> Sequence[tuple[str, str]]:
        from pairun.runner import console

        return console.columns(table, settings)
