// One thread serves everything. Shell requests are answered one at a time from the main loop; a
// running cell keeps the rest alive by doing all its waiting in server_wait.
#include "jupyter/kernel.h"

#include "base/clock.h"
#include "jupyter/server.h"

#include <errno.h>
#include <stdio.h>

static void mark_aborted(Server *server) {
    vec_each (request, &server->queue) {
        request->aborted = true;
    }
}

void server_interrupt(Server *server) {
    // Between two cells of a Run All it stops the rest. On an idle kernel it does nothing.
    if (server->cell)
        server->cell->interrupted = true;
    else
        mark_aborted(server);
}

void server_close(Server *server) {
    server->closing = true;
    if (server->cell) server->cell->interrupted = server->cell->closing = true;
}

void server_wait(Server *server, Socket awaited, const struct pollfd *fds, size_t count,
                 int timeout_ms) {
    Vec(struct pollfd) watched = {0};
    for (size_t i = 0; i < LIFELINE_FDS; i++)
        vec_push(&watched, server->lifeline.fds[i]);
    for (size_t i = 0; i < count; i++)
        vec_push(&watched, fds[i]);
    transport_sleep(server->transport, awaited, watched.items, watched.len, timeout_ms);
    vec_free(&watched);

    LifelineNews news = lifeline_check(&server->lifeline);
    if (news.interrupt) server_interrupt(server);
    if (news.terminate) server_close(server);
    for (Message *message; (message = transport_receive(server->transport, SOCKET_CONTROL));)
        request_answer(&(Request){.server = server, .message = message}, SOCKET_CONTROL);
}

void server_fill_queue(Server *server) {
    while (transport_ready(server->transport, SOCKET_SHELL)) {
        Message *message = transport_receive(server->transport, SOCKET_SHELL);
        if (message) vec_push(&server->queue, (Request){.server = server, .message = message});
    }
}

// A quick failure can beat the rest of a Run All to the socket. Waiting for it before the client
// hears of the failure means that nothing sent in answer to the failure can be aborted.
void server_abort_queue(Server *server) {
    enum { QUIET_MS = 25 };
    const double longest_wait = 1;
    double started = clock_seconds(), last_arrival = started;
    for (double now = started;
         now - last_arrival < QUIET_MS / 1000.0 && now - started < longest_wait;
         now = clock_seconds()) {
        size_t before = server->queue.len;
        server_wait(server, SOCKET_SHELL, NULL, 0, QUIET_MS);
        server_fill_queue(server);
        if (server->queue.len > before) last_arrival = clock_seconds();
    }
    mark_aborted(server);
}

static void answer_next(Server *server) {
    Request request = server->queue.items[0];
    memmove(server->queue.items, server->queue.items + 1, --server->queue.len * sizeof request);
    request_answer(&request, SOCKET_SHELL);
}

static void serve(Server *server) {
    transport_publish(server->transport, NULL, "status",
                      json_pack("{ss}", "execution_state", "starting"));
    server->session = session_new();
    session_warm_up(server->session);
    // A client that runs a whole notebook sends each cell within this time of the last reply.
    enum { PAUSE_MS = 20 };
    for (int timeout_ms = -1; !server->closing;) {
        server_wait(server, SOCKET_SHELL, NULL, 0, server->queue.len ? 0 : timeout_ms);
        server_fill_queue(server);
        if (server->closing) break;
        timeout_ms = server->queue.len ? PAUSE_MS : -1;
        if (server->queue.len)
            answer_next(server);
        else
            session_prepare(server->session);
    }
    session_free(server->session);
    vec_each (request, &server->queue) {
        message_free(request->message);
    }
    vec_free(&server->queue);
    history_free(&server->history);
}

static Transport *open_transport(const char *connection_file) {
    Arena arena = {0};
    Buf error = {0};
    Connection connection;
    Transport *transport = connection_read(connection_file, &arena, &connection, &error)
                               ? transport_open(&connection, &error)
                               : NULL;
    if (!transport) fprintf(stderr, "cudacell: %s: %s\n", connection_file, buf_text(&error));
    buf_free(&error);
    arena_free(&arena);
    return transport;
}

int kernel_run(const char *connection_file) {
    // Cells and commands inherit it, and their input comes from the client alone.
    if (!freopen("/dev/null", "r", stdin)) return EXIT_FAILURE;
    Server server = {0};
    if (!lifeline_open(&server.lifeline))
        fprintf(stderr, "cudacell: cannot watch for signals: %s\n", strerror(errno));
    else if (server.lifeline.orphaned)
        fputs("cudacell: the process that JPY_PARENT_PID names has ended\n", stderr);
    else if ((server.transport = open_transport(connection_file)))
        serve(&server);
    transport_close(server.transport);
    lifeline_close(&server.lifeline);
    return server.closing ? EXIT_SUCCESS : EXIT_FAILURE;
}
