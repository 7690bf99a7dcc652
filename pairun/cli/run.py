"""Running a command: pairun -name ..., pairun -e TEXT and pairun -f FILE."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pairun.base.errors import InputError, indented
from pairun.base.textfiles import decode_argument
from pairun.cli.jobs import start_job
from pairun.cli.run_options import settings_of, variables_of
from pairun.display.terminal import Terminal
from pairun.history.status import Status
from pairun.job.model import Job
from pairun.language.statements import Pai, Query, Statement
from pairun.runner.prepare import Prepared
from pairun.runner.script import FrontEnd, Script

if TYPE_CHECKING:
    from pairun.runner.answers import Answer


def main(options: Namespace) -> int:
    settings = settings_of(options)
    return run_script(Script(_statements(options, settings.encoding), variables_of(options), settings), options)


def run_script(script: Script, options: Namespace) -> int:
    """Honours --check, --dry-run, --detach and --json, and gives the exit status."""
    printer = _Printer(Terminal(json_only=bool(options.json)))
    if options.check:
        from pairun.cli.check import report_check
        from pairun.runner.rehearsal import check

        return report_check(lambda feedback: check(script, feedback, bool(options.detach)), printer.feedback)
    if options.dry_run:
        from pairun.runner.rehearsal import dry_run

        dry_run(script, printer.feedback, printer.show_job, bool(options.detach))
        code = 0
    else:
        try:
            code = script.run(printer, detach=bool(options.detach))
        except InputError as error:
            if not script.has_begun:
                raise
            # Status 2 would say that nothing was started.
            done = "jobs" if any("tasks" in each for each in printer.documents) else "statements"
            printer.feedback.say(indented(f"error: {error}\nthe {done} before this statement have run"))
            code = 1
    if options.json:
        expected = sum(isinstance(each, Pai if options.dry_run else Pai | Query) for each in script.statements)
        documents = printer.documents
        printer.feedback.result(json.dumps(documents[0] if expected == len(documents) == 1 else documents, indent=2))
    return code


def _statements(options: Namespace, encoding: str | None) -> Sequence[Statement]:
    if len(options.texts + options.files) > 1:
        raise InputError("give one -e or -f; statements are separated by semicolons")
    if not options.texts and not options.files:
        from pairun.language.argv import parse_argv

        if options.first > 1:
            raise InputError("-k starts at a statement of -e or -f")
        return [parse_argv(options.words)]
    if options.words:
        raise InputError("-e and -f take the whole command; quote it, and fill its variables with --var")
    from pairun.language.text import parse_text, read_command_file

    if options.texts:
        return parse_text(decode_argument(options.texts[0], "-e", encoding, Terminal()), "-e", options.first)
    return parse_text(read_command_file(options.files[0], encoding, Terminal()), options.files[0], options.first)


class _Printer(FrontEnd):
    feedback: Terminal

    def __init__(self, terminal: Terminal) -> None:
        self.feedback = terminal
        self.takes_data = terminal.json_only
        self.documents: list[dict[str, Any]] = []

    def run_job(self, prepared: Prepared, detach: bool) -> Status:
        status = start_job(prepared, self.feedback, detach=detach)
        self.documents.append(dict(status))
        return status

    def show(self, answer: Answer) -> None:
        if self.feedback.json_only:
            self.documents.append(answer.to_json())
        else:
            self.feedback.result(answer.text)

    def show_job(self, job: Prepared | Job) -> None:
        from pairun.cli import dry_run

        self.documents.append(dry_run.describe(job) if isinstance(job, Prepared) else dry_run.describe_request(job))
        if not self.feedback.json_only:
            self.feedback.result(dry_run.in_words(self.documents[-1]))
