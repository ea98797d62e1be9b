"""`cudacell run`, as a shell starts it: on pipes, on files and on a terminal."""

import contextlib
import fcntl
import os
import pty
import random
import select
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest

from client import PREFIX, TIMEOUT

SPIN = """__global__ void spin(volatile int *stop) { while (!*stop) {} }
int main() {
    int *stop;
    cudaMalloc(&stop, sizeof *stop);
    cudaMemset(stop, 0, sizeof *stop);
    puts("ready");
    spin<<<1, 1>>>(stop);
    cudaDeviceSynchronize();
}
"""
ENDINGS = """#include <cassert>
#include <csignal>
#include <string>
#include <unistd.h>
__global__ void store(int *to) { *to = 1; }
int main(int, char **argv) {
    std::string how = argv[1];
    if (how == "exit") exit(4);
    if (how == "_exit") _exit(5);
    if (how == "wrap") return 256 + 6;
    if (how == "abort") abort();
    if (how == "throw") throw 1;
    if (how == "null") *(volatile int *)argv[2] = 1;
    if (how == "kill") raise(SIGTERM);
    if (how == "fault") store<<<1, 1>>>(nullptr);
    assert(how != "assert");
    return how == "return" || cudaDeviceSynchronize() ? 3 : 0;
}
"""
COPY = """#include <iostream>
#include <unistd.h>
int main(int, char **argv) {
    static char bytes[4096];
    if (*argv[1] == 'c') std::cout << std::cin.rdbuf();
    if (*argv[1] == 'f')
        while (size_t got = fread(bytes, 1, sizeof bytes, stdin)) fwrite(bytes, 1, got, stdout);
    if (*argv[1] == 'r')
        while (size_t got = read(0, bytes, sizeof bytes)) fwrite(bytes, 1, got, stdout);
}
"""
SWEEP = "__global__ void k() {}\n%benchmark -n 2 --sweep B=1,2,3 k<<<B, 1>>>();\n"


def eventually(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Shell:
    """Runs files in a folder of their own, and knows which processes and files they leave."""

    def __init__(self, folder):
        self.folder = folder
        self.temporary = folder / "tmp"
        self.temporary.mkdir()
        self.env = os.environ | {"TMPDIR": str(self.temporary), "TERM": "xterm"}
        self.started = []

    def start(self, code, *arguments, **options):
        (self.folder / "a file.cu").write_text(code)
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [PREFIX / "bin/cudacell", "run", "a file.cu", *arguments]
        process = subprocess.Popen(command, cwd=self.folder, env=self.env, **(pipes | options))
        self.started.append(process)
        return process

    def run(self, code, *arguments, typed=None, **options):
        """The status, the bytes of standard output and the text of standard error."""
        process = self.start(code, *arguments, **options)
        out, err = process.communicate(typed, timeout=TIMEOUT)
        return process.returncode, out, err.decode()

    def states(self):
        """The state of each process of the runs, such as "T" for one that is suspended."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"TMPDIR={self.temporary}".encode() in (process / "environ").read_bytes():
                    found.append((process / "stat").read_text().rpartition(") ")[2][0])
        return found


@pytest.fixture
def shell(executable, tmp_path):
    shell = Shell(tmp_path)
    yield shell
    for process in shell.started:
        with process:
            process.kill()
    eventually(lambda: not shell.states())
    assert not list(shell.temporary.iterdir())


def enter_foreground():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    # Tests that a script starts with & inherit an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Terminal:
    """A run in the foreground of a terminal."""

    def __init__(self, shell, code):
        self.keyboard, device = pty.openpty()
        self.screen = b""
        self.process = shell.start(
            code,
            **dict.fromkeys(["stdin", "stdout", "stderr"], device),
            start_new_session=True,
            preexec_fn=enter_foreground,
        )
        os.close(device)

    def expect(self, text):
        while text not in self.screen:
            assert select.select([self.keyboard], [], [], TIMEOUT)[0], self.screen
            self.screen += os.read(self.keyboard, 4096)

    def press(self, keys):
        os.write(self.keyboard, keys)

    def status(self):
        try:
            return self.process.wait(TIMEOUT)
        finally:
            os.close(self.keyboard)


def test_arguments_reach_the_program_as_they_are(shell):
    words = ["--help", "-f", "two words", "", "'\"$HOME\\", "~", "\n%who"]
    code = 'int main(int, char **argv) { while (*argv) printf("[%s]", *argv++); }'
    expected = "".join(f"[{word}]" for word in ["a file.cu", *words])
    assert shell.run(code, *words) == (0, expected.encode(), "")


def test_the_shells_other_descriptors_reach_the_program(shell):
    (shell.folder / "copy.cu").write_text(
        "#include <fstream>\nint main(int, char **argv) {\n"
        'std::ofstream("/dev/fd/3") << std::ifstream(argv[1]).rdbuf(); }'
    )
    command = ["bash", "-c", '"$0" run copy.cu <(echo passed) 3> log', PREFIX / "bin/cudacell"]
    subprocess.run(command, cwd=shell.folder, env=shell.env, check=True, timeout=TIMEOUT)
    assert (shell.folder / "log").read_text() == "passed\n"


def test_two_streams_into_one_file_keep_their_order(shell):
    code = 'for (int i = 0; i < 50; i++) puts("out"), fflush(stdout), fputs("err\\n", stderr);'
    process = shell.start(code, stderr=subprocess.STDOUT)
    assert process.communicate(timeout=TIMEOUT)[0] == b"out\nerr\n" * 50


@pytest.mark.parametrize(
    ("how", "status", "message"),
    [
        ("well", 0, ""),
        ("return", 3, ""),
        ("exit", 4, ""),
        ("_exit", 5, ""),
        ("wrap", 6, ""),
        ("abort", 134, "Crash: a file.cu:11: abort() was called"),
        ("assert", 134, "AssertionError: "),
        ("throw", 134, "UncaughtException: "),
        ("null", 139, "a file.cu:13"),
        ("kill", 143, "SIGTERM"),
        ("fault", 1, "CudaError: "),
    ],
)
def test_the_status_is_the_programs(shell, how, status, message):
    found, out, err = shell.run(ENDINGS, how)
    assert (found, out) == (status, b"")
    assert message in err if message else err == ""


@pytest.mark.parametrize(
    ("code", "status", "message"),
    [
        ("exit(0);", 0, ""),
        ("exit(7);", 7, ""),
        ("#include <unistd.h>\n_exit(0);", 0, ""),
        ("int x = y;", 1, "CompileError: a file.cu:1:9: error"),
        ("%run absent.cu", 1, "FileError: cannot read 'absent.cu'"),
        ("!exit 9", 9, "CommandError: `exit 9` exited with status 9"),
        ("%benchmark -n 2 --sweep B=1,2 if (B == 2) exit(0);", 1, "exit(0) was called"),
    ],
)
def test_notebook_code_stops_at_its_first_ending(shell, code, status, message):
    found, out, err = shell.run(f"{code}\n!echo went on")
    assert found == status
    assert b"went on" not in out
    assert message in err if message else err == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "a file must follow 'run'"),
        (["-O3"], "a file must follow 'run'"),
        (["--frobnicate", "a.cu"], "the flag '--frobnicate' is not supported"),
        (["--", "-a.cu"], "cudacell: cannot read '-a.cu': No such file or directory\n"),
        (["."], "cannot read '.': Is a directory"),
    ],
)
def test_a_wrong_command_line(executable, arguments, message):
    done = subprocess.run([executable, "run", *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_file_can_be_a_command(shell):
    script = shell.folder / "script"
    script.write_text('#!/usr/bin/env -S cudacell run\nprintf("%d", __LINE__);\n')
    script.chmod(0o755)
    env = shell.env | {"PATH": f"{PREFIX}/bin:{os.environ['PATH']}"}
    assert subprocess.check_output([script], env=env, timeout=TIMEOUT) == b"2"


@pytest.mark.parametrize("reader", ["cin", "fread", "read", "!cat"])
def test_any_bytes_pass_in_and_out(shell, reader):
    data = random.Random(1).randbytes(2 << 20) + b"\r\nIn[#"
    code = reader if reader == "!cat" else COPY
    assert shell.run(code, reader, typed=data) == (0, data, "")


def test_the_parts_of_a_file_share_its_input(shell):
    code = 'int a, b;\nscanf("%d", &a);\n!true\nscanf("%d", &b);\nprintf("%d", a + b);\n'
    assert shell.run(code, typed=b"1 2") == (0, b"3", "")
    (shell.folder / "input").write_text("3 4 and the rest")
    with open(shell.folder / "input") as file:
        assert shell.run(f"{code}!cat", stdin=file) == (0, b"7 and the rest", "")


@pytest.mark.parametrize(
    "options", [{"stdin": subprocess.DEVNULL}, {"preexec_fn": lambda: os.close(0)}]
)
def test_no_input_is_its_end(shell, options):
    assert shell.run(COPY, "fread", **options) == (0, b"", "")


def test_a_terminal_gives_input_to_code_and_to_commands(shell):
    code = 'int n;\nprintf("n? ");\nscanf("%d", &n);\nprintf("twice is %d\\n", 2 * n);\n!tr a-z A-Z'
    terminal = Terminal(shell, code)
    terminal.expect(b"n? ")
    terminal.press(b"21\n")
    terminal.expect(b"twice is 42")
    terminal.press(b"quiet\n\x04")
    terminal.expect(b"QUIET")
    assert terminal.status() == 0


@pytest.mark.parametrize(
    "code", [SPIN, 'puts("ready");\ngetchar();\n!echo on'], ids=["spin", "read"]
)
def test_ctrl_c(shell, code):
    terminal = Terminal(shell, code)
    terminal.expect(b"ready")
    terminal.press(b"\x03")
    assert terminal.status() == -signal.SIGINT


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("code", [SPIN, "!(echo ready; sleep 999) | cat"], ids=["spin", "command"])
def test_a_signal_leaves_nothing_behind(shell, code, number):
    process = shell.start(code, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    assert process.stdout.readline() == b"ready\n"
    process.send_signal(number)
    assert process.communicate(timeout=TIMEOUT) == (b"", b"")
    assert process.returncode == -number


def test_ctrl_c_during_a_compile(shell):
    compiler = shell.folder / "slow-g++"
    compiler.write_text(
        f'#!/bin/sh\ncase "$*" in *-shared*) touch "{shell.folder}/busy"; sleep 999;; esac\n'
        'exec g++ "$@"\n'
    )
    compiler.chmod(0o755)
    shell.env["CUDACELL_CXX"] = str(compiler)
    terminal = Terminal(shell, "int main() {}")
    eventually((shell.folder / "busy").exists)
    terminal.press(b"\x03")
    assert terminal.status() == -signal.SIGINT


def test_ctrl_z_suspends_the_program_too(shell):
    process = shell.start(SPIN, preexec_fn=os.setpgrp)
    assert process.stdout.readline() == b"ready\n"
    process.send_signal(signal.SIGTSTP)
    eventually(lambda: set(shell.states()) == {"T"})
    assert len(shell.states()) > 1
    process.send_signal(signal.SIGCONT)
    eventually(lambda: "T" not in shell.states())
    process.terminate()
    assert process.wait(TIMEOUT) == -signal.SIGTERM


@pytest.mark.parametrize("number", [signal.SIGPIPE, signal.SIGTERM])
def test_a_reader_that_closes_or_stalls(shell, number):
    process = shell.start('for (;;) puts("y");')
    assert process.stdout.readline() == b"y\n"
    if number == signal.SIGPIPE:
        process.stdout.close()
    else:
        process.terminate()
    assert process.wait(TIMEOUT) == -number
    assert process.stderr.read() == b""


def test_output_that_is_lost_is_an_error(shell):
    with open("/dev/full", "w") as full:
        status, _, err = shell.run("!echo lost", stdout=full)
    assert (status, err) == (1, "cudacell: cannot write the output: No space left on device\n")


def test_displays_are_text_on_lines_of_their_own(shell):
    assert shell.run('printf("no newline");\n6 * 7') == (0, b"no newline\n42\n", "")


def test_progress_shows_on_a_terminal_and_not_in_a_pipe(shell):
    status, out, err = shell.run(SWEEP)
    assert status == 0
    assert out.decode().splitlines()[0].endswith("3 of 3 points timed")
    assert "░" not in out.decode() + err
    terminal = Terminal(shell, SWEEP)
    terminal.expect(b"3 of 3 points timed\r\n")
    assert any(b" %d/3 " % done in terminal.screen for done in range(3))
    assert terminal.status() == 0


def test_headers_are_precompiled_once_they_are_compiled_twice(shell):
    cache = shell.folder / "cache"
    shell.env["CUDACELL_CACHE_DIR"] = str(cache)
    for status, precompiled in [(1, 0), (1, 0), (2, 1), (3, 1)]:
        assert shell.run(f"int main() {{ return {status}; }}") == (status, b"", "")
        assert len(list(cache.glob("*.h.*"))) == len(list(cache.glob("*.gch"))) == precompiled


@pytest.mark.parametrize(
    ("size", "code"),
    [
        ("sizeof(T)", "struct Late { char bytes[7]; };"),
        ("1", "template <> struct Size<Late> { enum { value = 7 }; };"),
    ],
    ids=["completed", "specialised"],
)
def test_a_precompiled_header_makes_no_instance_too_early(shell, code, size):
    (shell.folder / "library.h").write_text(f"""struct Late;
template <class T> struct Size {{ enum {{ value = {size} }}; }};
template <class T> int size_of() {{ return Size<T>::value; }}
inline int late_size() {{ return size_of<Late>(); }}""")
    cache = shell.folder / "cache"
    shell.env["CUDACELL_CACHE_DIR"] = str(cache)
    for edit in range(3):
        main = f"int main() {{ return late_size() + {edit}; }}"
        program = f"%options -isystem {shell.folder}\n#include <library.h>\n{code}\n{main}"
        assert shell.run(program) == (7 + edit, b"", "")
    assert list(cache.glob("*.gch"))


def test_an_executable_from_nvcc_gets_the_input_and_gives_the_status(shell):
    code = '%%cuda -c "--no-device-link"\n#include <cstdio>\nint main() { return getchar(); }'
    note = "note: built with nvcc, which is slower, for flags that only nvcc knows\n"
    assert shell.run(code, typed=b"*") == (42, b"", note)


MAIN_FILE = """#include <cstdio>
extern __device__ int bias;
__device__ int twice(int);
void other();
int on_host();
static __device__ int own = 1;
template <class T> __device__ __noinline__ T same(T t) { return t; }
__global__ void show() {
    int lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    printf("main %d\\n", same(twice(bias)) + own + lane);
}
int main(int, char **argv) {
    show<<<1, 1>>>();
    other();
    cudaDeviceSynchronize();
    printf("%s %d\\n", argv[1], on_host());
    return 3;
}
"""
OTHER_FILE = """#include <cstdio>
__device__ int bias = BIAS;
static __device__ int own = 20;
template <class T> __device__ __noinline__ T same(T t) { return t; }
__device__ int twice(int n) { return 2 * n; }
static __global__ void show() { printf("other %d\\n", same(own++)); }
void other() { show<<<1, 1>>>(); }
"""


def test_several_files_share_device_code(executable, linkable_executor, tmp_path):
    files = {"a.cu": MAIN_FILE, "b.cu": OTHER_FILE, "c.cpp": "int on_host() { return 5; }"}
    for name, code in files.items():
        (tmp_path / name).write_text(code)
    command = [executable, "run", "-rdc=true", "-DBIAS=4", *files, "--", "data.c"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, "main 9\nother 20\ndata.c 5\n"), done.stderr
    assert "warning" not in done.stderr


def test_flags_come_before_the_file(executable, tmp_path):
    (tmp_path / "a.cu").write_text('int main(int, char **argv) { printf("%d %s", N, argv[1]); }')
    command = [executable, "run", "-D", "N=2", "a.cu", "-DN=3"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).stdout == b"2 -DN=3"
