"""!cmd, %%bash, %%sh, %cd, %pwd and %env."""

import pytest

pytestmark = pytest.mark.sanitize


@pytest.fixture
def here(kernel, tmp_path):
    """An empty folder that is both the kernel's directory and its home."""
    kernel.ok(f"%cd {tmp_path}\n%env HOME={tmp_path}")
    return tmp_path


def test_a_command_has_the_whole_shell(kernel):
    result = kernel.ok("""!echo {a,b}c 'é  "x"' | tr a-c A-C && echo $((6 * 7)) >&2 # it's fine""")
    assert (result.stdout, result.stderr) == ('AC BC é  "x"\n', "42\n")


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("exit 3", "exited with status 3"),
        ("no-such-command", "exited with status 127"),
        ("kill -SEGV $$", "was killed by SIGSEGV (Segmentation fault)"),
    ],
)
def test_a_failing_command_stops_the_cell(kernel, command, reason):
    result = kernel.fails(f"!echo before\n!{command}\n!echo after")
    assert (result.ename, result.evalue) == ("CommandError", f"`{command}` {reason}")
    assert result.stdout == "before\n"


def test_a_program_that_buffers_on_a_pipe_streams_its_lines(kernel):
    result = kernel.fails("!(echo early; sleep 600) | sed s/early/seen/", interrupt_after="seen\n")
    assert result.ename == "Interrupted"


def test_a_command_reads_an_empty_stdin(kernel):
    assert kernel.ok("!wc -c").stdout == "0\n"


def test_all_output_of_a_quick_command_arrives(kernel):
    for count in (1, 3000, 100_000):
        assert kernel.ok(f"!seq {count}").stdout.split() == [str(i + 1) for i in range(count)]


def test_background_jobs_do_not_outlive_a_command(kernel):
    assert "background" in kernel.fails("!sleep 600 &").evalue
    assert kernel.ok("!sleep 600 & echo started").stdout == "started\n"
    assert kernel.ok(r"!echo \&").stdout == "&\n"


def test_pasted_commands_work_and_quoted_text_is_kept(kernel):
    result = kernel.ok("!echo\u00a0a\u200bb\u00a0'c\u00a0d'\r\n!echo e\r\n")
    assert result.stdout == "ab c\u00a0d\ne\n"
    assert kernel.ok("%%bash\r\nif true; then\r\n  echo f\r\nfi\r\n").stdout == "f\n"


def test_a_nul_never_shortens_a_command(kernel):
    assert not kernel.fails("!echo a\0b").stdout


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_scripts(kernel, shell):
    script = 'greet() { echo "$1|$2"; }\ngreet "$@"\ncat <<END\n!not %magic\nEND'
    assert kernel.ok(f"%%{shell} -s one 'and two'\n{script}").stdout == "one|and two\n!not %magic\n"
    assert kernel.fails(f"%%{shell}\nexit 4").evalue == f"`{shell}` exited with status 4"
    assert kernel.fails(f"%%{shell} -e\nfalse\necho after").stdout == ""
    assert kernel.ok(f"%%{shell} --no-raise-error\necho text\nexit 4").stdout == "text\n"


def test_a_script_can_be_long_and_interrupted(kernel):
    script = "%%bash\n" + "# padding\n" * 20_000 + "echo started\nsleep 600"
    assert kernel.fails(script, interrupt_after="started").ename == "Interrupted"


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("plain", "plain"),
        ("two words", "two words"),
        ('"two words"', "two words"),
        (r"two\ words", "two words"),
        ("l'été", "l'été"),
        ("~/données", "données"),
        ("'~/a b'", "a b"),
    ],
)
def test_cd(kernel, here, typed, name):
    (here / name).mkdir()
    assert kernel.ok(f"%cd {typed}").stdout == f"{here / name}\n"
    assert kernel.ok("%pwd").value == str(here / name)
    assert kernel.ok("!pwd").stdout == f"{here / name}\n"


def test_cd_back_and_home(kernel, here):
    assert kernel.ok("%cd -q /").stdout == ""
    assert kernel.ok("%cd -\n%cd -\n%cd").stdout == f"{here}\n/\n{here}\n"


def test_a_failed_cd_changes_nothing(kernel, here):
    assert kernel.fails("%cd absent").evalue == "cannot enter 'absent': No such file or directory"
    assert kernel.ok("%pwd").value == str(here)


def test_cd_out_of_a_removed_directory(kernel, here):
    kernel.ok("!mkdir gone\n%cd gone\n!rmdir ../gone")
    assert kernel.fails("%pwd").ename == "FileError"
    assert kernel.ok("%cd").stdout == f"{here}\n"


@pytest.mark.parametrize(
    ("typed", "value"),
    [("V=a b", "a b"), ("V a=b", "a=b"), ("V = é", "é"), ("V=", ""), ("V='$x'", "'$x'")],
)
def test_env_sets_and_shows(kernel, typed, value):
    assert kernel.ok(f"%env {typed}").stdout == f"env: V={value}\n"
    assert kernel.ok("%env V").value == value
    assert kernel.ok('!echo "$V"').stdout == f"{value}\n"


def test_env_lists_without_secrets(kernel):
    listed = kernel.ok("%env PLAIN=seen\n%env MY_Token=hush\n%env").value.splitlines()
    assert {"PLAIN=seen", "MY_Token=<hidden>"} <= set(listed)


def test_env_errors(kernel):
    assert "has no NEVER_SET" in kernel.fails("%env NEVER_SET").evalue
    assert kernel.fails("%env =1").ename == "UsageError"


def test_host_code_sees_the_directory_and_environment(kernel, here):
    code = '#include <unistd.h>\nprintf("%s %s", getcwd(NULL, 0), getenv("SEEN"));'
    for value in ("first", "second"):
        kernel.ok(f"!mkdir {value}\n%cd {value}\n%env SEEN={value}")
        here /= value
        assert kernel.ok(code).stdout == f"{here} {value}"


@pytest.mark.cpu
@pytest.mark.usefixtures("linkable_executor")
def test_a_fault_in_a_program_fails_the_cell_however_it_ends(kernel, here):
    (here / "f.cu").write_text(
        "__global__ void fill(int *p) { p[threadIdx.x] = 1; }\n"
        "int main(int argc, char **) {\n"
        "    int *p; cudaMalloc(&p, 40); fill<<<1, 32>>>(p);\n"
        "    if (cudaDeviceSynchronize() && argc > 1) abort();\n"
        "}\n"
    )
    kernel.ok("!nvcc f.cu -o f")
    for command in "!./f", "!./f abort":
        result = kernel.fails(command)
        assert result.ename == "CudaError"
        assert "f.cu:1" in result.traceback
        assert "f.cu:1" in result.stderr


def test_a_command_may_begin_with_a_name_of_the_notebook(fresh_kernel):
    fresh_kernel.ok("float g = 9.81f; int N = 0, bin = 0;")
    assert "Free Software" in fresh_kernel.ok("!g++ --version").stdout
    assert fresh_kernel.ok("!N=4 printenv N").stdout == "4\n"
    fresh_kernel.ok("!mkdir bin && cp /bin/echo bin/say")
    assert fresh_kernel.ok("!bin/say hi").stdout == "hi\n"
    assert fresh_kernel.ok("!N==1").value == "true"
