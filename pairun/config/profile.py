"""Site profiles: what a site's TensorFlow page tells its users, as a `[profiles.NAME]` table of pairun.toml."""

import json
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from pairun.base.errors import InputError, did_you_mean
from pairun.base.secrets import mask_params
from pairun.config.settings import FILE_NAME, Settings, describe, user_file

MAX_TEXT_LENGTH = 10_000
MAX_ITEMS = 200
MAX_NUMBER = 100_000

SLURM, LSF = ("slurm",), ("lsf",)
BATCH = (*SLURM, *LSF)

_WORD = (r"[^\s-]\S*", "one word")
_PATH = (r"[/~].*", "a path that starts with / or ~")
_TIME = (r"(\d{1,4}-)?\d{1,6}(:[0-5]?\d){0,2}", 'a time such as "02:00:00"')
# The scheduler's own words for a key.
_SYNONYMS = {"partition": "queue", "project": "account", "walltime": "time", "module": "modules", "exports": "env"}


class Key(NamedTuple):
    """A key's line in the manual, and what its type does not say about its values."""

    meaning: str
    backends: tuple[str, ...] = ("local", *BATCH)
    choices: tuple[str, ...] = ()
    form: tuple[str, str] | None = None  # a pattern for each text, and the same in words


Texts = tuple[str, ...]


class Profile(NamedTuple):
    """A profile for Kubernetes has other keys, which that backend reads."""

    backend: Annotated[str, Key("where its jobs run", choices=describe("backend")[1].choices)] = "local"

    setup: Annotated[Texts, Key("shell commands, run first")] = ()
    modules: Annotated[Texts, Key("each is given to `module load`", form=_WORD)] = ()
    conda: Annotated[str | None, Key("the name or path of a conda environment")] = None
    venv: Annotated[str | None, Key("the path of a virtual environment", form=_PATH)] = None
    env: Annotated[Mapping[str, str], Key("variables for the tasks, taken as they are written")] = {}
    python: Annotated[str | None, Key("the interpreter, as a path or a name on that `PATH`")] = None
    login_shell: Annotated[str | None, Key("runs the lines above; LSF's `-L`", form=_PATH)] = None

    queue: Annotated[str | None, Key("the partition or queue; `partition` means the same", BATCH)] = None
    account: Annotated[str | None, Key("Slurm's account, LSF's project", BATCH, form=_WORD)] = None
    time: Annotated[str | None, Key("the time limit, as the scheduler reads it", BATCH, form=_TIME)] = None
    arguments: Annotated[Texts, Key("further words for `sbatch` or `bsub`", BATCH)] = ()
    tasks_per_host: Annotated[int | None, Key("how many tasks of one role share a host", BATCH)] = None
    interface: Annotated[str | None, Key("the network that tasks use, such as `ib0`", BATCH, form=_WORD)] = None

    qos: Annotated[str | None, Key("the quality of service", SLURM, form=_WORD)] = None
    gpu_type: Annotated[str | None, Key("such as `a100`", SLURM, form=(r"[\w.-]+", "one word"))] = None
    heterogeneous: Annotated[bool | None, Key("always, or never, ask for each role apart", SLURM)] = None
    cpu_queue: Annotated[str | None, Key("the partition for tasks with no GPU", SLURM, form=_WORD)] = None

    resources: Annotated[Texts, Key("each is given to `-R`", LSF)] = ()
    gpu_options: Annotated[str, Key("what follows `num=N:` in `-gpu`", LSF, form=_WORD)] = "j_exclusive=yes"
    memory_unit: Annotated[str | None, Key("write memory as a bare number of these", LSF, ("KB", "MB", "GB"))] = None
    memory_per: Annotated[str, Key("what `rusage[mem=]` is counted for", LSF, ("host", "slot"))] = "host"
    launcher: Annotated[str, Key("starts each host's agent", LSF, ("blaunch", "lsrun"))] = "blaunch"


def describe_key(name: str) -> tuple[Any, Key]:
    annotation = Profile.__annotations__[name]
    return annotation.__origin__, annotation.__metadata__[0]


def chosen_profile(settings: Settings) -> Profile:
    """The profile that the settings name, or an empty one. Its `backend` is the one that the job runs on.

    Where `--backend` overrides the profile's own, keys that mean nothing there are left out.
    """
    if settings.profile is None:
        return Profile(settings.backend or _default_backend(settings))
    if settings.profile not in settings.profiles:
        hint = did_you_mean(settings.profile, settings.profiles)
        known = f"the profiles are {', '.join(sorted(settings.profiles)[:20])}\n" if settings.profiles else ""
        advice = f"add [profiles.NAME] to ./{FILE_NAME} or {user_file()}"
        raise InputError(f"there is no profile {json.dumps(settings.profile[:60])}{hint}\n{known}{advice}")
    table, label = settings.profiles[settings.profile], f"profiles.{settings.profile}"
    own = _checked("backend", table["backend"], f"{label}.backend") if "backend" in table else None
    backend = settings.backend or own or _default_backend(settings)
    if "kubernetes" in (own, backend):
        return Profile(backend)
    values = _read(table, label)
    # Another backend's key is a mistake, unless the profile serves several and --backend chooses among them.
    meant = own or (None if settings.backend else backend)
    for name in values:
        if meant and meant not in (backends := describe_key(name)[1].backends):
            advice = f"it is for backend = {' or '.join(map(json.dumps, backends))}"
            raise InputError(f'{label}: "{name}" means nothing on the backend {meant}\n{advice}')
    applicable = {name: value for name, value in values.items() if backend in describe_key(name)[1].backends}
    return Profile(**{**applicable, "backend": backend})


def _default_backend(settings: Settings) -> str:
    if not settings.in_allocation:
        return "local"
    return "lsf" if "LSB_JOBID" in os.environ else "slurm"


def _read(table: Mapping[str, Any], label: str) -> dict[str, Any]:
    values = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        name = "queue" if name == "partition" else name
        if name not in Profile._fields:
            hint = f'; did you mean "{_SYNONYMS[name]}"?' if name in _SYNONYMS else ""
            hint = hint or did_you_mean(name, [*Profile._fields, "partition"])
            advice = "the keys are " + ", ".join(Profile._fields)
            raise InputError(f"{label}: unknown key {json.dumps(key[:60])}{hint}\n{advice}")
        if name in values:
            raise InputError(f'{label}: "{name}" is given twice, once as "{key}"')
        values[name] = _checked(name, value, f"{label}.{key}")
    _check_variables(values.get("env", {}), f"{label}.env")
    return values


def _checked(name: str, value: Any, label: str) -> Any:
    kind, key = describe_key(name)
    if kind in (bool, bool | None):
        if not isinstance(value, bool):
            raise InputError(f"{label} must be true or false, not {value!r:.60}")
        return value
    if kind in (int, int | None):
        if type(value) is not int or not 1 <= value <= MAX_NUMBER:
            raise InputError(f"{label} must be a whole number from 1 to {MAX_NUMBER}, not {value!r:.60}")
        return value
    if isinstance(value, list | Mapping) and len(value) > MAX_ITEMS:
        raise InputError(f"{label} has more than {MAX_ITEMS} items")
    if kind == Texts:
        return tuple(_text(each, key, label) for each in (value if isinstance(value, list) else [value]))
    if kind == Mapping[str, str]:
        if not isinstance(value, Mapping):
            raise InputError(f'{label} must be a table, such as {{NAME = "value"}}')
        return {item: "" if each == "" else _text(each, key, f"{label}.{item}") for item, each in value.items()}
    text = _text(value, key, label)
    if not text.isprintable():
        raise InputError(f"{label} must be one line of text, not {text!r:.60}")
    return text


def _text(value: Any, key: Key, label: str) -> str:
    text = str(value) if type(value) is int else value
    if not isinstance(text, str) or not text.strip() or "\0" in text:
        raise InputError(f"{label} must be text, not {value!r:.60}")
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"{label} is longer than {MAX_TEXT_LENGTH} characters")
    if key.choices and text not in key.choices:
        hint = did_you_mean(text, key.choices)
        raise InputError(f"{label} must be one of {', '.join(key.choices)}, not {text!r:.60}{hint}")
    if key.form and not re.fullmatch(key.form[0], text, re.ASCII):
        raise InputError(f"{label} must be {key.form[1]}, not {text!r:.60}")
    return os.path.expanduser(text) if key.form is _PATH else text


def _check_variables(variables: Mapping[str, str], label: str) -> None:
    masked = mask_params(variables)
    for name, value in variables.items():
        if not (name.isascii() and name.isidentifier()):
            raise InputError(f"{label}: {name!r:.60} is not the name of a variable")
        if name == "CUDA_VISIBLE_DEVICES":
            raise InputError(
                f'{label} may not set {name}, which names the GPUs that were granted\nuse "gpu" in -Dcluster'
            )
        if masked[name] != value:
            raise InputError(
                f"{label}.{name} looks like a credential, which job folders would keep\n"
                "export it in the shell that runs pairun"
            )
