"""The manual's examples run, and its API page is complete."""

import re
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import ltabayes as lta

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if EXAMPLE.search(page.read_text(encoding="utf-8"))
]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_from_top_to_bottom_and_converge(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(lambda: plt.close("all"))
    warnings.simplefilter("error", lta.ConvergenceWarning)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        # Blank lines in front make a traceback name the page's own line.
        code = "\n" * text.count("\n", 0, example.start(1)) + example[1]
        exec(compile(code, page, "exec"), namespace)


def test_api_page_lists_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"^::: ltabayes\.(\S+)$", text, re.MULTILINE))
    public = {*lta.__all__, *(f"datasets.{name}" for name in lta.datasets.__all__)}
    assert public - listed == {"datasets"}
