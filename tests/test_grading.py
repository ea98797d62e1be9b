"""The assignment of docs/grading.md, through the real nbgrader."""

import csv
import importlib.util

import nbformat
import pytest

from batch import blocks, read_notebook, run_script, write_notebook
from client import ROOT

PAGE = ROOT / "docs/grading.md"
POINTS = 5

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("nbgrader"), reason="nbgrader is not installed"
)


def write_assignment(path):
    path.parent.mkdir(parents=True)
    write_notebook(path, *blocks(PAGE, "cpp"))
    notebook = read_notebook(path)
    answer, tests = notebook.cells
    plain = {"schema_version": 3, "grade": False, "solution": False, "locked": False}
    answer.metadata = {"nbgrader": plain | {"grade_id": "answer", "solution": True}}
    tests.metadata = {"nbgrader": plain | {"grade_id": "tests", "grade": True, "points": POINTS}}
    nbformat.write(notebook, path)


def submit(course, student, answer):
    notebook = read_notebook(course / "release/reverse/reverse.ipynb")
    assert "YOUR CODE HERE" in notebook.cells[0].source
    assert "%sanitize" not in notebook.cells[1].source
    notebook.cells[0].source = answer
    folder = course / "submitted" / student / "reverse"
    folder.mkdir(parents=True)
    nbformat.write(notebook, folder / "reverse.ipynb")


def test_a_right_answer_gets_its_points_and_a_racy_one_none(executable, tmp_path):
    (tmp_path / "nbgrader_config.py").write_text(blocks(PAGE, "python")[0])
    write_assignment(tmp_path / "source/reverse/reverse.ipynb")
    generate, grade = blocks(PAGE, "sh")
    done = run_script(generate, tmp_path)
    assert done.returncode == 0, done.stderr

    right = blocks(PAGE, "cpp")[0]
    submit(tmp_path, "right", right)
    submit(tmp_path, "racy", right.replace("__syncthreads();", ""))
    done = run_script(grade, tmp_path)
    assert done.returncode == 0, done.stderr
    with (tmp_path / "grades.csv").open() as grades:
        scores = {row["student_id"]: float(row["score"]) for row in csv.DictReader(grades)}
    assert scores == {"right": POINTS, "racy": 0}
    outputs = read_notebook(tmp_path / "autograded/racy/reverse/reverse.ipynb").cells[1].outputs
    assert "race" in "".join(outputs[-1].traceback)
