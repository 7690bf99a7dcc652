"""Sets what the scan found against an interpreter: what cannot run there, and where it could."""

from __future__ import annotations

import sys
from collections.abc import Collection
from typing import NamedTuple

from pairun.code.scan.summary import POSSIBLE, UNREACHED, Finding, Scan
from pairun.runtimes.interpreter import Interpreter
from pairun.runtimes.requirements import project_for

_PYTHON2_MODULES = frozenset(
    [
        "BaseHTTPServer",
        "ConfigParser",
        "Cookie",
        "HTMLParser",
        "Queue",
        "SimpleHTTPServer",
        "SocketServer",
        "StringIO",
        "Tkinter",
        "__builtin__",
        "cPickle",
        "cStringIO",
        "commands",
        "cookielib",
        "copy_reg",
        "exceptions",
        "httplib",
        "md5",
        "sets",
        "thread",
        "urllib2",
        "urlparse",
        "xmlrpclib",
    ]
)


class Problem(NamedTuple):
    cause: str
    hint: str
    likelihood: int

    def __str__(self) -> str:
        aside = " (no import reaches this file)" if self.likelihood == UNREACHED else ""
        return f"{self.cause}{aside}; {self.hint}"


def language_problems(scan: Scan, interpreter: Interpreter, installed: Collection[str]) -> list[Problem]:
    """Those that no package could mend. `installed` are the names of the runtimes that the user has."""
    is_python2 = interpreter.version[0] == 2
    is_python2_code = any(finding.kind.startswith("python2") for finding in scan.findings)
    here = interpreter.describe()
    problems = []
    for finding in scan.findings:
        kind, name = finding.kind, finding.name
        if kind in ("python2_syntax", "python2_name") and not is_python2:
            form = "syntax" if kind == "python2_syntax" else "built-in"
            cause, hint = f"Python 2 {form} ({name}) cannot run with {here}", _use("tensorflow1120", installed)
        elif kind == "import" and name in _PYTHON2_MODULES and not is_python2 and interpreter.lacks([name]):
            cause, hint = f"the module {name} is Python 2's, and is not in {here}", _use("tensorflow1120", installed)
        elif kind == "python3_syntax" and interpreter.version[:2] < (3, finding.python):
            cause = f"{name} needs Python 3.{finding.python} or later, and cannot run with {here}"
            needs_old = scan.tf_api == "v1" and finding.python <= 7
            hint = (
                _use("tensorflow1150", installed) if needs_old else "use -name tensorflow220, pairun's own TensorFlow"
            )
        elif kind == "removed" and "tensorflow" in interpreter.modules and not interpreter.has_tensorflow_1:
            cause = f"{name} exists only in TensorFlow 1, not in {here}"
            hint = _use("tensorflow1120" if is_python2_code or not _is_python3(scan) else "tensorflow1150", installed)
        elif kind == "private" and not _is_pai_fork(interpreter):
            cause = f"{name} exists only in PAI's own fork of TensorFlow"
            hint = "no public runtime has it, so replace it, or give --python an interpreter with that fork"
        elif kind == "syntax_error" and interpreter.version[:2] == sys.version_info[:2]:
            cause, hint = f"syntax error: {name}", "Python will not load this file"
        else:
            continue
        problems.append(_problem(finding, cause, hint))
    return problems


def missing_imports(scan: Scan, interpreter: Interpreter, supplied: Collection[str], is_final: bool) -> list[Problem]:
    """`supplied` are modules that requirements.txt brings. Unless `is_final`, it may bring more."""
    imports = [
        finding
        for finding in scan.findings
        if finding.kind == "import"
        and finding.name not in supplied
        and (finding.name not in _PYTHON2_MODULES or interpreter.version[0] == 2)
    ]
    missing = interpreter.lacks(finding.name for finding in imports)
    problems = []
    for finding in imports:
        if finding.name in missing:
            cause = f'the module "{finding.name}" is not in the job\'s code, nor in {interpreter.describe()}'
            hint = (
                f"list {project_for(finding.name)} in the archive's requirements.txt or install it for "
                f"{interpreter.python}; if it is yours, pack it into an archive with the script"
            )
            likelihood = finding.likelihood if is_final else min(finding.likelihood, POSSIBLE)
            problems.append(_problem(finding._replace(likelihood=likelihood), cause, hint))
    return problems


def _problem(finding: Finding, cause: str, hint: str) -> Problem:
    return Problem(f"{finding.place}: {cause}", hint, finding.likelihood)


def _use(runtime: str, installed: Collection[str]) -> str:
    if runtime in installed:
        return f"the runtime {runtime} runs it: use -name {runtime}, without --python"
    return f"the runtime {runtime} runs it: `pairun runtime install {runtime}`, then use -name {runtime}"


def _is_python3(scan: Scan) -> bool:
    return any(finding.kind == "python3_syntax" and finding.likelihood >= POSSIBLE for finding in scan.findings)


def _is_pai_fork(interpreter: Interpreter) -> bool:
    return any(mark in (interpreter.tensorflow or "") for mark in ("pai", "deeprec"))
