"""This process's memory, on Linux. `getrusage` would count what its parent held at the start."""

import re
from pathlib import Path


def kibibytes(field: str) -> int:
    """Its "VmRSS" now, or its "VmHWM" at the peak."""
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])
