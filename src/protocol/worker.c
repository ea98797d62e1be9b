#include "protocol/worker.h"

#include "base/alloc.h"

static const char *const device_modes[] = {"auto", "gpu", "cpu"};

const char *device_mode_name(DeviceMode mode) {
    return device_modes[mode];
}

bool device_mode_parse(Str name, DeviceMode *mode) {
    for (*mode = 0; *mode < countof(device_modes); ++*mode)
        if (str_is(name, device_modes[*mode])) return true;
    *mode = DEVICE_AUTO;
    return false;
}

static void code_greeting(Codec *codec, Greeting *greeting) {
    codec_bool(codec, &greeting->has_device);
    codec_bool(codec, &greeting->is_gpu);
    codec_str(codec, &greeting->name);
    codec_int(codec, &greeting->architecture);
    codec_int(codec, &greeting->driver_version);
    codec_str(codec, &greeting->obstacle);
    codec_str(codec, &greeting->host_python);
}

static void code_kernel(Codec *codec, KernelLink *kernel) {
    codec_str(codec, &kernel->key);
    codec_str(codec, &kernel->name);
    codec_str(codec, &kernel->symbol);
    codec_str(codec, &kernel->lowered);
    codec_u64(codec, &kernel->address);
    codec_u64(codec, &kernel->slot);
    codec_u64(codec, &kernel->version);
    codec_bool(codec, &kernel->is_held);
}

static void code_kernel_version(Codec *codec, KernelVersion *kernel) {
    codec_str(codec, &kernel->key);
    codec_u64(codec, &kernel->version);
}

static void code_variable(Codec *codec, VariableLink *variable) {
    codec_u64(codec, &variable->id);
    codec_str(codec, &variable->name);
    codec_str(codec, &variable->lowered);
    codec_enum(codec, &variable->space, SPACE_COUNT);
    codec_u64(codec, &variable->size);
    codec_bool(codec, &variable->is_home);
    codec_bool(codec, &variable->is_handed_over);
    codec_str(codec, &variable->pointer);
    codec_str(codec, &variable->shadow);
}

static void code_address(Codec *codec, AddressLink *address) {
    codec_u64(codec, &address->holder);
    codec_u64(codec, &address->offset);
    codec_u64(codec, &address->target);
    codec_u64(codec, &address->addend);
}

static void code_direct_use(Codec *codec, DirectUse *use) {
    codec_u64(codec, &use->offset);
    codec_bool(codec, &use->is_relative);
}

static void code_static(Codec *codec, StaticLink *link) {
    codec_str(codec, &link->symbol);
    codec_str(codec, &link->key);
    codec_bool(codec, &link->is_new);
    codec_bool(codec, &link->holds_back);
    codec_bool(codec, &link->follows_libraries);
    codec_str(codec, &link->library_symbol);
    codec_bool(codec, &link->replaces_library);
    codec_u64(codec, &link->address);
    codec_list(codec, &link->uses, code_direct_use);
}

static void code_python(Codec *codec, PythonRun *python) {
    codec_str(codec, &python->task);
    codec_str(codec, &python->executable);
    codec_str(codec, &python->package_folder);
    codec_bool(codec, &python->has_setup);
    codec_bool(codec, &python->has_check);
    codec_bool(codec, &python->keeps_checks);
}

static void code_provided(Codec *codec, ProvidedSymbol *provided) {
    codec_str(codec, &provided->symbol);
    codec_str(codec, &provided->variable);
    codec_u64(codec, &provided->address);
}

static void code_run(Codec *codec, RunRequest *run) {
    codec_str(codec, &run->label);
    codec_str(codec, &run->object_path);
    codec_bool(codec, &run->is_program);
    codec_bool(codec, &run->is_sweep_point);
    codec_str(codec, &run->handover_path);
    codec_bool(codec, &run->is_binding);
    codec_bool(codec, &run->flushes_on_host);
    codec_bool(codec, &run->binds_lazily);
    codec_u64(codec, &run->initializer_bytes);
    codec_u64(codec, &run->main_address);
    codec_strs(codec, &run->libraries);
    codec_str(codec, &run->module);
    codec_str(codec, &run->ptx);
    codec_bool(codec, &run->is_from_nvcc);
    codec_bool(codec, &run->copies_variables);
    codec_list(codec, &run->kernels, code_kernel);
    codec_list(codec, &run->held_kernels, code_kernel_version);
    codec_list(codec, &run->variables, code_variable);
    codec_list(codec, &run->addresses, code_address);
    codec_list(codec, &run->statics, code_static);
    codec_list(codec, &run->provided, code_provided);
    codec_strs(codec, &run->arguments);
    codec_str(codec, &run->directory);
    codec_strs(codec, &run->environment);
    codec_enum(codec, &run->checks.mode, SANITIZE_MODE_COUNT);
    codec_int(codec, &run->checks.set);
    measure_request_code(codec, &run->measure);
    code_python(codec, &run->python);
}

static void code_incident(Codec *codec, Incident *incident) {
    codec_str(codec, &incident->text);
    codec_list(codec, &incident->frames, codec_u64);
}

static void code_new_variable(Codec *codec, NewVariable *variable) {
    codec_str(codec, &variable->name);
    codec_str(codec, &variable->type);
    codec_u64(codec, &variable->generation);
    codec_u64(codec, &variable->size);
    codec_bool(codec, &variable->has_destructor);
    codec_u64(codec, &variable->alignment);
}

static void code_last_launch(Codec *codec, LastLaunch *launch) {
    codec_str(codec, &launch->symbol);
    codec_u64(codec, &launch->order);
    codec_int(codec, &launch->threads);
    codec_int(codec, &launch->dynamic_shared_bytes);
}

static void code_ending(Codec *codec, Ending *ending) {
    codec_enum(codec, &ending->failure, FAILURE_KIND_COUNT);
    codec_int(codec, &ending->status);
    code_incident(codec, &ending->error);
    code_incident(codec, &ending->warning);
    codec_str(codec, &ending->findings);
    codec_bool(codec, &ending->has_launched);
    codec_bool(codec, &ending->has_filled_graph);
    codec_bool(codec, &ending->is_loaded);
    codec_bool(codec, &ending->is_fatal);
    codec_bool(codec, &ending->is_initialized);
    codec_u64(codec, &ending->steps_done);
    codec_list(codec, &ending->variables, code_new_variable);
    measurement_code(codec, &ending->measurement);
    codec_list(codec, &ending->launches, code_last_launch);
    codec_str(codec, &ending->handover.path);
    codec_list(codec, &ending->handover.variables, codec_u64);
    codec_list(codec, &ending->handover.symbols, codec_u64);
}

static void code_message(Codec *codec, WorkerMessage *message) {
    codec_enum(codec, &message->kind, MESSAGE_KIND_COUNT);
    switch (message->kind) {
    case MESSAGE_GREETING: code_greeting(codec, &message->greeting); break;
    case MESSAGE_RUN: code_run(codec, &message->run); break;
    case MESSAGE_DESTROY: codec_list(codec, &message->destroy, codec_u64); break;
    case MESSAGE_FIGURE: figure_code(codec, &message->figure); break;
    case MESSAGE_CALL_ENDING:
        code_ending(codec, &message->ending);
        codec_str(codec, &message->ending.object_path);
        break;
    case MESSAGE_ENDING: code_ending(codec, &message->ending); break;
    case MESSAGE_VALUE:
    case MESSAGE_EVENTS:
    case MESSAGE_NOTE:
    case MESSAGE_ASK:
    case MESSAGE_ADOPT:
    case MESSAGE_ANSWER: codec_str(codec, &message->text); break;
    case MESSAGE_PROMPT:
    case MESSAGE_LIST_LAUNCHES:
    case MESSAGE_END_SWEEP:
    case MESSAGE_KIND_COUNT: break;
    }
}

void worker_message_encode(const WorkerMessage *message, Buf *out) {
    Codec codec = codec_encoder(out);
    code_message(&codec, (WorkerMessage *)message);
}

bool worker_message_decode(Str bytes, Arena *arena, WorkerMessage *message) {
    Codec codec = codec_decoder(bytes, arena);
    memset(message, 0, sizeof *message);
    code_message(&codec, message);
    return codec_decoded(&codec);
}

bool worker_message_send(int fd, const WorkerMessage *message) {
    Buf bytes = {0};
    worker_message_encode(message, &bytes);
    bool sent = channel_send(fd, buf_str(&bytes));
    buf_free(&bytes);
    return sent;
}

Receipt worker_message_receive(int fd, Frontend *frontend, Arena *arena, WorkerMessage *message) {
    Buf bytes = {0};
    Receipt receipt = channel_receive(fd, frontend, &bytes);
    if (receipt == RECEIVED && !worker_message_decode(buf_str(&bytes), arena, message))
        receipt = RECEIVED_MALFORMED;
    buf_free(&bytes);
    return receipt;
}
