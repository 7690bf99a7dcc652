"""Reads an archive's requirements.txt, less what the runtime itself supplies."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from pairun.base.errors import InputError
from pairun.base.textfiles import decode_text

FILE_NAME = "requirements.txt"
MAX_BYTES = 2**20

# Another version of one of these would replace or break the runtime's TensorFlow.
_TENSORFLOW = re.compile(r"tensorflow(-gpu|-cpu|-estimator)?|tensorboard|tf-nightly.*")
_SUPPLIED_BY_PAIRUN = ("common-io", "paiio", "pai")
_NAMED_AFTER_MODULE = (
    *("boto3", "future", "gensim", "h5py", "jieba", "joblib", "lightgbm", "matplotlib", "networkx", "nltk", "numpy"),
    *("oss2", "pandas", "psutil", "pyarrow", "redis", "requests", "scipy", "six", "tensorflow", "torch", "tqdm"),
    "xgboost",
)
_PROJECTS_BY_MODULE = {
    **{name: name for name in _NAMED_AFTER_MODULE},
    "absl": "absl-py",
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "builtins": "future",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "odps": "pyodps",
    "past": "future",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


class Requirements(NamedTuple):
    lines: tuple[str, ...]  # for pip
    left_out: tuple[str, ...]

    @property
    def wants_packages(self) -> bool:
        return any(not line.startswith("-") or re.match(r"-[re]|--(requirement|editable)", line) for line in self.lines)

    @property
    def uses_own_files(self) -> bool:
        """Whether what gets installed may depend on the archive's other files."""
        return any("file:" in line or ("://" not in line and not project_name(line)) for line in self.lines)

    def names_module(self, module: str) -> bool:
        return (known_project(module) or project_name(module)) in map(project_name, self.lines)


def read_requirements(folder: str, has_tensorflow: bool) -> Requirements:
    path = os.path.join(folder, FILE_NAME)
    if not os.path.isfile(path):
        return Requirements((), ())
    with open(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"the archive's {FILE_NAME} is larger than the limit of {MAX_BYTES:,} bytes")
    lines, left_out = [], []
    for line in _logical_lines(decode_text(data, f"the archive's {FILE_NAME}")):
        project = project_name(line) or ""
        if project in _SUPPLIED_BY_PAIRUN or (has_tensorflow and _TENSORFLOW.fullmatch(project)):
            left_out.append(line.partition(" --")[0])
        else:
            # PyPI's "sklearn" once led to scikit-learn, and now refuses to install.
            lines.append("scikit-learn" if project == "sklearn" else line)
    return Requirements(tuple(lines), tuple(left_out))


def project_name(requirement: str) -> str | None:
    """The normalised name in `Name[extra]>=1`; None for an option, a path or a URL."""
    match = re.match(r"([A-Za-z0-9][\w.-]*)\s*($|[\[(<>=!~;@])", requirement.strip())
    if not match or match[1].endswith((".whl", ".zip", ".tar.gz", ".tgz")):
        return None
    return re.sub(r"[-_.]+", "-", match[1]).lower()


def known_project(module: str) -> str | None:
    """The name on PyPI that supplies a top-level module."""
    return _PROJECTS_BY_MODULE.get(module)


def _logical_lines(text: str) -> list[str]:
    uncommented = re.sub(r"(?<!\S)#.*", "", text)
    return [" ".join(words) for line in uncommented.replace("\\\n", "").split("\n") if (words := line.split())]
