"""The command that started a job, rebuilt from its masked spec."""

from __future__ import annotations

import shlex

from pairun.history.spec import Spec
from pairun.language.formatting import format_command
from pairun.language.statements import Pai


def command_of(spec: Spec) -> str:
    job = spec.job
    if spec.origin:
        return str(spec.origin.to_status()["command"])
    if job.pai_flags:
        return format_command(Pai(job.algorithm, job.project, spec.params))
    workers = job.cluster["worker"]
    counts = ["-p", str(job.cluster["ps"].count if "ps" in job.cluster else 0)]
    if not workers.gpu:
        counts += ["-c", str(workers.count)]
    arguments = ["--", *job.user_arguments] if job.user_arguments else []
    return shlex.join(["pairun", "train", *counts, job.script, *arguments])
