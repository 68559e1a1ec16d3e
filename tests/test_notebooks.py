"""The notebooks run, pass their own checks, and are stored fit to read."""

import json
import os
import re
import runpy
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
SOLUTION = re.compile(
    r"<details>\n<summary>Solution</summary>\n\n.*?```python\n(.*?)```.*\n\n</details>", re.DOTALL
)
MACHINE_PATH = re.compile(r"(?<![\w<:/])/(home|Users|tmp|var|work)/|site-packages|\b[A-Z]:\\")

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def cells_of(path):
    return json.loads(path.read_text(encoding="utf-8"))["cells"]


def printed(cell):
    return "".join("".join(output.get("text", "")) for output in cell["outputs"])


def solved(cells):
    """Each exercise's code with its solution filled in, by the position of its cell."""
    sources, found = ["".join(cell["source"]) for cell in cells], {}
    for place, cell in enumerate(cells):
        if cell["cell_type"] == "code" and (check := re.search(r"(?ms)^check\(.*", sources[place])):
            solution = SOLUTION.fullmatch(sources[place + 1].strip())
            assert solution, f"No folded solution follows {check[0]}"
            found[place] = solution[1] + check[0]
    return found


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
    cells = cells_of(path)
    counts = [cell["execution_count"] for cell in cells if cell["cell_type"] == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert not blemishes(cells)
    assert path.stat().st_size < 1_500_000


@each_notebook
def test_notebook_opens_with_its_aims_and_ends_with_unanswered_exercises(path):
    cells = cells_of(path)
    assert "**You will learn**" in "".join(cells[0]["source"])
    prose = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    assert re.findall(r"(?m)^## (.*)", prose)[-1] == "Exercises"
    exercises = solved(cells)
    assert len(exercises) >= 2
    assert {printed(cells[place]) for place in exercises} == {"Not answered yet.\n"}


@pytest.mark.parametrize(
    ("answer", "expected", "verdict"),
    [
        (..., 1.0, "Not answered yet."),
        (None, lambda answer: answer > 0, "Not answered yet."),
        ([0.1 + 0.2, 1], [0.3, 1], "Correct."),
        (0.31, 0.3, "Not quite. Think."),
        (float("nan"), 0.3, "Not quite. Think."),
        (0.5, [0.5, 0.5], "Not quite. The shape should be (2,), not ()."),
        ("agree", "agree", "Correct."),
        ("agree", 0.3, "Not quite. Think."),
        (-1, lambda answer: answer > 0, "Not quite. Think."),
    ],
)
def test_check_tells_right_from_wrong_from_unanswered(answer, expected, verdict, capsys):
    runpy.run_path(str(FOLDER / "exercises.py"))["check"](answer, expected, hint="Think.")
    assert capsys.readouterr().out == verdict + "\n"


@pytest.mark.slow
@each_notebook
def test_notebook_runs_cleanly_and_its_solutions_are_correct(path, tmp_path, monkeypatch, request):
    nbclient = pytest.importorskip("nbclient", reason="needs the dependency group 'notebooks'")
    nbformat = pytest.importorskip("nbformat")
    notebook = nbformat.read(path, as_version=4)
    if any("lta.datasets" in cell.source for cell in notebook.cells):
        data = request.getfixturevalue("shared") / "data"
        if not (data / "data_drug.rda").is_file():
            pytest.skip("needs a copy of data_drug.rda, as tests download nothing")
        monkeypatch.setenv("LTABAYES_DATA", str(data))
    monkeypatch.setenv("LTABAYES_NO_PROGRESS", "1")  # whether a bar shows depends on the clock
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(FOLDER), prepend=os.pathsep)
    solutions = [nbformat.v4.new_code_cell(code) for code in solved(notebook.cells).values()]
    notebook.cells += solutions

    nbclient.execute(notebook, cwd=tmp_path, timeout=600)

    assert not blemishes(notebook.cells)
    assert [c.source for c in solutions if not printed(c).endswith("Correct.\n")] == []
