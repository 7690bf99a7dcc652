"""Running a command: pairun -name ..., pairun -e TEXT and pairun -f FILE."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from pairun.base.errors import InputError, indented
from pairun.cli.jobs import start_job
from pairun.cli.run_options import RunOptions, split_options
from pairun.config.settings import Settings
from pairun.display.terminal import Terminal
from pairun.history.status import exit_status
from pairun.job.build import build_job, tensorboard_dir
from pairun.language.statements import Pai, Statement
from pairun.runner import script
from pairun.runner.prepare import prepare


def main(argv: list[str]) -> int:
    options = split_options(argv)
    if options.wants_help:
        from pairun.cli.help import help_text

        print(help_text())
        return 0
    settings = options.settings()
    terminal = Terminal(json_only="--json" in options.switches)
    statements = script.checked(_statements(options), options.variables, settings, terminal)
    dry_run, detach = "--dry-run" in options.switches, "--detach" in options.switches
    if detach:
        script.check_detachable(statements)

    documents: list[dict[str, Any]] = []
    code = 0
    try:
        for pai, its_settings in script.jobs_in_turn(statements, settings, terminal, dry_run=dry_run):
            if (summary_dir := tensorboard_dir(pai)) is not None:
                code = _tensorboard(summary_dir, its_settings, terminal, options)
            elif dry_run:
                documents.append(_rehearse(statements, pai, its_settings, terminal))
            else:
                prepared = prepare(build_job(pai, its_settings, terminal), pai.params, its_settings, terminal)
                documents.append(start_job(prepared, terminal, detach=detach))
                code = exit_status(documents[-1])
            if code:
                break
    except InputError as error:
        if dry_run or not documents:
            raise
        # Status 2 would say that nothing was started.
        terminal.say(indented(f"error: {error}\nthe jobs before this statement have run"))
        code = 1
    if terminal.json_only:
        one_job = sum(isinstance(statement, Pai) for statement in statements) == 1 and documents
        terminal.result(json.dumps(documents[0] if one_job else documents, indent=2))
    return code


def _statements(options: RunOptions) -> Sequence[Statement]:
    text, file = options.values.get("-e"), options.values.get("-f")
    if text is None and file is None:
        from pairun.language.argv import parse_argv

        return [parse_argv(options.words)]
    if options.words:
        raise InputError("-e and -f take the whole command; quote it, and fill its variables with --var")
    from pairun.language.text import parse_text, read_command_file

    return parse_text(text) if text is not None else parse_text(read_command_file(file or ""), file or "")


def _rehearse(statements: Sequence[Statement], pai: Pai, settings: Settings, terminal: Terminal) -> dict[str, Any]:
    from pairun.cli import dry_run

    job = build_job(pai, settings, terminal)
    try:
        document = dry_run.describe(prepare(job, pai.params, settings, terminal, dry_run=True))
    except InputError as error:
        if not script.depends_on_earlier(statements, pai):
            raise
        terminal.notice(f"not checked further, since an earlier statement may supply this: {error}")
        document = dry_run.describe_request(job)
    if not terminal.json_only:
        terminal.result(dry_run.in_words(document))
    return document


def _tensorboard(summary_dir: str, settings: Settings, terminal: Terminal, options: RunOptions) -> int:
    if "--dry-run" in options.switches:
        terminal.notice(f"would serve TensorBoard for {summary_dir}")
        return 0
    if "--detach" in options.switches:
        raise InputError("TensorBoard serves until it is interrupted, so it takes no --detach")
    from pairun.runner.tensorboard import serve

    return serve(summary_dir, settings, terminal)
