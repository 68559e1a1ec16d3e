"""The real panels that the benchmarks fit. They are not ours to ship; see docs/performance.md."""

from pathlib import Path
from typing import Any

import ltabayes as lta

_MARIJUANA = {"items": {"use": ["V1", "V2", "V3", "V4", "V5"]}, "frequency": "V6"}
_SRHS = {"id": "id", "wave": "t", "items": ["srhs"]}
_PREDICTORS = ["female", "nonwhite", "age10"]
_SCIENCE = {
    f"science_{later}": [f"AB39{first}", f"GA33{later}", f"KA47{later}"]
    for first, later in zip("MTUWX", "AHIKL", strict=True)
}
_MATH = {f"math_{x}": [f"AB39{x}", f"GA32{x}", f"KA46{x}"] for x in "AHIKL"}
_LSAY = {"items": {item: columns[:2] for item, columns in _SCIENCE.items()}, "missing": [9999]}

CASES: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "marijuana_3": ("marijuana.csv", _MARIJUANA, {"states": 3}),
    "lsay_4": ("lsay.csv", _LSAY, {"states": 4}),
    "srhs_3": ("srhs.csv", _SRHS, {"states": 3}),
    "srhs_5": ("srhs.csv", _SRHS, {"states": 5}),
    "srhs_2_covariates": (
        "srhs.csv",
        _SRHS | {"covariates": _PREDICTORS},
        {"states": 2, "initial_covariates": _PREDICTORS, "transition_covariates": _PREDICTORS},
    ),
    "lsay_three_waves_4": (
        "lsay_three_waves.sav",
        {"items": _MATH | _SCIENCE},
        {"states": 4, "transitions": "by_wave"},
    ),
}


def real_model(name: str, folder: Path) -> lta.LTA:
    """The named case, read from the folder of real panels."""
    file, reading, options = CASES[name]
    return lta.LTA(lta.read_panel(Path(folder, file), **reading), **options)
