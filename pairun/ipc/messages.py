"""What agents and their supervisor say to each other."""

from typing import NamedTuple


class Activity(NamedTuple):
    """What an agent saw of an attempt. Each duration is in seconds, up to now."""

    no_progress_for: float = 0
    idle_for: float = 0  # CPU and GPU both
    gpu_idle_for: float = 0
    stack_still_for: float = 0
    waiting: int = 0  # a value of the guest's WAITING slot
    waiting_for: float = 0
    in_tensorflow: bool = False
