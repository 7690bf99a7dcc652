"""pairun from Python. Each job has a supervisor process of its own, so any thread may call these, in a notebook too."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pairun.base.errors import InputError
from pairun.base.feedback import Feedback
from pairun.config.settings import load_settings
from pairun.display.summary import summary
from pairun.display.terminal import Terminal
from pairun.history import logs
from pairun.history.folder import ENDED, JobFolder
from pairun.history.index import find_job
from pairun.job.build import build_job, tensorboard_dir
from pairun.language.argv import parse_argv
from pairun.language.statements import Pai
from pairun.language.text import parse_text
from pairun.runner import launch, script
from pairun.runner.follow import cancel, follow, wait
from pairun.runner.prepare import prepare
from pairun.runner.status import current_status


class JobHandle:
    """One job. It holds nothing but the job's place, so it stays valid in any thread and after the job has ended."""

    def __init__(self, reference: str, *, home: str | None = None) -> None:
        """Finds a job by its id, the start of its id, its name, or "last"."""
        self._folder: JobFolder = find_job(load_settings(home=home).home, reference)

    @property
    def id(self) -> str:
        return self._folder.id

    def status(self) -> dict[str, Any]:
        """What `pairun status --json` prints: `id`, `name`, `state`, `reason`, `root_cause`, `tasks` and more."""
        return current_status(self._folder)

    def logs(self, task: str | None = None, attempt: int | None = None) -> str:
        """What a task such as "worker-1" has printed. With no task, every task's lines, each after its task's name."""
        chosen = logs.choose(self.status(), task, attempt)
        return "".join(logs.read_all(self._folder, chosen, with_names=task is None))

    def wait(self, timeout: float | None = None) -> dict[str, Any]:
        """The job's last status. Raises TimeoutError, and leaves the job running, if `timeout` seconds pass first."""
        status = wait(self._folder, timeout)
        if status["state"] not in ENDED:
            raise TimeoutError(f"job {self.id} is still {status['state']} after {timeout} s")
        return status

    def cancel(self) -> dict[str, Any]:
        """Stops the job and gives its last status. A job that has ended is left as it is."""
        return cancel(self._folder)

    def __repr__(self) -> str:
        return f"JobHandle({self.id!r})"


def parse(text: str) -> list[dict[str, Any]]:
    """One {"name", "project", "params"} for each pai statement, as `pairun parse` prints. Raises InputError."""
    return [statement.to_json() for statement in parse_text(text) if isinstance(statement, Pai)]


def submit(
    command: str | Sequence[str], *, variables: Mapping[str, object] | None = None, quiet: bool = False, **settings: Any
) -> JobHandle:
    """Starts a job and returns at once. The job outlives this process.

    `command` is console text that ends with its one pai statement, or the words of that statement. `variables` fill
    its `${name}`s. Other keywords are settings, such as `backend="slurm"` or `max_restarts=5`. Notices go to stderr
    unless `quiet`. Bad input raises InputError before anything starts.
    """
    return next(_submit_in_turn(command, variables, _feedback(quiet), settings, only_one=True))


def run(
    command: str | Sequence[str], *, variables: Mapping[str, object] | None = None, quiet: bool = False, **settings: Any
) -> JobHandle:
    """Like `submit`, but prints the tasks' output and returns when the job has ended; its `status()` tells how.

    Several pai statements run in turn until one fails, and the last to run is returned. KeyboardInterrupt cancels.
    """
    feedback = _feedback(quiet)
    for job in _submit_in_turn(command, variables, feedback, settings, only_one=False):
        try:
            status = follow(job._folder, feedback)
        except KeyboardInterrupt:
            job.cancel()
            raise
        feedback.notice(summary(status))
        if status["state"] != "succeeded":
            break
    return job


def _feedback(quiet: bool) -> Feedback:
    return Feedback() if quiet else Terminal()


def _submit_in_turn(
    command: str | Sequence[str],
    variables: Mapping[str, object] | None,
    feedback: Feedback,
    options: Mapping[str, Any],
    *,
    only_one: bool,
) -> Iterator[JobHandle]:
    settings = load_settings(**options)
    parsed = parse_text(command) if isinstance(command, str) else [parse_argv([str(word) for word in command])]
    statements = script.checked(parsed, {k: str(v) for k, v in (variables or {}).items()}, settings, feedback)
    jobs = [statement for statement in statements if isinstance(statement, Pai)]
    if not jobs or any(tensorboard_dir(job) for job in jobs):
        raise InputError("the command must run a TensorFlow job: pai -name tensorflow -Dscript=...")
    if only_one:
        script.check_detachable(statements)
    for pai, its_settings in script.jobs_in_turn(statements, settings, feedback):
        folder = launch.submit(prepare(build_job(pai, its_settings, feedback), pai.params, its_settings, feedback))
        yield JobHandle(folder.id, home=its_settings.home)
