"""Interrupts, shutdown, restart, signals and the launcher's death."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from client import TIMEOUT

pytestmark = pytest.mark.sanitize
SLEEP = "!echo started; sleep 600"
LOOP = '#include <unistd.h>\nprintf("started\\n");\nwhile (1) usleep(1000);'


def start_cell(kernel, code):
    """Returns the request's id once the cell has printed."""
    request = kernel.submit(code)
    while kernel.receive(kernel.client.iopub_channel, request)["content"].get("name") != "stdout":
        pass
    return request


def status_of(pid):
    """The fields of /proc/PID/stat from the state on, or None for a process that has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] == "Z" else fields


def descendants(pid):
    statuses = {int(path.name): status_of(path.name) for path in Path("/proc").glob("[0-9]*")}
    family = [pid]
    for parent in family:
        family += [
            child for child, status in statuses.items() if status and int(status[1]) == parent
        ]
    return family[1:]


def assert_all_end(pids):
    deadline = time.monotonic() + TIMEOUT
    while alive := [pid for pid in pids if status_of(pid)]:
        assert time.monotonic() < deadline, f"still running: {alive}"
        time.sleep(0.01)


@pytest.mark.parametrize("code", [SLEEP, LOOP], ids=["command", "host loop"])
@pytest.mark.parametrize("by", ["message", "signal"])
def test_an_interrupt_fails_the_cell_and_aborts_the_queue(kernel, code, by):
    running, queued = start_cell(kernel, code), kernel.submit("!echo queued")
    if by == "signal":
        os.killpg(kernel.pid, signal.SIGINT)
    else:
        kernel.manager.interrupt_kernel()
    assert kernel.collect(running).ename == "Interrupted"
    assert kernel.collect(queued).ename == "Aborted"
    assert kernel.ok("!echo alive").stdout == "alive\n"


def test_an_interrupt_while_idle_does_not_linger(kernel):
    os.kill(kernel.pid, signal.SIGINT)
    control = kernel.client.control_channel
    result = kernel.collect(kernel.send("interrupt_request", channel=control), channel=control)
    assert (result.reply, result.kinds) == ({"status": "ok"}, ["busy", "idle"])
    assert kernel.ok("!sleep 0.1; echo done").stdout == "done\n"


def test_children_inherit_no_descriptors_and_no_signal_settings(kernel):
    assert kernel.ok("!ls -1 /proc/$$/fd; true").stdout.split() == ["0", "1", "2"]
    masks = kernel.ok("!exec grep -E 'Sig(Blk|Ign)' /proc/self/status").stdout.split()[1::2]
    assert [int(mask, 16) & 0x7FFFFFFF for mask in masks] == [0, 0]


@pytest.mark.parametrize(("channel", "restart"), [("control", True), ("shell", False)])
def test_shutdown_is_answered(fresh_kernel, channel, restart):
    socket = getattr(fresh_kernel.client, f"{channel}_channel")
    request = fresh_kernel.send("shutdown_request", {"restart": restart}, channel=socket)
    result = fresh_kernel.collect(request, channel=socket)
    assert (result.reply, result.kinds) == ({"status": "ok", "restart": restart}, ["busy", "idle"])
    assert fresh_kernel.process.wait(TIMEOUT) == 0
    assert Path(fresh_kernel.manager.connection_file).exists()


@pytest.mark.parametrize("code", [SLEEP, LOOP], ids=["command", "host loop"])
@pytest.mark.parametrize("by", ["request", "SIGTERM"])
def test_ending_in_the_middle_of_a_cell_leaves_nothing_behind(start_kernel, tmp_path, code, by):
    (scratch := tmp_path / "tmp").mkdir()
    kernel = start_kernel(env={"TMPDIR": scratch})
    running = start_cell(kernel, code)
    kernel.submit("!touch queued")
    children = descendants(kernel.pid)
    assert children
    if by == "request":
        kernel.client.shutdown()
    else:
        kernel.process.terminate()
    assert kernel.collect(running).ename == "Interrupted"
    assert kernel.process.wait(TIMEOUT) == 0
    assert_all_end(children)
    assert list(tmp_path.rglob("*")) == [scratch]


def test_a_killed_kernel_takes_its_worker_along(start_kernel, tmp_path):
    kernel = start_kernel(env={"TMPDIR": tmp_path})
    start_cell(kernel, LOOP)
    children = descendants(kernel.pid)
    assert children
    kernel.process.kill()
    assert_all_end(children)


def test_a_restart_on_the_same_tcp_ports_starts_afresh(start_kernel):
    kernel = start_kernel(transport="tcp")
    before, old = kernel.ok("%env SET_BEFORE=1"), kernel.process
    start_cell(kernel, SLEEP)
    kernel.restart()
    assert old.returncode == 0
    after = kernel.fails("%env SET_BEFORE")
    assert after.reply["execution_count"] == 1
    assert after.messages[0]["header"]["session"] != before.messages[0]["header"]["session"]


# Starts the kernel through a shell, so that the launcher is not its direct parent.
LAUNCHER = f"""
import sys
from jupyter_client import KernelManager
manager = KernelManager(kernel_name="cudacell", transport="ipc", ip="socket", connection_file="c")
manager.kernel_spec.argv[:0] = ["sh", "-c", '"$@"; echo "status $?"', "sh"]
manager.start_kernel()
client = manager.client()
client.start_channels(hb=False)
client.wait_for_ready({TIMEOUT})
client.execute(sys.argv[1])
while client.get_iopub_msg(timeout={TIMEOUT})["msg_type"] != "stream":
    pass
print("running", flush=True)
sys.stdin.read()
"""


@pytest.mark.usefixtures("executable")
@pytest.mark.parametrize("code", ["!echo done", SLEEP], ids=["idle", "busy"])
def test_the_kernel_ends_with_its_launcher(tmp_path, code):
    command = [sys.executable, "-c", LAUNCHER, code]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, text=True, **pipes) as launcher:
        assert launcher.stdout.readline() == "running\n"
        family = descendants(launcher.pid)
        launcher.kill()
        assert_all_end(family)
        assert launcher.stdout.read() == "status 0\n"
