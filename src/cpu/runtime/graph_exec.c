// An executable graph is a sorted clone. A launch queues its nodes in that order on one stream:
// kernels take turns on this device anyway, so running branches side by side would gain nothing.
#include "cpu/runtime/capture.h"
#include "cpu/runtime/event.h"
#include "cpu/runtime/pool.h"
#include "cpu/runtime/registry.h"

typedef struct CUgraphExec_st {
    Graph *graph;
    unsigned long long flags;
} GraphExec;

static Registry execs;

static cudaError_t check(cudaGraphExec_t exec) {
    REQUIRE_VALUE(exec && registry_get(&execs, exec));
    return cudaSuccess;
}

static cudaError_t enqueue(const Graph *graph, Stream *stream, bool auto_free);

static cudaError_t enqueue_work(Work *work, Stream *stream, bool auto_free) {
    switch (work->type) {
    case cudaGraphNodeTypeEmpty: return cudaSuccess;
    case cudaGraphNodeTypeGraph: return enqueue(work->child, stream, auto_free);
    case cudaGraphNodeTypeEventRecord:
    case cudaGraphNodeTypeWaitEvent: return event_enqueue(stream, work);
    case cudaGraphNodeTypeMemAlloc: return pool_replay_allocation(work, auto_free);
    case cudaGraphNodeTypeMemFree: return pool_free_in_order(work->freed, stream);
    default: stream_enqueue(stream, work, NULL); return cudaSuccess;
    }
}

// For racecheck, a node comes after only those that it depends on.
static cudaError_t enqueue(const Graph *graph, Stream *stream, bool auto_free) {
    Order start = stream->order, end = start;
    Order *after = alloc_zeroed((graph->nodes.len + 1) * sizeof *after); // by index
    cudaError_t error = cudaSuccess;
    for (size_t i = 0; i < graph->order.len && !error; i++) {
        const Node *node = graph->order.items[i];
        stream->order = start;
        vec_each (dependency, &node->dependencies)
            stream->order = order_union(stream->order, after[(*dependency)->index]);
        if (!node->disabled) error = enqueue_work(node->work, stream, auto_free);
        after[node->index] = stream->order;
        end = order_union(end, stream->order);
    }
    stream->order = end;
    free(after);
    return error;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t exec, cudaStream_t handle) {
    ENTER();
    Stream *stream;
    TRY(check(exec));
    TRY(stream_use(handle, &stream));
    TRY(capture_forbid_in(stream));
    hazard_expect_overlap();
    caller.launches_graph = true;
    cudaError_t error =
        enqueue(exec->graph, stream, exec->flags & cudaGraphInstantiateFlagAutoFreeOnLaunch);
    caller.launches_graph = false;
    return error ? error : task_wait_for_room();
}

cudaError_t cudaGraphUpload(cudaGraphExec_t exec, cudaStream_t handle) {
    ENTER();
    Stream *stream;
    TRY(check(exec));
    return stream_use(handle, &stream);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *handle, cudaGraph_t graph,
                                 unsigned long long flags) {
    ENTER();
    TRY(graph_check(graph));
    if (flags & cudaGraphInstantiateFlagDeviceLaunch)
        return call_unsupported("cudaGraphInstantiateFlagDeviceLaunch");
    unsigned long long known = cudaGraphInstantiateFlagAutoFreeOnLaunch |
                               cudaGraphInstantiateFlagUpload |
                               cudaGraphInstantiateFlagUseNodePriority;
    REQUIRE_VALUE(handle && !(flags & ~known));
    Graph *clone = graph_clone(graph);
    if (!graph_sort(clone)) {
        graph_destroy(clone);
        return call_fail(cudaErrorInvalidValue);
    }
    GraphExec *exec = alloc_zeroed(sizeof *exec);
    *exec = (GraphExec){clone, flags & ~(unsigned long long)cudaGraphInstantiateFlagUpload};
    registry_put(&execs, exec, exec);
    *handle = exec;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *handle, cudaGraph_t graph,
                                          unsigned long long flags) {
    TRACED();
    return cudaGraphInstantiate(handle, graph, flags);
}

cudaError_t cudaGraphInstantiateWithParams(cudaGraphExec_t *handle, cudaGraph_t graph,
                                           cudaGraphInstantiateParams *params) {
    TRACED();
    REQUIRE_VALUE(params);
    cudaError_t error = cudaGraphInstantiate(handle, graph, params->flags);
    params->errNode_out = NULL;
    params->result_out = error ? cudaGraphInstantiateError : cudaGraphInstantiateSuccess;
    return error;
}

cudaError_t cudaGraphExecGetFlags(cudaGraphExec_t exec, unsigned long long *flags) {
    ENTER();
    REQUIRE_VALUE(flags);
    TRY(check(exec));
    *flags = exec->flags;
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t handle) {
    ENTER();
    GraphExec *exec = registry_take(&execs, handle);
    REQUIRE_VALUE(exec);
    graph_destroy(exec->graph);
    free(exec);
    return cudaSuccess;
}

// ---- Changes after instantiation

static cudaGraphExecUpdateResultInfo compare_graphs(const Graph *old, const Graph *new);

static cudaGraphExecUpdateResultInfo compare_nodes(const Node *old, Node *new) {
    cudaGraphExecUpdateResultInfo info = {cudaGraphExecUpdateErrorTopologyChanged, new, NULL};
    if (old->dependencies.len != new->dependencies.len) return info;
    for (size_t i = 0; i < new->dependencies.len; i++) {
        info.errorFromNode = new->dependencies.items[i];
        if (old->dependencies.items[i]->index != info.errorFromNode->index) return info;
    }
    if (old->work->type != new->work->type)
        return (cudaGraphExecUpdateResultInfo){cudaGraphExecUpdateErrorNodeTypeChanged, new, NULL};
    if (old->work->type == cudaGraphNodeTypeGraph)
        return compare_graphs(old->work->child, new->work->child);
    return (cudaGraphExecUpdateResultInfo){.result = cudaGraphExecUpdateSuccess};
}

// Nodes are paired in the order of their creation.
static cudaGraphExecUpdateResultInfo compare_graphs(const Graph *old, const Graph *new) {
    cudaGraphExecUpdateResultInfo info = {.result = cudaGraphExecUpdateSuccess};
    if (old->nodes.len != new->nodes.len) info.result = cudaGraphExecUpdateErrorTopologyChanged;
    for (size_t i = 0; i < new->nodes.len && !info.result; i++)
        info = compare_nodes(old->nodes.items[i], new->nodes.items[i]);
    return info;
}

// Gives `node` work that compares equal in shape to its own.
static cudaError_t update_node(Node *node, Work *work) {
    if (work->type != cudaGraphNodeTypeGraph) return graph_set_work(node, work);
    vec_each (inner, &node->work->child->nodes)
        TRY(update_node(*inner, work->child->nodes.items[(*inner)->index]->work));
    return cudaSuccess;
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t exec, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo *info) {
    ENTER();
    REQUIRE_VALUE(info);
    TRY(check(exec));
    TRY(graph_check(graph));
    *info = compare_graphs(exec->graph, graph);
    REQUIRE(info->result == cudaGraphExecUpdateSuccess, cudaErrorGraphExecUpdateFailure);
    vec_each (node, &exec->graph->nodes)
        TRY(update_node(*node, graph->nodes.items[(*node)->index]->work));
    return cudaSuccess;
}

cudaError_t graph_exec_set_work(cudaGraphExec_t exec, cudaGraphNode_t node, Work *work) {
    Node *own;
    TRY(check(exec));
    TRY(graph_find_clone(exec->graph, node, &own));
    REQUIRE_VALUE(own->work->type == work->type);
    if (work->type == cudaGraphNodeTypeGraph)
        REQUIRE_VALUE(!compare_graphs(own->work->child, work->child).result);
    return update_node(own, work);
}

static cudaError_t find_switchable(cudaGraphExec_t exec, cudaGraphNode_t node, Node **own) {
    TRY(check(exec));
    TRY(graph_find_clone(exec->graph, node, own));
    enum cudaGraphNodeType type = (*own)->work->type;
    REQUIRE_VALUE(type == cudaGraphNodeTypeKernel || type == cudaGraphNodeTypeMemcpy ||
                  type == cudaGraphNodeTypeMemset);
    return cudaSuccess;
}

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t exec, cudaGraphNode_t node, unsigned enabled) {
    ENTER();
    Node *own;
    TRY(find_switchable(exec, node, &own));
    own->disabled = !enabled;
    return cudaSuccess;
}

cudaError_t cudaGraphNodeGetEnabled(cudaGraphExec_t exec, cudaGraphNode_t node, unsigned *enabled) {
    ENTER();
    Node *own;
    REQUIRE_VALUE(enabled);
    TRY(find_switchable(exec, node, &own));
    *enabled = !own->disabled;
    return cudaSuccess;
}
