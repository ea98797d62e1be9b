#include "worker/graphs.h"

#include "base/alloc.h"
#include "worker/runtime.h"
#include "worker/services.h"
#include "worker/stand_in.h"

#include <stdatomic.h>

typedef struct cudaKernelNodeParams Parameters;

static atomic_bool is_filled;
static _Thread_local cudaStream_t capturing; // where the latest capture began

static cudaError_t begin_capture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    is_filled = true;
    cudaError_t error = runtime.cudaStreamBeginCapture(stream, mode);
    if (!error) capturing = stream;
    return error;
}

static cudaError_t begin_capture_per_thread(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    return begin_capture(stream ? stream : cudaStreamPerThread, mode);
}

static cudaError_t add_node(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after,
                            size_t count, const Parameters *parameters) {
    is_filled = true;
    return runtime.cudaGraphAddKernelNode(node, graph, after, count, parameters);
}

static cudaError_t set_node(cudaGraphNode_t node, const Parameters *parameters) {
    is_filled = true;
    return runtime.cudaGraphKernelNodeSetParams(node, parameters);
}

static cudaError_t set_executable_node(cudaGraphExec_t graph, cudaGraphNode_t node,
                                       const Parameters *parameters) {
    is_filled = true;
    return runtime.cudaGraphExecKernelNodeSetParams(graph, node, parameters);
}

void *graphs_stand_in(const char *symbol) {
    static const StandIn table[] = {
        {"cudaStreamBeginCapture", (void *)begin_capture},
        {"cudaStreamBeginCapture_ptsz", (void *)begin_capture_per_thread},
        {"cudaGraphAddKernelNode", (void *)add_node},
        {"cudaGraphKernelNodeSetParams", (void *)set_node},
        {"cudaGraphExecKernelNodeSetParams", (void *)set_executable_node},
    };
    return stand_in_find(table, countof(table), str_from(symbol));
}

bool graphs_take_filled(void) {
    return atomic_exchange(&is_filled, false);
}

void graphs_abandon_capture(void) {
    cudaGraph_t none = NULL;
    if (capturing) runtime.cudaStreamEndCapture(capturing, &none);
    capturing = NULL;
    worker_note("this cell ended during a stream capture, so the capture is lost; call "
                "cudaStreamBeginCapture and cudaStreamEndCapture in the same cell");
}
