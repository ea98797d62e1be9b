// How AddressSanitizer must behave in a process that runs other people's code and survives its
// faults. Only a sanitizer build has this file.

const char *__asan_default_options(void) {
    // guard.c handles the faults, on a signal stack of its own.
    return "handle_segv=0 handle_sigbus=0 handle_sigfpe=0 use_sigaltstack=0 "
           // A cell's variables are never freed, and how it pairs new and free is its own affair.
           "detect_leaks=0 alloc_dealloc_mismatch=0 new_delete_type_mismatch=0 "
           // Asking for too much memory is an error that cells recover from.
           "allocator_may_return_null=1";
}
