// Runs the three compilers: the host's, NVRTC and nvcc. A build is started and finished in two
// steps, so that the host's and the device's overlap.
#pragma once

#include "compile/cache.h"
#include "compile/options.h"
#include "compile/toolchain.h"
#include "compile/unit.h"

// The device to compile for.
typedef struct {
    bool is_gpu;
    int architecture; // 90 for compute capability 9.0
} Target;

typedef struct {
    Toolchain tools;
    Cache cache;
    Labels labels;
    Buf fingerprint;
    char *scratch; // a private folder, made on first use and removed at the end
    unsigned scratch_files;
    const char *include_folders[3], *nvrtc_program;
    Subprocess nvrtc;
    // A header being precompiled in the background, and the headers asked for once so far.
    Subprocess precompiler;
    char *precompiled_draft, *precompiled_path;
    CacheKeys headers_seen;
    // NVRTC's own precompiled headers, which only the process that made them can use.
    char *device_folder;
    CacheKeys device_headers;
    // The system headers' macros, for the last set of includes asked about.
    CacheKey macros_key;
    Buf macros;
} Compiler;

void compiler_open(Compiler *compiler);
void compiler_close(Compiler *compiler);
// Starts NVRTC and precompiles the usual headers, without waiting.
void compiler_warm_up(Compiler *compiler);
// Holds back the work in the background, which would disturb a measurement, or lets it go on.
void compiler_pause_background(Compiler *compiler, bool paused);
// Makes it if need be; NULL with the failure set.
const char *compiler_scratch_folder(Compiler *compiler, Failure *failure);
// A new path in the scratch folder, which the caller frees; NULL with the failure set.
char *compiler_scratch_path(Compiler *compiler, const char *extension, Failure *failure);

// One run of one compiler. Empty when zeroed.
typedef struct {
    Text text;
    // Facts: "log" for all; "names" from NVRTC, whose bytes are the PTX, a NUL, and on a GPU the
    // cubin. The other two make a shared object.
    Artifact artifact;
    bool started, succeeded;

    CacheKey key;
    bool cacheable;
    bool links_lean; // without the libraries that the worker has loaded
    Arena arena;
    Argv command;
    Buf header; // the stable includes
    Subprocess process;
    const char *folder, *precompiled; // the folder holds its files while it runs
} Build;

// These return false only when the compiler could not run, or was interrupted; `succeeded` tells
// whether it accepted the code.
bool host_build_start(Compiler *compiler, Build *build, const Unit *unit, const Options *options,
                      Failure *failure);
// `sides` are the host's and the device's view of the same code.
bool nvcc_build_start(Compiler *compiler, Build *build, const Unit sides[2], const Options *options,
                      Target target, Failure *failure);
bool host_build_finish(Compiler *compiler, Build *build, Frontend *frontend, Failure *failure);
// `names` is an array of C++ expressions, whose symbols come back in the facts' "names".
bool device_build_start(Compiler *compiler, Build *build, const Unit *unit, json_t *names,
                        const Options *options, Target target, Failure *failure);
bool device_build_finish(Compiler *compiler, Build *build, Frontend *frontend, Failure *failure);
// Stops it if need be.
void build_free(Compiler *compiler, Build *build);

Str build_ptx(const Build *build);
// The cubin on a GPU, and the PTX with its NUL otherwise.
Str build_device_image(const Build *build);

// What follows #define for a macro of the system headers, or nothing. Valid until the next call.
Str compiler_system_macro(Compiler *compiler, Str name, const Includes *includes,
                          const Options *options, Frontend *frontend);
bool compiler_has_header(Compiler *compiler, Str name, const Options *options, Frontend *frontend);

// For the files of compile/.

// Computes the key from the command, the header, the text and `more`. True if the cache had it.
bool build_look_up(Compiler *compiler, Build *build, Str more);
// The host compiler with the flags that a precompiled header must share with its users.
void host_command(const Compiler *compiler, const Options *options, Argv *command);
// The path to -include for the longest run of `header`'s first lines that is precompiled, or NULL
// while there is none. The caller frees it.
char *precompiled_find(Compiler *compiler, const Argv *command, Str header);
void precompiled_stop(Compiler *compiler);
// The folder in which NVRTC should precompile `header`, or find it so; NULL if it should not.
const char *precompiled_device_folder(Compiler *compiler, const Argv *flags, Str header);
void precompiled_forget_device(Compiler *compiler);
bool nvrtc_helper_start(Compiler *compiler);
