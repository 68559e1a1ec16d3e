"""The notebooks run, pass their own checks, and are stored fit to read."""

import json
import re
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
MACHINE_PATH = re.compile(r"(?<![\w<:/])/(home|Users|tmp|var|work)/|site-packages|\b[A-Z]:\\")

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def blemishes(cells):
    """The outputs that are an error, a warning, a widget or a path of somebody's machine."""
    found = []
    for output in (output for cell in cells for output in cell.get("outputs", [])):
        data = output.get("data", {})
        text = "".join(output.get("text", data.get("text/plain", "")))
        if (
            output["output_type"] == "error"
            or output.get("name") == "stderr"
            or set(data) - {"text/plain", "text/html", "image/png"}
            or MACHINE_PATH.search(text)
        ):
            found.append(text or output)
    return found


@each_notebook
def test_notebook_is_stored_with_the_clean_outputs_of_one_run(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    counts = [cell["execution_count"] for cell in cells if cell["cell_type"] == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert not blemishes(cells)
    assert path.stat().st_size < 600_000


@each_notebook
def test_notebook_links_lead_to_files(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    prose = "".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    links = re.findall(r"\]\(([^):#]+)[)#]", prose)
    assert [link for link in links if not (path.parent / link).exists()] == []


@pytest.mark.slow
@each_notebook
def test_notebook_runs_cleanly(path, tmp_path, monkeypatch, request):
    nbclient = pytest.importorskip("nbclient", reason="needs the dependency group 'notebooks'")
    nbformat = pytest.importorskip("nbformat")
    notebook = nbformat.read(path, as_version=4)
    if any("lta.datasets" in cell.source for cell in notebook.cells):
        data = request.getfixturevalue("shared") / "data"
        if not (data / "data_drug.rda").is_file():
            pytest.skip("needs a copy of data_drug.rda, as tests download nothing")
        monkeypatch.setenv("LTABAYES_DATA", str(data))
    monkeypatch.delenv("MPLBACKEND", raising=False)

    nbclient.execute(notebook, cwd=tmp_path, timeout=600)

    assert not blemishes(notebook.cells)
