"""The allow-list of functions. Each module adds its own."""

from pairun.sql.functions import aggregates, collections, numbers, strings, times
from pairun.sql.functions.registry import FUNCTIONS

__all__ = ["FUNCTIONS", "aggregates", "collections", "numbers", "strings", "times"]
