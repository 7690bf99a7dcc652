"""The text of `pairun --help`."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping

from pairun.cli.run_options import OPTIONS
from pairun.cli.verbs import VERBS
from pairun.job.cluster import QUANTITIES
from pairun.job.parameters import IGNORED_PARAMETERS, PARAMETERS, TENSORBOARD_PARAMETERS

WIDTH = 110

USAGE = """\
pairun runs PAI TensorFlow commands, and their unchanged scripts, on this machine or a cluster.

usage:
  pairun -name tensorflow [-project P] -Dkey=value ... [OPTIONS]    run one job
  pairun -e TEXT | -f FILE [-k N] [OPTIONS]                         run statements, from the Nth; -f - is stdin
  pairun VERB ...                                                   see pairun VERB --help

example:
  pairun -name tensorflow -Dscript=train.py -Dcluster='{"ps":{"count":1},"worker":{"count":2}}'"""

FOOTER = """\
exit status: 0 succeeded, 1 the job failed, 2 bad input and nothing was started, 130 interrupted
settings: options, then PAIRUN_HOME, PAIRUN_OSS, PAIRUN_WAREHOUSE and the like, then ./pairun.toml,
  then ~/.config/pairun/pairun.toml
(inferred) marks what was deduced from scripts that ran on PAI, and (ours) a choice of pairun's."""


def help_text() -> str:
    parameters = {
        "-D" + key: each.meaning + (f" [{each.default}]" if each.default else "")
        for key, each in {**PARAMETERS, **TENSORBOARD_PARAMETERS}.items()
    }
    parameters["accepted and ignored"] = ", ".join(IGNORED_PARAMETERS)
    cluster = {key: f"{each.unit} [{each.default_in_words}]" for key, each in QUANTITIES.items()}
    sections = {"verbs": VERBS, "options": OPTIONS, "parameters [default]": parameters, "keys of a role": cluster}
    return "\n\n".join([USAGE, *(_section(title, rows) for title, rows in sections.items()), FOOTER])


def _section(title: str, rows: Mapping[str, str]) -> str:
    column = max(map(len, rows)) + 4
    lines = (
        textwrap.fill(text, WIDTH, initial_indent=f"  {name}".ljust(column), subsequent_indent=" " * column)
        for name, text in rows.items()
    )
    return "\n".join([f"{title}:", *lines])
