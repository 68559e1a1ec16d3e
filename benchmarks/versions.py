"""Running a job under this checkout, or under the release that it is measured against."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

RELEASE = "c9c2d4c"
HERE = Path(__file__).resolve().parent


@cache
def released_python() -> Path:
    """The interpreter of an environment with that commit, which is installed the first time."""
    folder = Path(tempfile.gettempdir(), f"ltabayes-{RELEASE}")
    if not (folder / "bin" / "ltabayes").exists():
        subprocess.run(
            ["uv", "venv", "--quiet", "--clear", "--python", sys.executable, folder], check=True
        )
        source = f"git+{HERE.parent.as_uri()}@{RELEASE}"
        subprocess.run(["uv", "pip", "install", "--quiet", "--python", folder, source], check=True)
    return folder / "bin" / "python"


def interpreter(python: Path | str) -> list[Path | str]:
    """Its command. With -E, no PYTHONPATH can hand this checkout to the release."""
    return [python] if python == sys.executable else [python, "-E"]


def fits(
    python: Path | str, names: Sequence[str], data: Path, limit: float, **options: Any
) -> Iterator[dict[str, Any]]:
    """What `job.run` finds for each named model, in one fresh process."""
    command = [*interpreter(python), HERE / "job.py", data, limit, json.dumps(options), *names]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        yield from map(json.loads, process.stdout or ())
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
