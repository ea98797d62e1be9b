"""A Jupyter kernel whose cells are timed as a client sees them."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.manager import KernelManager

TIMEOUT = 300


class Notebook:
    def __init__(self, client: BlockingKernelClient, pid: int) -> None:
        self.client, self.pid = client, pid
        self.output = ""

    def _check(self, code: str, reply: dict[str, Any]) -> None:
        if reply["content"]["status"] != "ok":
            sys.exit("\n".join([code, self.output, *reply["content"]["traceback"]]))

    def _keep(self, message: dict[str, Any]) -> None:
        content = message["content"]
        shown = content.get("data", {}).get("text/plain")
        self.output += f"{shown}\n" if shown else content.get("text", "")

    def run(self, *cells: str) -> float:
        """Seconds until the last cell has its reply and its output, which is left in `output`."""
        self.output = ""
        start = time.perf_counter()
        for code in cells:
            reply = self.client.execute_interactive(code, output_hook=self._keep, timeout=TIMEOUT)
            self._check(code, reply)
        return time.perf_counter() - start

    def run_unheard(self, code: str) -> None:
        """Needs no output channel, which a kernel that is just starting may not have yet."""
        self._check(code, self.client.execute(code, reply=True, timeout=TIMEOUT))


@contextmanager
def open_notebook(
    kernel: str, wait: bool = True, **launch: Path | dict[str, str]
) -> Iterator[Notebook]:
    """`launch` may give the kernel's `cwd` and `env`."""
    manager = KernelManager(kernel_name=kernel)
    manager.start_kernel(**launch)
    client = manager.client()
    try:
        client.start_channels(hb=False)
        if wait:
            client.wait_for_ready(TIMEOUT)
        yield Notebook(client, getattr(manager.provisioner, "pid"))  # noqa: B009
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
