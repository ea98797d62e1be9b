// The names by which generated code (emit/) and those who read its objects and its messages find
// each other. The fixed functions that it calls are declared in include/cudacell/.
#pragma once

// Notebook cells live in this namespace, where `y0`, `index` or `time` hide the C library's.
#define NOTEBOOK_NAMESPACE "notebook"
// Stands in for the anonymous namespace, whose names the compilers mangle differently.
#define UNNAMED_NAMESPACE "anonymous_"
// The text of the error that the host compiler gives for a call of a __device__ function.
#define DEVICE_ONLY_MARK "cudacell: device only"

// The functions of a job, which the worker calls.
#define ABI_RUN "cudacell_job_run"     // void (size_t times)
#define ABI_SETUP "cudacell_job_setup" // void ()
#define ABI_CHECK "cudacell_job_check" // bool ()
#define ABI_VALUE "cudacell_job_value" // double (size_t index)
#define ABI_EXCEPTION_TEXT "cudacell_exception_text"
// The section in which each kernel's stub leaves a record.
#define ABI_STUB_SECTION "cudacell_stubs"

// These are followed by a notebook variable's name. It is declared under the first, and then bound
// to its own name as a reference. Functions refer to it by the second or, if they are compiled
// for a declaration that has yet to run, by the third.
#define ABI_NEW_VARIABLE "cudacell_new_"
#define ABI_VARIABLE "cudacell_variable_"
#define ABI_UPCOMING_VARIABLE "cudacell_upcoming_"

// These are followed by a device variable's id, in hexadecimal: the host's name for it, and the
// function that gives the address of the copy that nvcc made of it.
#define ABI_DEVICE_VARIABLE "cudacell_symbol_"
#define ABI_COPY_GETTER "cudacell_copy_"
