"""The reports of ASan and UBSan, from any process that a test starts.

They go to files, as a worker's standard error may be muted, and its death may be what a test wants.
"""

import re
import subprocess
from pathlib import Path


def environment(folder):
    # GCC's UBSan writes only its summary there, and only when asked.
    options = f"log_path='{folder}/report' print_summary=1"
    return {
        "ASAN_OPTIONS": f"{options} print_suppressions=0",
        "UBSAN_OPTIONS": f"{options} report_error_type=1",
    }


def assert_no_reports(folder):
    __tracebackhide__ = True
    texts = []
    for path in Path(folder).iterdir():
        texts.append(path.read_text(errors="replace"))
        path.unlink()
    # Refusing an enormous allocation is logged too, and is no fault.
    reports = re.sub(r".*WARNING: AddressSanitizer failed to allocate.*\n", "", "".join(texts))
    assert not reports, f"a sanitizer reported:\n{reports}"


def preloading(library):
    """What Python's environment needs to load this library, which is nothing in a plain build."""
    runtime = re.search(r"=> (.*/libasan\S*)", subprocess.check_output(["ldd", library], text=True))
    return {"LD_PRELOAD": runtime[1], "LSAN_OPTIONS": "detect_leaks=0"} if runtime else {}
