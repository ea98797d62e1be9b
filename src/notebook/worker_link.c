// Requests and answers go over a socket, and the code's own output over two pipes. The worker waits
// for an answer to each message, so emptying the pipes first keeps text and displays in order.
#include "notebook/worker_link.h"

#include "base/channel.h"
#include "base/clock.h"
#include "report/show.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

// How long an interrupted cell gets to reach a safe point, and its kernels to end.
static const double grace_seconds = 0.8;

enum { REMINDER_MS = 20, LIVENESS_MS = 250 };

static uint64_t hash_environment(void) {
    uint64_t hash = 1;
    for (char **entry = environ; *entry; entry++)
        hash = str_hash(str_from(*entry), hash);
    return hash;
}

bool worker_has_environment(const WorkerLink *worker) {
    return worker->environment_hash == hash_environment();
}

bool worker_start(WorkerLink *worker, Toolchain *tools, const DeviceChoice *device,
                  Failure *failure) {
    char index[16];
    snprintf(index, sizeof index, "%d", device->index);
    char *program = alloc_printf("%s/cudacell-worker", tools->resources),
         *executor = alloc_printf("%s/libcudacell_cpu.so", tools->resources);
    const char *own[] = {program,  device->mode,
                         index,    tools->cudart ? tools->cudart : "",
                         executor, tools->cupti ? tools->cupti : "",
                         NULL};
    Argv command = {0};
    for (const char *const *word = worker->launcher; word && *word; word++)
        vec_push(&command, *word);
    for (size_t i = 0; i < countof(own); i++)
        vec_push(&command, own[i]);
    bool ok =
        subprocess_start(&worker->process,
                         &(SubprocessSpec){.argv = command.items, .channel = true}) ||
        failure_set(failure, "SetupError", "cannot run %s: %s", command.items[0], strerror(errno));
    worker->environment_hash = hash_environment();
    vec_free(&command);
    free(program);
    free(executor);
    return ok;
}

static bool is_under_outside_profiler(void) {
    return getenv("NVTX_INJECTION64_PATH") || getenv("CUDA_INJECTION64_PATH");
}

void worker_dismiss(WorkerLink *worker) {
    // A profiler saves its last records as a process exits, and loses them to a kill.
    const double seconds_to_save = 5;
    Subprocess *process = &worker->process;
    if (process->pid && worker->greeting && is_under_outside_profiler()) {
        shutdown(process->channel, SHUT_WR);
        for (double limit = clock_seconds() + seconds_to_save;
             !subprocess_ended(process) && clock_seconds() < limit;)
            poll(NULL, 0, 1);
    }
    subprocess_kill(process);
}

void worker_stop(WorkerLink *worker) {
    subprocess_stop(&worker->process);
    json_decref(worker->greeting);
    buf_free(&worker->partial[STREAM_OUT]);
    buf_free(&worker->partial[STREAM_ERR]);
    *worker = (WorkerLink){.process = worker->process};
}

bool worker_await_greeting(WorkerLink *worker, Frontend *frontend, Failure *failure) {
    struct pollfd channel = {worker->process.channel, POLLIN, 0};
    while (!worker->greeting && !frontend->interrupted &&
           frontend->wait(frontend, &channel, 1, -1) <= 0) {
    }
    if (!worker->greeting && frontend->interrupted) return failure_interrupted(failure);
    if (!worker->greeting) worker->greeting = channel_receive(channel.fd, NULL);
    if (worker->greeting && !json_object_get(worker->greeting, "error")) return true;
    if (worker->greeting) {
        failure_set(failure, "NoDevice", "%s", json_get_str(worker->greeting, "error").data);
    } else {
        failure_set(failure, "SetupError", "the worker process could not start\n");
        subprocess_finish(&worker->process, frontend, &failure->message);
    }
    worker_stop(worker);
    return false;
}

// How many last bytes could be the first part of a label.
static size_t unfinished_label(Str text) {
    for (size_t count = text.len < LABEL_LENGTH ? text.len : LABEL_LENGTH - 1; count > 0; count--) {
        Str tail = str_slice(text, text.len - count, text.len);
        if (str_starts(tail, LABEL_START) || strncmp(LABEL_START, tail.data, count) == 0)
            return count;
    }
    return 0;
}

// With `all`, empties the pipes: the worker is waiting, or gone.
static void relay_output(WorkerLink *worker, const Labels *labels, Frontend *frontend, bool all) {
    enum { READS_TO_EMPTY = 32 }; // a thread of the user's may never stop writing
    for (Stream stream = STREAM_OUT; stream <= STREAM_ERR; stream++) {
        Buf *bytes = &worker->partial[stream], resolved = {0};
        bool got = subprocess_read(&worker->process, stream, bytes);
        for (int reads = 0;
             all && reads < READS_TO_EMPTY && subprocess_read(&worker->process, stream, bytes);
             reads++) {
        }
        size_t ready = bytes->len - (got && !all ? unfinished_label(buf_str(bytes)) : 0);
        labels_resolve(labels, str_slice(buf_str(bytes), 0, ready), &resolved);
        buf_drop_front(bytes, ready);
        if (resolved.len) frontend->write(frontend, stream, buf_str(&resolved));
        buf_free(&resolved);
    }
}

static void serve(WorkerLink *worker, const json_t *message, Str payload, Frontend *frontend) {
    Buf line = {0};
    if (str_is(json_get_str(message, "type"), "input")) {
        if (frontend->read_line(frontend, &line)) buf_putc(&line, '\n');
        // At once, or the code would go on for a moment as if its input had ended.
        if (frontend->interrupted) tgkill(worker->process.pid, worker->process.pid, SIGINT);
    } else if (json_get_bool(message, "value")) {
        frontend->display(frontend, &(Display){.kind = DISPLAY_RESULT, .text = payload});
    } else if (json_get_bool(message, "attachment")) {
        if (worker->attachment) buf_add(worker->attachment, payload);
    } else {
        report_show(frontend, message, payload);
    }
    channel_send(worker->process.channel, json_object(), buf_str(&line));
    buf_free(&line);
}

// The worker follows %cd and %env.
static void add_surroundings(WorkerLink *worker, json_t *request) {
    char *here = getcwd(NULL, 0);
    if (here) json_object_set_new(request, "directory", json_text(str_from(here)));
    free(here);
    if (worker_has_environment(worker)) return;
    worker->environment_hash = hash_environment();
    json_t *environment = json_array();
    for (char **entry = environ; *entry; entry++)
        json_array_append_new(environment, json_string(*entry));
    json_object_set_new(request, "environment", environment);
}

// A process closes its channel a moment before its status is there to read.
static void await_status(const Subprocess *process, Frontend *frontend) {
    const double longest_wait = 2;
    for (double limit = clock_seconds() + longest_wait;
         !subprocess_ended(process) && clock_seconds() < limit;)
        frontend->wait(frontend, NULL, 0, 1);
}

json_t *worker_exchange(WorkerLink *worker, json_t *request, Str payload, const Labels *labels,
                        Frontend *frontend, Buf *text) {
    Subprocess *process = &worker->process;
    if (str_is(json_get_str(request, "type"), "run")) add_surroundings(worker, request);
    bool connected = channel_send(process->channel, request, payload);
    for (double deadline = 0;
         connected && !frontend->closing && (deadline == 0 || clock_seconds() < deadline);) {
        if (frontend->interrupted) {
            if (deadline == 0) deadline = clock_seconds() + grace_seconds;
            tgkill(process->pid, process->pid, SIGINT);
        }
        struct pollfd fds[] = {{process->channel, POLLIN, 0},
                               {process->output[0], POLLIN, 0},
                               {process->output[1], POLLIN, 0}};
        bool holding = worker->partial[STREAM_OUT].len || worker->partial[STREAM_ERR].len;
        frontend->wait(frontend, fds, countof(fds),
                       frontend->interrupted || holding ? REMINDER_MS : LIVENESS_MS);
        relay_output(worker, labels, frontend, fds[0].revents);
        if (!fds[0].revents) {
            // A child that the user forked can hold the channel open after the worker's end.
            connected = !subprocess_ended(process) || poll(fds, 1, 0) > 0;
            continue;
        }
        buf_truncate(text, 0);
        json_t *message = channel_receive(process->channel, text);
        if (str_is(json_get_str(message, "type"), "done")) return message;
        connected = message != NULL;
        if (connected) serve(worker, message, buf_str(text), frontend);
        json_decref(message);
    }
    if (!connected) await_status(process, frontend);
    relay_output(worker, labels, frontend, true);
    worker_stop(worker);
    return NULL;
}
