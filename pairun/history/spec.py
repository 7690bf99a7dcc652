"""Everything that was resolved before a job started, which is all that running it needs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from pairun.base.secrets import mask_arguments, mask_params, secret_values
from pairun.config.settings import Settings
from pairun.job.model import Job


class Program(NamedTuple):
    """The staged code, and the interpreter that runs it."""

    digest: str
    folder: str
    entry: str
    python: str
    tf_api: str = "v2"
    layers: Sequence[str] = ()  # folders for PYTHONPATH
    environment: Mapping[str, str] = {}
    can_fork: bool = False
    preload: Mapping[str, bool] = {}
    named_flags: Sequence[str] = ()
    in_place: bool = False  # the script runs where it lies, from the spec's directory, and not from a copy


class Spec(NamedTuple):
    id: str
    created: float
    directory: str  # where the command was given, which its relative paths start from
    params: Mapping[str, str]  # the command's -D values, with variables filled
    job: Job
    settings: Settings
    program: Program
    backend: str
    hosts: Sequence[Sequence[str]]  # the names of each host's tasks
    hyperparameters: Sequence[str] = ()
    volumes: Sequence[str] = ()  # local folders

    def secrets(self) -> list[str]:
        words = [f"--{key}={value}" for key, value in self.params.items()]
        return secret_values([*self.job.user_arguments, *self.hyperparameters, *words])

    def masked(self) -> Self:
        return self._replace(
            params=mask_params(self.params),
            job=self.job._replace(user_arguments=tuple(mask_arguments(self.job.user_arguments))),
            hyperparameters=mask_arguments(self.hyperparameters),
        )

    def to_json(self) -> dict[str, Any]:
        nested = {"job": self.job.to_json(), "settings": self.settings._asdict(), "program": self.program._asdict()}
        return {**self._asdict(), **nested}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        fields = {key: stored[key] for key in cls._fields if key in stored}
        fields["job"] = Job.from_json(stored["job"])
        fields["settings"] = Settings(**{k: v for k, v in stored["settings"].items() if k in Settings._fields})
        fields["program"] = Program(**stored["program"])
        return cls(**fields)
