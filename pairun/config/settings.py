"""Settings: options, then the environment, then ./pairun.toml, then the user's config folder."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from pairun.base.errors import InputError, did_you_mean

FILE_NAME = "pairun.toml"
MAX_SECONDS = 7 * 24 * 3600
MAX_RESTARTS = 1000
_BOOLEANS = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}


class About(NamedTuple):
    """A setting's line in the manual, and what its type does not say about its values."""

    meaning: str
    choices: tuple[str, ...] = ()
    path: str | None = None  # "folder", "url" (a folder or a URL) or "program"
    most: int = MAX_SECONDS
    default: str | None = None  # in words
    # ./pairun.toml comes with any cloned folder, so it chooses nothing that reaches beyond that folder's own jobs.
    private: bool = False


class Settings(NamedTuple):
    """Every field is plain JSON, so that a job's folder and its agents can hold a copy. None is a credential."""

    home: Annotated[
        str, About("job folders, caches and runtimes", path="folder", default="`~/.local/share/pairun`", private=True)
    ]
    oss: Annotated[
        str, About("a folder of buckets, or `s3://` for an S3 server's buckets", path="url", default="`oss` in `home`")
    ]
    warehouse: Annotated[
        str, About("the tables: a folder or any fsspec URL", path="url", default="`warehouse` in `home`")
    ]
    project: Annotated[str, About("the project of tables and resources that name none")] = "default"
    python: Annotated[str | None, About("the interpreter that runs scripts", path="program")] = None
    tf_api: Annotated[str, About("which TensorFlow API scripts get", ("auto", "v1", "v2"))] = "auto"
    tf_config: Annotated[str, About("how TF_CONFIG names the workers", ("chief", "evaluator", "plain"))] = "chief"
    max_restarts: Annotated[int, About("how often one task may be restarted", most=MAX_RESTARTS)] = 3
    strict: Annotated[bool, About("refuse a job that asks for more than the machine has")] = False
    backend: Annotated[str | None, About("where jobs run", ("local", "slurm", "lsf", "kubernetes"))] = None
    profile: Annotated[str | None, About("which of `profiles` to use")] = None
    in_allocation: Annotated[bool, About("use the Slurm or LSF allocation that pairun runs in; submit no job")] = False
    fork: Annotated[bool, About("fork tasks from a process that has imported TensorFlow, where that is safe")] = True
    cgroups: Annotated[bool, About("enforce `memory` with a cgroup where one can be made; else it is polled")] = True
    allow_row_gap: Annotated[bool, About("let a task resume from a checkpoint past rows that were dropped")] = False
    pai_version_tag: Annotated[bool, About("add `PAI` to `tf.__version__`, for scripts that look for it")] = False
    start_timeout_seconds: Annotated[float, About("how long to wait for every host to report")] = 600
    wait_grace_seconds: Annotated[float, About("how long a task may wait for a peer that has finished")] = 30
    stop_grace_seconds: Annotated[float, About("the time between SIGTERM and SIGKILL")] = 5
    host_timeout_seconds: Annotated[float, About("how long a host may be silent before it counts as lost")] = 60
    storage_outage_seconds: Annotated[float, About("how long to retry storage that does not answer")] = 120
    runtimes: Annotated[Mapping[str, str], About("a `-name` -> the interpreter that runs it", path="program")] = {}
    oss_hosts: Annotated[Mapping[str, str], About("an OSS host -> the S3 endpoint that serves it", private=True)] = {}
    profiles: Annotated[Mapping[str, Mapping[str, Any]], About("a name -> a site's scheduler and environment")] = {}


def describe(name: str) -> tuple[Any, About]:
    """A setting's type, and the rest."""
    annotation = Settings.__annotations__[name]
    return annotation.__origin__, annotation.__metadata__[0]


def is_table(name: str) -> bool:
    return isinstance(Settings._field_defaults.get(name), dict)


def variable_name(name: str) -> str:
    return "PAIRUN_" + name.upper()


def load_settings(**options: Any) -> Settings:
    """`options` are fields given on the command line or in a call; None means not given."""
    chosen: dict[str, Any] = {}
    for layer in (*_files(), _environment(), _options(options)):
        for name, value in layer.items():
            chosen[name] = {**chosen.get(name, {}), **value} if is_table(name) else value
    home = chosen.setdefault("home", os.path.join(_user_folder("XDG_DATA_HOME", "~/.local/share"), "pairun"))
    return Settings(**{"oss": os.path.join(home, "oss"), "warehouse": os.path.join(home, "warehouse"), **chosen})


def user_file() -> str:
    default = os.path.join(_user_folder("XDG_CONFIG_HOME", "~/.config"), "pairun", FILE_NAME)
    return os.environ.get("PAIRUN_CONFIG") or default


def checked(name: str, value: Any, label: str, folder: str = "") -> Any:
    """The value, with paths made absolute from `folder`. `label` says where it was set."""
    kind, about = describe(name)
    if is_table(name):
        if not isinstance(value, Mapping):
            raise InputError(f"{label} must be a table: [{name}]")
        if kind == Mapping[str, str]:
            return {key: _checked_text(each, about, f'{label}."{key}"', folder) for key, each in value.items()}
        if not all(isinstance(each, Mapping) for each in value.values()):
            raise InputError(f"{label} must hold only tables: [{name}.NAME]")
        return dict(value)
    value = _from_text(kind, value)
    if kind is bool:
        if not isinstance(value, bool):
            raise InputError(f"{label} must be true or false, not {value!r:.60}")
        return value
    if kind in (int, float):
        if type(value) not in (int, kind) or not 0 <= value <= about.most:
            number = "whole number" if kind is int else "number"
            raise InputError(f"{label} must be a {number} from 0 to {about.most}, not {value!r:.60}")
        return value
    return _checked_text(value, about, label, folder)


def _checked_text(value: Any, about: About, label: str, folder: str) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text or "\0" in text:
        raise InputError(f"{label} must be text, not {value!r:.60}")
    if about.choices and text not in about.choices:
        hint = did_you_mean(text, about.choices)
        raise InputError(f"{label} must be one of {', '.join(about.choices)}, not {text!r:.60}{hint}")
    if about.path is None or (about.path == "program" and "/" not in text):
        return text
    path = text.removeprefix("file://")
    if "://" not in path:
        return os.path.abspath(os.path.join(folder, os.path.expanduser(path)))
    if about.path != "url":
        raise InputError(f"{label} must be a local path, not a URL")
    if ":" in path.partition("://")[2].partition("/")[0].rpartition("@")[0]:
        raise InputError(f"{label} holds a password, which job folders would keep; give it to fsspec's own settings")
    return text


def _user_folder(variable: str, default: str) -> str:
    folder = os.environ.get(variable, "")
    return folder if os.path.isabs(folder) else os.path.expanduser(default)


def _files() -> list[dict[str, Any]]:
    own = user_file()
    paths = [own] if os.path.exists(own) or os.environ.get("PAIRUN_CONFIG") else []
    if os.path.exists(FILE_NAME) and os.path.realpath(FILE_NAME) != os.path.realpath(own):
        paths.append(os.path.abspath(FILE_NAME))
    if not paths:
        return []
    from pairun.config.settings_file import read_settings_file

    return [read_settings_file(path, trusted=path is own) for path in paths]


def _environment() -> dict[str, Any]:
    texts = {name: os.environ.get(variable_name(name)) for name in Settings._fields if not is_table(name)}
    return {name: checked(name, text, variable_name(name)) for name, text in texts.items() if text}


def _options(options: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() - set(Settings._fields):
        raise InputError(f'unknown setting "{name}"{did_you_mean(name, Settings._fields)}')
    return {name: checked(name, each, "--" + name.replace("_", "-")) for name, each in given.items()}


def _from_text(kind: Any, value: Any) -> Any:
    """What cannot be converted is left for `checked` to refuse."""
    if not isinstance(value, str) or kind not in (bool, int, float):
        return value
    if kind is bool:
        return _BOOLEANS.get(value.strip().lower(), value)
    try:
        return kind(value)
    except ValueError:
        return value
