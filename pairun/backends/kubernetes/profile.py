"""What a site profile says about its cluster."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, NamedTuple

from pairun.config.schema import Key, check_variable_names, read_table
from pairun.config.settings import Settings
from pairun.history.spec import Spec

IMAGE, GPU_IMAGE = "pairun:local", "pairun:local-gpu"
MAX_HOURS = 24 * 366
_NAME = (r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", 'lower-case letters, digits and "-"')
_URL = (r"https?://[^\s@]+", "http://HOST:PORT or https://HOST, with no password in it")
_optional = partial(Key, may_be_empty=True)


class KubernetesProfile(NamedTuple):
    """Empty text stands for the default."""

    image: Annotated[str, Key("must have this version of pairun, with its `python` on `PATH`")] = IMAGE
    gpu_image: Annotated[
        str, _optional("for pods with GPUs; by default `image` if that is set, or else `pairun:local-gpu`")
    ] = ""
    python: Annotated[str, _optional("the interpreter in the image that runs scripts; `--python` overrides it")] = ""
    context: Annotated[str, _optional("the cluster, if not the kubeconfig's current one")] = ""
    namespace: Annotated[str, _optional("where jobs go, if not where the kubeconfig says", form=_NAME)] = ""
    s3_endpoint: Annotated[str, _optional("the S3 server as pods reach it, if not as this machine does", form=_URL)] = (
        ""
    )
    credentials_secret: Annotated[
        str, _optional("a Secret of `AWS_` variables for the pods; this machine's keys are then not sent", form=_NAME)
    ] = ""
    gpu_resource: Annotated[str, _optional('with `""`, no pod asks for a GPU')] = "nvidia.com/gpu"
    time_limit_hours: Annotated[float, Key("for commands with no `-DmaxTrainingTimeInHour`", most=MAX_HOURS)] = 0
    keep_seconds: Annotated[float, Key("how long an ended job's objects stay if pairun does not remove them")] = 120
    env: Annotated[Mapping[str, str], _optional("variables for the pods; those of your shell are not passed on")] = {}
    pod: Annotated[Mapping[str, Any], Key("any fields of each pod's spec: tables merge, and lists are extended")] = {}
    container: Annotated[Mapping[str, Any], Key("the same for its container, but `command` is replaced")] = {}

    def applied_to(self, spec: Spec) -> Spec:
        """With the profile's values for what the command leaves open."""
        job = spec.job._replace(max_hours=spec.job.max_hours or self.time_limit_hours)
        return spec._replace(
            job=job, settings=spec.settings._replace(python=spec.settings.python or self.python or None)
        )

    def image_for(self, has_gpus: bool) -> str:
        return (self.gpu_image or (GPU_IMAGE if self.image == IMAGE else self.image)) if has_gpus else self.image

    @property
    def mounted_folders(self) -> list[str]:
        mounts = self.container.get("volumeMounts")
        return [str(each.get("mountPath")) for each in mounts if type(each) is dict] if type(mounts) is list else []


def profile_of(settings: Settings) -> KubernetesProfile:
    written = dict(settings.profiles.get(settings.profile or "", {}))
    if written.pop("backend", "kubernetes") != "kubernetes":
        return KubernetesProfile()  # --backend has overruled a profile whose keys are another scheduler's
    label = f"profiles.{settings.profile}"
    profile = KubernetesProfile(**read_table(KubernetesProfile, written, label))
    check_variable_names(profile.env, f"{label}.env")
    return profile
