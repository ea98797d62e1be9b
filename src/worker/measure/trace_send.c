// Sends a trace to the kernel process in the form of protocol/activity.h, a piece at a time, so
// that a long one is never held twice here.
#include "base/map.h"
#include "worker/measure/trace.h"
#include "worker/services.h"

enum { PIECE_BYTES = 1 << 20 };

typedef struct {
    Map places; // each name's index, plus one
    Buf text;
    uintptr_t count;
} Names;

static uint32_t name_index(Names *names, const char *name) {
    Str key = str_from(name);
    uintptr_t place = (uintptr_t)map_get(&names->places, key);
    if (!place) {
        place = ++names->count;
        map_put(&names->places, key, (const void *)place);
        buf_add(&names->text, (Str){name, key.len + 1});
    }
    return (uint32_t)(place - 1);
}

static uint64_t since(uint64_t origin, uint64_t time) {
    return time > origin ? time - origin : 0;
}

static Activity activity_of(const TraceEvent *event, uint64_t origin, Names *names) {
    Activity activity = {.start = since(origin, event->start),
                         .end = since(origin, event->end),
                         .issued = since(origin, event->issued),
                         .name = name_index(names, event->name),
                         .thread = event->thread,
                         .stream = event->stream,
                         .kind = (uint8_t)event->kind,
                         .in_graph = event->in_graph};
    if (event->kind == TRACE_KERNEL) {
        memcpy(&activity.kernel, &event->kernel, sizeof activity.kernel);
    } else if (trace_is_device_work(event)) {
        activity.bytes = event->transfer.bytes;
        activity.pageable = event->transfer.host_memory == HOST_MEMORY_PAGEABLE;
    } else {
        activity.color = event->color;
    }
    return activity;
}

static void send_piece(Buf *piece) {
    worker_show(&(WorkerMessage){MESSAGE_EVENTS, .text = buf_str(piece)});
    buf_free(piece);
}

void trace_send(const Trace *trace, uint64_t origin) {
    Names names = {0};
    Buf piece = {0};
    vec_each (event, &trace->events) {
        Activity activity = activity_of(event, origin, &names);
        buf_add(&piece, (Str){(const char *)&activity, sizeof activity});
        if (piece.len >= PIECE_BYTES) send_piece(&piece);
    }
    buf_add(&piece, buf_str(&names.text));
    send_piece(&piece);
    map_free(&names.places);
    buf_free(&names.text);
}
