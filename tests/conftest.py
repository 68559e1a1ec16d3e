import os
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("Agg")


@pytest.fixture(scope="session")
def shared():
    """The folder of real panels and reference results, which are not ours to ship."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        if os.environ.get("LTABAYES_REQUIRE_SHARED"):
            pytest.fail(f"the real panels are required, but {folder / 'data'} is absent")
        pytest.skip("needs the real panels in ../shared/data")
    return folder
