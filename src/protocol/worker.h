// All that the kernel process and a worker say to each other. The worker greets, and then serves
// one request at a time:
//
//     kernel                  worker
//                      <--    GREETING
//     a request        -->
//                      <--    VALUE, FIGURE, EVENTS or PROMPT      any number of these,
//     ANSWER           -->                                         each with its answer
//                      <--    NOTE                                 at any time, with no answer
//                      <--    ENDING
//
// A request is RUN, DESTROY or LIST_LAUNCHES. While a RUN is Python's, the worker may also send ASK
// and CALL_ENDING. Before its ANSWER, an ASK may get requests of its own, as when Python needs a
// kernel built.
#pragma once

#include "base/checks.h"
#include "protocol/channel.h"
#include "protocol/failure.h"
#include "protocol/figure.h"
#include "protocol/measure.h"

typedef enum { DEVICE_AUTO, DEVICE_GPU, DEVICE_CPU } DeviceMode;

// As CUDACELL_DEVICE and the worker's command line spell it.
const char *device_mode_name(DeviceMode mode);
bool device_mode_parse(Str name, DeviceMode *mode);

typedef struct {
    bool has_device, is_gpu;
    Str name;
    int architecture;   // 90 for compute capability 9.0
    int driver_version; // 13000 for CUDA 13.0; 0 without a GPU
    Str obstacle;       // why it has no GPU, or no device at all; empty if none was wanted
    Str host_python;    // the program of its process, when that is a Python without libpython
} Greeting;

// The host's stand-in for one kernel instance.
typedef struct {
    Str key;     // the same for every build of the instance
    Str name;    // for the user
    Str symbol;  // of the stub
    Str lowered; // its symbol in the module; empty when the worker has the kernel already
    uint64_t address, slot; // offsets into the object: the stub, and what it launches by
    uint64_t version;       // equal for builds of the same code
    bool is_held;           // a graph or a pointer may launch this build after it is replaced
} KernelLink;

// What a kernel's version would be if it were built now.
typedef struct {
    Str key;
    uint64_t version;
} KernelVersion;

typedef enum { SPACE_DEVICE, SPACE_CONSTANT, SPACE_MANAGED, SPACE_COUNT } MemorySpace;

// A device variable of the module.
typedef struct {
    uint64_t id; // the same for every build of the variable
    Str name, lowered;
    MemorySpace space;
    uint64_t size;
    bool is_home;        // the variable lives in this module, and not in an earlier one
    bool is_handed_over; // it starts with the value that it had in the worker before
    Str pointer; // beside a copy of a __constant__, the symbol to set to the original; or empty
    Str shadow;  // for a constant that host code has too, its symbol in the object; or empty
} VariableLink;

// An initial value of a variable of the module, which is an address in a variable of another.
typedef struct {
    uint64_t holder, offset; // an id, and the place in that variable
    uint64_t target, addend; // the same for what it points to
} AddressLink;

// Where an object's code or data holds the place of one of its variables.
typedef struct {
    uint64_t offset;
    bool is_relative; // a distance of 32 bits, or else an address
} DirectUse;

// A host object with static or thread storage, or the guard of its initialisation.
typedef struct {
    Str symbol;
    Str key;         // the same in every object that has it
    bool is_new;     // it takes the place of any that the worker has
    bool holds_back; // it is a guard, and the initialiser is left for a later object to run
    // A library's initialiser has no guard, so it runs on the object's own copy before the link.
    bool follows_libraries;
    Str library_symbol;    // by which a compiled library may have it too; or empty
    bool replaces_library; // it is new, and a library's copy is out of date too
    // For one with internal linkage, which the loader knows nothing of. All are offsets in the
    // object.
    uint64_t address;
    List(DirectUse) uses;
} StaticLink;

// A symbol that libraries take from the notebook.
typedef struct {
    Str symbol;
    Str variable;     // the symbol of the notebook variable that it stands for, or empty
    uint64_t address; // otherwise, its offset in the object
} ProvidedSymbol;

// What Python is to do, in place of an object's code.
typedef struct {
    Str task; // JSON, for python/cudacell/_jobs.py; empty when the request has an object
    Str executable;
    Str package_folder; // holds the package `cudacell`
    bool has_setup, has_check;
    bool keeps_checks; // they are the job's own, whatever the mode of %sanitize is
} PythonRun;

typedef struct {
    Str label; // names the cell in a profile
    Str object_path;
    bool is_program;
    bool is_sweep_point;  // the statics and device variables that it replaces come back after it
    Str handover_path;    // where to save the variables, should a fault end the worker; or empty
    bool is_binding;      // its code describes itself, and is kept for Python to call
    bool flushes_on_host; // tiny floats become zero, as with -ffast-math
    bool binds_lazily;    // it runs nothing, so what it calls need not be defined yet
    uint64_t initializer_bytes;
    uint64_t main_address; // an offset in the object; by name, the loader may find a library's
    StrList libraries;     // to load first
    Str module;            // a cubin or PTX; empty when there is no new device code
    Str ptx;               // on a GPU, what the new device code was assembled from
    // The object registers a module by itself, which `module` replaces if it is not empty.
    bool is_from_nvcc;
    bool copies_variables; // it cannot point to other modules' variables, and has copies
    List(KernelLink) kernels;
    List(KernelVersion) held_kernels; // those that a stored pointer may launch
    List(VariableLink) variables;
    List(AddressLink) addresses;
    List(StaticLink) statics;
    List(ProvidedSymbol) provided;

    StrList arguments;   // a program's, from its name on
    Str directory;       // empty if the kernel process has none
    StrList environment; // NAME=VALUE; empty when the worker has them all
    Checks checks;
    MeasureRequest measure;
    PythonRun python;
} RunRequest;

// The values of replaced variables, by the numbers that the worker gave them.
typedef List(uint64_t) Generations;

// What a worker has saved for the next one. Zeroed when it has saved nothing.
typedef struct {
    Str path;
    Generations variables;
    List(uint64_t) symbols; // the ids of device variables
} Handover;

// Something that went wrong, and the calls that led there as offsets into the object.
typedef struct {
    Str text;
    List(uint64_t) frames; // innermost first
} Incident;

typedef struct {
    Str name, type;
    uint64_t generation;
    uint64_t size; // 0 for a reference
    bool has_destructor;
    uint64_t alignment; // that its declaration asked for, or 0
} NewVariable;

typedef List(NewVariable) NewVariables;

typedef struct {
    Str symbol;
    uint64_t order;                    // higher for a later launch
    int threads, dynamic_shared_bytes; // of a block
} LastLaunch;

typedef struct {
    FailureKind failure;
    int status;              // as in Failure
    Incident error, warning; // the warning has no text when there is none
    Str findings;            // the executor's warnings
    bool has_launched;       // a kernel, on the executor
    bool has_filled_graph;   // it began a capture, or made or set a kernel node
    bool is_loaded;          // the worker has the object and its module
    bool is_fatal;           // the worker cannot go on
    bool is_initialized;     // the constructors of its statics have all run
    uint64_t steps_done;     // of the statements and declarations of a notebook cell
    NewVariables variables;  // in the order declared
    Measurement measurement;
    Handover handover;
    Str object_path;           // of a call from Python: the binding that the frames are in
    List(LastLaunch) launches; // for MESSAGE_LIST_LAUNCHES
} Ending;

typedef enum {
    MESSAGE_GREETING,
    MESSAGE_RUN,
    MESSAGE_DESTROY,
    MESSAGE_VALUE, // `text` is the cell's value
    MESSAGE_FIGURE,
    MESSAGE_EVENTS, // `text` is the next piece of a profile's events (protocol/activity.h)
    MESSAGE_PROMPT, // the code is reading its standard input
    MESSAGE_ANSWER, // after a prompt, `text` is what was typed; empty at the end of input
    MESSAGE_ENDING,
    MESSAGE_NOTE,        // `text` is a note for the user
    MESSAGE_ASK,         // `text` is a request of Python's in JSON, and so is that of its answer
    MESSAGE_CALL_ENDING, // a call from Python has something to report; answered as an ASK is
    MESSAGE_LIST_LAUNCHES,
    MESSAGE_ADOPT,     // a request to take over the Handover whose path is `text`
    MESSAGE_END_SWEEP, // a request to drop what was kept for a sweep's next point
    MESSAGE_KIND_COUNT,
} MessageKind;

typedef struct {
    MessageKind kind;
    union {
        Greeting greeting;
        RunRequest run;
        Generations destroy;
        Figure figure;
        Ending ending;
        Str text;
    };
} WorkerMessage;

void worker_message_encode(const WorkerMessage *message, Buf *out);
// What the message points to lives in the arena. False when it is malformed.
bool worker_message_decode(Str bytes, Arena *arena, WorkerMessage *message);

// False when the peer is gone.
bool worker_message_send(int fd, const WorkerMessage *message);
Receipt worker_message_receive(int fd, Frontend *frontend, Arena *arena, WorkerMessage *message);
