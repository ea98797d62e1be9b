"""Text as it really comes, and the limits on it."""

import pytest

pytestmark = pytest.mark.sanitize

PROGRAM = """\
// café
#include <cstdio>
#define GREET(who) \\
    printf("hello %s\\n", who)
__global__ void greet() { GREET("gpu"); }
int main() {
    greet<<<1, 1>>>();
    cudaDeviceSynchronize();
}
"""

PASTED = {
    "crlf": PROGRAM.replace("\n", "\r\n"),
    "cr": PROGRAM.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + PROGRAM,
    "no-break spaces": PROGRAM.replace("    ", "\xa0" * 4).replace("void ", "void\xa0"),
    "zero-width spaces": PROGRAM.replace("\n", "\u200b\n").replace("<<<", "\u200b<<<"),
    "spaced chevrons": PROGRAM.replace("<<<", " << <").replace(">>>", " >> > "),
    "blank lines above a magic": "\n \r\n\xa0%%time\r\n" + PROGRAM,
}


@pytest.mark.parametrize("how", PASTED)
def test_pasted_text_works_as_clean_text_does(kernel, how):
    assert kernel.ok(PASTED[how]).stdout.splitlines()[0] == "hello gpu"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1", "utf-16", "utf-16-be", "utf-16-le"])
def test_files_in_any_encoding_run_and_are_included(kernel, encoding):
    folder = kernel.directory / f"""l'été "{encoding}\""""
    folder.mkdir()
    (folder / "the code.cuh").write_bytes(PASTED["crlf"].encode(encoding))
    (folder / "main.cu").write_bytes('#include "the code.cuh"\r\n'.encode(encoding))
    path = str(folder / "main.cu").replace('"', r"\"")
    assert kernel.ok(f'%run "{path}"').stdout == "hello gpu\n"


def test_utf16_keeps_its_pairs_and_survives_half_of_one(kernel):
    code = 'printf("😀 \udc00 \ud800!");'
    (kernel.directory / "pairs.cu").write_bytes(code.encode("utf-16", "surrogatepass"))
    assert kernel.ok("%run pairs.cu").stdout == "😀 \ufffd \ufffd!"


@pytest.mark.parametrize(("text", "columns"), [("漢字", 4), ("⌚", 2), ("e\u0301", 1), ("กั", 1)])
def test_the_caret_allows_for_the_width_of_characters(kernel, text, columns):
    traceback = kernel.fails(f"\t/*{text}*/ “").traceback
    assert "| \t" + " " * (columns + 5) + "^" in traceback


def test_an_error_in_a_file_names_its_awkward_path(kernel):
    (kernel.directory / "é (1).cu").write_text("__global__ void k() {\n  oops;\n}\nint main() {}")
    assert "é (1).cu:2:3: error:" in kernel.fails("%run 'é (1).cu'").traceback


def test_literals_are_never_altered(kernel):
    literal = "a\xa0b\u200b“c”–"
    assert kernel.ok(f'printf("%s", "{literal}");').stdout == literal


def test_percent_and_bang_inside_code_are_not_magics(kernel):
    code = 'printf("%s%d", R"(\n%who\n!ls)", (7\n% 4) +\n!0); /*\n%who */'
    assert kernel.ok(code).stdout == "\n%who\n!ls4"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("/" * (16 * 2**20 + 1), "the limit is 16 MiB"),
        ("(" * 1001 + "1" + ")" * 1001, "the limit of 1000 levels"),
        ("#define F(x) x\n" + "F(" * 1500 + "1" + ")" * 1500, "the limit of 1000 levels"),
        ("#if " + "(" * 5000 + "1" + ")" * 5000 + "\n#endif", "nests too deeply"),
        ("".join(f"#define M{i} M{i + 1} M{i + 1}\n" for i in range(40)) + "M0", "past the limit"),
    ],
    ids=["size", "brackets", "macro calls", "condition", "macro bomb"],
)
def test_limits_give_a_clear_refusal(kernel, code, message):
    assert message in kernel.fails(code).evalue


def test_a_header_that_includes_itself_is_refused(kernel):
    (kernel.directory / "loop.h").write_text('#include "loop.h"\n')
    assert "does loop.h include itself?" in kernel.fails('#include "loop.h"').evalue


def test_code_just_inside_the_limits_runs(kernel):
    assert kernel.ok("(" * 990 + "1" + ")" * 990).value == "1"
    assert kernel.ok("/*" + "x" * (16 * 2**20 - 10) + "*/ 2").value == "2"
