"""Jupyter servers on loopback, with settings of their own."""

import contextlib
import os
import re
import secrets
import subprocess
import sys
import time

from client import TIMEOUT

TOKEN = secrets.token_hex(16)


def wait_for(condition, describe=lambda: "it did not happen in time"):
    deadline = time.monotonic() + TIMEOUT
    while not (found := condition()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.05)
    return found


@contextlib.contextmanager
def serve(folder, *arguments):
    """Runs `python -m ARGUMENTS` in `folder`, and gives the address that it announces."""
    settings = ["CONFIG_DIR", "DATA_DIR", "RUNTIME_DIR"]
    settings = [f"JUPYTER_{name}" for name in settings]
    settings += ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
    environment = os.environ | {name: str(folder / f".{name}") for name in settings}
    log = folder / ".log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", *arguments],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )

    def address():
        assert server.poll() is None, log.read_text()
        return re.search(r"http://127\.0\.0\.1:[1-9]\d*(?=\D)", log.read_text())

    try:
        yield wait_for(address, log.read_text)[0]
    finally:
        server.terminate()
        server.wait(TIMEOUT)
