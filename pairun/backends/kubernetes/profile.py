"""What a site profile says about its cluster."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from pairun.base.errors import InputError, did_you_mean
from pairun.config.settings import MAX_SECONDS, Settings
from pairun.history.spec import Spec

MAX_HOURS = 24 * 366
_MOST = {"time_limit_hours": MAX_HOURS, "keep_seconds": MAX_SECONDS}
_OBJECT_NAME = r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?"


class KubernetesProfile(NamedTuple):
    """Empty text stands for the default."""

    image: str = "pairun:local"
    context: str = ""
    namespace: str = ""
    python: str = ""
    s3_endpoint: str = ""
    credentials_secret: str = ""
    gpu_resource: str = "nvidia.com/gpu"
    time_limit_hours: float = 0
    keep_seconds: float = 120
    env: Mapping[str, str] = {}
    pod: Mapping[str, Any] = {}
    container: Mapping[str, Any] = {}

    def applied_to(self, spec: Spec) -> Spec:
        """With the profile's values for what the command leaves open."""
        job = spec.job._replace(max_hours=spec.job.max_hours or self.time_limit_hours)
        return spec._replace(
            job=job, settings=spec.settings._replace(python=spec.settings.python or self.python or None)
        )

    @property
    def mounted_folders(self) -> list[str]:
        mounts = self.container.get("volumeMounts")
        return [str(each.get("mountPath")) for each in mounts if type(each) is dict] if type(mounts) is list else []


def profile_of(settings: Settings) -> KubernetesProfile:
    written = dict(settings.profiles.get(settings.profile or "", {}))
    if written.pop("backend", "kubernetes") != "kubernetes":
        return KubernetesProfile()  # --backend has overruled a profile whose keys are another scheduler's
    label = f"profiles.{settings.profile}"
    values = {key.replace("-", "_"): value for key, value in written.items()}
    for key in values:
        if key not in KubernetesProfile._fields:
            raise InputError(
                f'{label}: unknown key "{key[:60]}"{did_you_mean(key, KubernetesProfile._fields)}\n'
                f"a Kubernetes profile takes: {', '.join(KubernetesProfile._fields)}"
            )
    return KubernetesProfile(**{key: _checked(key, value, f"{label}.{key}") for key, value in values.items()})


def _checked(key: str, value: Any, label: str) -> Any:
    if key in _MOST:
        if type(value) not in (int, float) or not 0 <= value <= _MOST[key]:
            raise InputError(f"{label} must be a number from 0 to {_MOST[key]}, not {value!r:.60}")
    elif isinstance(KubernetesProfile._field_defaults[key], dict):
        if not isinstance(value, dict):
            raise InputError(f"{label} must be a table: [{label}]")
        if key == "env":
            return {name: _variable(name, each, label) for name, each in value.items()}
    elif not isinstance(value, str) or not value.isprintable() or (key == "image" and not value):
        raise InputError(f"{label} must be one line of text, not {value!r:.60}")
    elif key in ("namespace", "credentials_secret") and value and not re.fullmatch(_OBJECT_NAME, value):
        raise InputError(f'{label} must be lower-case letters, digits and "-", not {value!r:.60}')
    elif key == "s3_endpoint" and value and not re.fullmatch(r"https?://[^\s@]+", value):
        raise InputError(f"{label} must be http://HOST:PORT or https://HOST, with no password in it")
    return value


def _variable(name: str, value: Any, label: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise InputError(f"{label}: {name!r:.60} is not the name of a variable")
    if type(value) not in (str, int) or "\0" in str(value):
        raise InputError(f'{label}.{name} must be text, as in {name} = "1"')
    return str(value)
