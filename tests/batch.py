"""Notebook files, and the manual's commands, for the tools that run them in batch."""

import os
import re
import subprocess
import sys

import nbformat
import tomli

from client import PREFIX, ROOT


def write_notebook(path, *cells):
    """The first cell holds the parameters."""
    spec = {"name": "cudacell", "display_name": "CUDA C/C++", "language": "cuda-cpp"}
    notebook = nbformat.v4.new_notebook(metadata={"kernelspec": spec})
    notebook.cells = [nbformat.v4.new_code_cell(cell) for cell in cells]
    notebook.cells[0].metadata.tags = ["parameters"]
    nbformat.write(notebook, path)


def read_notebook(path):
    return nbformat.read(path, as_version=4)


def with_translator(folder):
    """The environment in which papermill finds pyproject.toml's entry point, as if installed."""
    project = tomli.loads((ROOT / "pyproject.toml").read_text())["project"]
    [(group, points)] = project["entry-points"].items()
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
    (folder / "cudacell-0.dist-info").mkdir()
    (folder / "cudacell-0.dist-info/entry_points.txt").write_text("\n".join(lines))
    paths = [str(folder), str(ROOT / "src/packaging"), os.environ.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run_script(script, folder, environment=None):
    path = f"{PREFIX}/bin:{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | (environment or {})
    command = ["sh", "-ec", script]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
