"""Jupyter's own kernel tests, which also check every message against the protocol's schemas."""

from typing import ClassVar

import jupyter_kernel_test
import pytest
from jupyter_kernel_test.msgspec_v5 import validate_message

from client import IDLE, TIMEOUT

pytestmark = pytest.mark.usefixtures("executable")


class TestKernel(jupyter_kernel_test.KernelTests):
    kernel_name = "cudacell"
    language_name = "cuda-cpp"
    file_extension = ".cu"
    code_hello_world = 'printf("hello, world\\n");'
    code_stderr = 'fprintf(stderr, "oops\\n");'
    code_generate_error = "int broken = ;"
    code_page_something = "%writefile?"
    code_inspect_sample = "%pwd"
    code_history_pattern = "6 ? 7*"
    supported_history_operations = ("tail", "range", "search")
    code_execute_result: ClassVar = [{"code": "6 * 7", "result": "42"}]
    code_display_data: ClassVar = [
        {"code": "int bins[] = {1, 2, 3};\ncudacell::bars(bins, 3);", "mime": "image/png"}
    ]
    completion_samples: ClassVar = [{"text": "%pw", "matches": ["pwd"]}]
    complete_code_samples: ClassVar = ["int a = 1;", "1 + 2", "void f() {}"]
    incomplete_code_samples: ClassVar = ["void f() {", "printf(", "/* open"]
    invalid_code_samples: ClassVar = ["}"]

    @classmethod
    def setUpClass(cls):
        """The suite gives some messages only a tenth of a second to arrive."""
        super().setUpClass()
        for channel in (cls.kc.shell_channel, cls.kc.iopub_channel):
            channel.get_msg = lambda timeout=None, get=channel.get_msg: get(timeout=TIMEOUT)

    def flush_channels(self):
        """Reads up to the end of a request of its own, where the suite's waits for silence."""
        request = self.kc.kernel_info()

        def read_answer(channel):
            message = channel.get_msg()
            validate_message(message)
            return message["parent_header"].get("msg_id") == request and message["content"]

        while not read_answer(self.kc.shell_channel):
            pass
        while read_answer(self.kc.iopub_channel) != IDLE:
            pass


class TestWelcome(jupyter_kernel_test.IopubWelcomeTests):
    kernel_name = "cudacell"
    support_iopub_welcome = True
