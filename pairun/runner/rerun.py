"""Prepares a past job to run once more."""

from __future__ import annotations

from collections.abc import Mapping

from pairun.base.errors import InputError
from pairun.base.feedback import Feedback
from pairun.code.staging import stored_code
from pairun.config.settings import Settings
from pairun.history.spec import Spec
from pairun.job.build import build_job
from pairun.language.statements import Pai
from pairun.language.variables import fill
from pairun.runner.prepare import Prepared, prepare

# The options that say how a job runs. Where the data lies, and how long to wait, follow today's settings.
CARRIED_SETTINGS = ("python", "tf_api", "tf_config", "max_restarts", "strict", "backend", "profile", "project")


def prepare_again(
    earlier: Spec, changes: Pai, variables: Mapping[str, str], settings: Settings, feedback: Feedback, dry_run: bool
) -> Prepared:
    old = earlier.job
    if earlier.program.in_place:
        return _prepare_in_place(earlier, changes, settings, feedback, dry_run)
    filled = fill(changes, variables)
    assert isinstance(filled, Pai)
    # Relative paths were resolved from another folder.
    resolved = {"script": old.script, "checkpointDir": old.checkpoint_dir, "hyperParameters": old.hyper_parameters}
    kept = {**resolved, "ossHost": old.oss_host, "jobName": None if filled.job_name else old.name}
    params = {**earlier.params, **{key: value for key, value in kept.items() if value}, **filled.params}
    job = build_job(filled._replace(project=filled.project or old.project, params=params), settings, feedback)
    code = None if "script" in filled.params else stored_code(earlier.program.digest, job.entry_file, settings)
    hyperparameters = None if "hyperParameters" in filled.params else earlier.hyperparameters
    return prepare(job, params, settings, feedback, dry_run=dry_run, code=code, hyperparameters=hyperparameters)


def _prepare_in_place(earlier: Spec, changes: Pai, settings: Settings, feedback: Feedback, dry_run: bool) -> Prepared:
    if changes.params:
        raise InputError(f"job {earlier.id} came from `pairun train`, so it has no -D parameters to change")
    prepared = prepare(earlier.job, {}, settings, feedback, dry_run=dry_run, in_place=True)
    if prepared.spec.program.digest != earlier.program.digest:
        raise InputError(f"{earlier.job.script} has changed since job {earlier.id}\nrun it with: pairun train FILE")
    return prepared._replace(spec=prepared.spec._replace(directory=earlier.directory))
