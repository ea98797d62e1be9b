// The state of a running kernel, shared by the files that answer its requests.
#pragma once

#include "jupyter/history.h"
#include "jupyter/lifeline.h"
#include "jupyter/transport.h"
#include "session/session.h"

typedef struct Server Server;

typedef struct {
    Server *server;
    Message *message;
    bool aborted;     // it was in the queue when a cell failed or an interrupt came
    json_t *metadata; // for the reply; NULL unless a handler sets it
} Request;

struct Server {
    Transport *transport;
    Lifeline lifeline;
    Session *session;
    History history;
    Vec(Request) queue; // shell requests that were received and wait for their turn
    Frontend *cell;     // NULL between cells
    bool closing;
};

// Sleeps as transport_sleep does, then serves the control socket, signals and the launcher's death.
void server_wait(Server *server, Socket awaited, const struct pollfd *fds, size_t count,
                 int timeout_ms);
// Moves the shell requests that have arrived into the queue.
void server_fill_queue(Server *server);
// Marks all that has been sent so far as aborted, after a short wait for what is still on its way.
void server_abort_queue(Server *server);
void server_interrupt(Server *server);
void server_close(Server *server);

// Answers a request between its busy and idle statuses, and frees its message.
void request_answer(Request *request, Socket socket);
// The content of a reply to a request that failed, as a new reference.
json_t *request_error(const char *name, Str message);
// Runs a cell, and returns the content of the reply.
json_t *request_execute(Request *request);
