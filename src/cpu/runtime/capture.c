// While a stream is being captured its work becomes nodes of a graph. Other streams join by waiting
// for an event recorded there, and must lead back to the first before the capture ends.
#include "cpu/runtime/capture.h"

struct Capture {
    unsigned long long id;
    Graph *graph;
    bool owns_graph, invalidated;
    enum cudaStreamCaptureMode mode;
    pthread_t thread;
    Stream *origin;
    Vec(Stream *) streams; // the origin too
    Capture *next;
};

static Capture *captures;
static unsigned long long last_id;
static _Thread_local enum cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

unsigned long long capture_id(const Capture *capture) {
    return capture->id;
}

Capture *capture_with_id(unsigned long long id) {
    Capture *capture = captures;
    while (capture && capture->id != id)
        capture = capture->next;
    return capture;
}

static void enlist(Capture *capture, Stream *stream) {
    stream->capture = capture;
    vec_push(&capture->streams, stream);
}

static void end(Capture *capture) {
    Capture **link = &captures;
    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    vec_each (stream, &capture->streams) {
        (*stream)->capture = NULL;
        vec_free(&(*stream)->frontier);
    }
    capture->graph->being_captured = false;
    if (capture->owns_graph) graph_destroy(capture->graph);
    vec_free(&capture->streams);
    free(capture);
}

cudaError_t capture_add(Stream *stream, Work *work) {
    Node *node;
    TRY(graph_add(stream->capture->graph, stream->frontier.items, stream->frontier.len, work,
                  &node));
    stream->frontier.len = 0;
    vec_push(&stream->frontier, node);
    return cudaSuccess;
}

cudaError_t capture_join(Stream *stream, unsigned long long id, const NodeList *nodes) {
    Capture *capture = capture_with_id(id);
    REQUIRE_VALUE(capture);
    if (stream_is_legacy(stream))
        return capture_invalidate(capture, cudaErrorStreamCaptureImplicit);
    if (stream->capture && stream->capture != capture) {
        capture->invalidated = true;
        return capture_invalidate(stream->capture, cudaErrorStreamCaptureMerge);
    }
    if (!stream->capture) enlist(capture, stream);
    node_list_merge(&stream->frontier, nodes->items, nodes->len);
    return cudaSuccess;
}

void capture_forget(Stream *stream) {
    Capture *capture = stream->capture;
    if (!capture) return;
    if (capture->origin == stream) {
        end(capture);
        return;
    }
    vec_each (member, &capture->streams)
        if (*member == stream) *member = capture->streams.items[--capture->streams.len];
    vec_free(&stream->frontier);
}

// ---- What a capture forbids

cudaError_t capture_invalidate(Capture *capture, cudaError_t error) {
    if (capture) capture->invalidated = true;
    return call_fail(error);
}

static cudaError_t invalidate_each(bool (*forbids)(const Capture *capture), cudaError_t error) {
    cudaError_t result = cudaSuccess;
    for (Capture *capture = captures; capture; capture = capture->next)
        if (!forbids || forbids(capture)) result = capture_invalidate(capture, error);
    return result;
}

static bool involves_legacy_stream(const Capture *capture) {
    vec_each (stream, &capture->streams)
        if (!((*stream)->flags & cudaStreamNonBlocking)) return true;
    return false;
}

static bool restricts_this_thread(const Capture *capture) {
    if (thread_mode == cudaStreamCaptureModeRelaxed) return false;
    if (pthread_equal(capture->thread, pthread_self()))
        return capture->mode != cudaStreamCaptureModeRelaxed;
    return capture->mode == cudaStreamCaptureModeGlobal &&
           thread_mode == cudaStreamCaptureModeGlobal;
}

cudaError_t capture_check_use(Stream *stream) {
    if (stream_is_legacy(stream))
        return invalidate_each(involves_legacy_stream, cudaErrorStreamCaptureImplicit);
    REQUIRE(!stream->capture || !stream->capture->invalidated, cudaErrorStreamCaptureInvalidated);
    return cudaSuccess;
}

cudaError_t capture_forbid_in(Stream *stream) {
    if (!stream->capture) return cudaSuccess;
    return capture_invalidate(stream->capture, cudaErrorStreamCaptureUnsupported);
}

cudaError_t capture_forbid_unsafe_call(void) {
    return invalidate_each(restricts_this_thread, cudaErrorStreamCaptureUnsupported);
}

cudaError_t capture_forbid_any(void) {
    return invalidate_each(NULL, cudaErrorStreamCaptureUnsupported);
}

// ---- The API

static bool is_mode(enum cudaStreamCaptureMode mode) {
    return (unsigned)mode <= cudaStreamCaptureModeRelaxed;
}

// Makes a graph of its own when `graph` is NULL.
static cudaError_t begin(cudaStream_t handle, enum cudaStreamCaptureMode mode, Graph *graph,
                         Stream **stream) {
    TRY(stream_find(handle, stream));
    REQUIRE(!stream_is_legacy(*stream), cudaErrorStreamCaptureUnsupported);
    REQUIRE_VALUE(is_mode(mode));
    REQUIRE(!(*stream)->capture && !(graph && graph->being_captured), cudaErrorIllegalState);
    Capture *capture = alloc_zeroed(sizeof *capture);
    *capture = (Capture){.id = ++last_id,
                         .graph = graph ? graph : graph_create(),
                         .owns_graph = !graph,
                         .mode = mode,
                         .thread = pthread_self(),
                         .origin = *stream,
                         .next = captures};
    capture->graph->being_captured = true;
    captures = capture;
    enlist(capture, *stream);
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, enum cudaStreamCaptureMode mode) {
    ENTER();
    Stream *stream;
    return begin(handle, mode, NULL, &stream);
}

cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t handle, cudaGraph_t graph,
                                          const cudaGraphNode_t *nodes,
                                          const cudaGraphEdgeData *edges, size_t count,
                                          enum cudaStreamCaptureMode mode) {
    ENTER();
    Stream *stream;
    TRY(graph_check_nodes(graph, nodes, count));
    TRY(graph_check_edge_data(edges, count));
    TRY(begin(handle, mode, graph, &stream));
    node_list_merge(&stream->frontier, nodes, count);
    return cudaSuccess;
}

// Whether the origin follows all that the other streams did.
static bool is_joined(const Capture *capture) {
    bool *reached = graph_ancestors(capture->graph, &capture->origin->frontier);
    bool joined = true;
    vec_each (stream, &capture->streams)
        vec_each (node, &(*stream)->frontier)
            joined = joined && reached[(*node)->index];
    free(reached);
    return joined;
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t *graph) {
    ENTER();
    Stream *stream;
    TRY(stream_find(handle, &stream));
    Capture *capture = stream->capture;
    REQUIRE(capture, cudaErrorIllegalState);
    if (capture->origin != stream)
        return capture_invalidate(capture, cudaErrorStreamCaptureUnmatched);
    if (capture->mode != cudaStreamCaptureModeRelaxed &&
        !pthread_equal(capture->thread, pthread_self()))
        return capture_invalidate(capture, cudaErrorStreamCaptureWrongThread);

    cudaError_t error = capture->invalidated ? cudaErrorStreamCaptureInvalidated
                        : is_joined(capture) ? cudaSuccess
                                             : cudaErrorStreamCaptureUnjoined;
    if (graph) *graph = error ? NULL : capture->graph;
    if (graph && !error) capture->owns_graph = false;
    end(capture);
    return call_fail(error);
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t handle, enum cudaStreamCaptureStatus *status,
                                     unsigned long long *id, cudaGraph_t *graph,
                                     const cudaGraphNode_t **nodes, const cudaGraphEdgeData **edges,
                                     size_t *count) {
    ENTER();
    Stream *stream;
    REQUIRE_VALUE(status);
    TRY(stream_find(handle, &stream));
    if (stream_is_legacy(stream))
        for (const Capture *other = captures; other; other = other->next)
            REQUIRE(!involves_legacy_stream(other), cudaErrorStreamCaptureImplicit);
    const Capture *capture = stream->capture;
    *status = !capture               ? cudaStreamCaptureStatusNone
              : capture->invalidated ? cudaStreamCaptureStatusInvalidated
                                     : cudaStreamCaptureStatusActive;
    if (id) *id = capture ? capture->id : 0;
    if (graph) *graph = capture ? capture->graph : NULL;
    if (nodes) *nodes = stream->frontier.items;
    if (edges) *edges = NULL; // which stands for edges of the default type
    if (count) *count = stream->frontier.len;
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle, enum cudaStreamCaptureStatus *status) {
    TRACED();
    return cudaStreamGetCaptureInfo(handle, status, NULL, NULL, NULL, NULL, NULL);
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t handle, cudaGraphNode_t *nodes,
                                                const cudaGraphEdgeData *edges, size_t count,
                                                unsigned flags) {
    ENTER();
    Stream *stream;
    REQUIRE_VALUE(flags <= cudaStreamSetCaptureDependencies);
    TRY(stream_use(handle, &stream));
    REQUIRE(stream->capture, cudaErrorIllegalState);
    TRY(graph_check_nodes(stream->capture->graph, nodes, count));
    TRY(graph_check_edge_data(edges, count));
    if (flags == cudaStreamSetCaptureDependencies) stream->frontier.len = 0;
    node_list_merge(&stream->frontier, nodes, count);
    return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode) {
    REQUIRE_VALUE(mode && is_mode(*mode));
    enum cudaStreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return cudaSuccess;
}
