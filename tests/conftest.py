import json
import os
import signal
from pathlib import Path

import matplotlib
import pytest

import ltabayes as lta

matplotlib.use("Agg")


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_works():
    """A shell starts background jobs with Ctrl-C ignored, and several tests press it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder of real panels and reference results, which are not ours to ship."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        if os.environ.get("LTABAYES_REQUIRE_SHARED"):
            pytest.fail(f"the real panels are required, but {folder / 'data'} is absent")
        pytest.skip("needs the real panels in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def reference(shared):
    """A function from the name of a published fit to its model and its figures."""
    cases = json.loads((shared / "reference" / "maximum_likelihood.json").read_text())

    def build(name):
        case = cases[name]
        panel = lta.read_panel(shared / "data" / case["file"], **case["read"])
        return lta.LTA(panel, **case["model"]), case

    return build
