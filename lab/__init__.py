"""lab.yaml, open benches, the operator and the run journal."""

from .frequency_bench import FrequencyBench
from .lab import Lab, write_starter
from .operator import Request
from .radar_bench import RadarBench
from .run import Result, Run
from .runs import StoredRun
from .serving import serve_twins

__all__ = [
    "FrequencyBench",
    "Lab",
    "RadarBench",
    "Request",
    "Result",
    "Run",
    "StoredRun",
    "serve_twins",
    "write_starter",
]
