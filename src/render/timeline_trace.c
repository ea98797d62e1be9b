// Chrome's trace-event JSON, which Perfetto opens. The host and the device are two processes, with
// a track for each thread and each stream, and an arrow leads from each call to its work.
//
// The complete events ("X") of one track must nest. One that would not, such as a started range
// that outlives the range around its start, becomes an asynchronous pair, which viewers lay out by
// themselves. The text is written directly: a tree of a million objects would take gigabytes.
#include "analysis/format.h"
#include "analysis/result.h"
#include "base/arena.h"
#include "base/file.h"
#include "base/json.h"
#include "render/timeline.h"

#include <errno.h>
#include <inttypes.h>

enum { HOST = 1, DEVICE = 2 };

typedef struct {
    uint32_t process, id; // with no padding, as the two are the key
    Vec(uint64_t) open;   // the ends of the events around the present one
} Track;

typedef struct {
    const Timeline *timeline;
    Buf text;
    char **quoted; // each name as JSON, once it was needed
    Map by_id;
    Vec(Track *) tracks;
    Arena arena;
} Writer;

static char *quote(const char *text) {
    json_t *string = json_text(str_from(text));
    char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    json_decref(string);
    return quoted;
}

static const char *quoted_name(Writer *writer, const Activity *event) {
    char **quoted = &writer->quoted[event->name];
    if (!*quoted) *quoted = quote(timeline_name(writer->timeline, event));
    return *quoted;
}

static void add_name(Writer *writer, const char *of, const Track *track, const char *name) {
    char *quoted = quote(name);
    buf_printf(
        &writer->text,
        "{\"ph\":\"M\",\"name\":\"%s_name\",\"pid\":%u,\"tid\":%u,\"args\":{\"name\":%s}},\n", of,
        track->process, track->id, quoted);
    free(quoted);
}

// Viewers take equal ids for one thread, even in different processes, and 0 for the idle thread.
static Track track_key(const Timeline *timeline, const Activity *event) {
    enum { FIRST_THREAD = 10, MIGRATION = 1 << 24, FIRST_STREAM };
    if (event->kind == TRACE_MIGRATION) return (Track){.process = DEVICE, .id = MIGRATION};
    if (trace_kind_is_work(event->kind))
        return (Track){.process = DEVICE, .id = FIRST_STREAM + event->stream};
    return (Track){.process = HOST,
                   .id = FIRST_THREAD + (uint32_t)timeline_thread(timeline, event)};
}

static Track *track_of(Writer *writer, const Activity *event) {
    const Timeline *timeline = writer->timeline;
    Track key = track_key(timeline, event);
    Track *track = map_get(&writer->by_id, (Str){(const char *)&key, offsetof(Track, open)});
    if (track) return track;
    track = arena_copy(&writer->arena, &key, sizeof key);
    map_put(&writer->by_id, (Str){(const char *)track, offsetof(Track, open)}, track);
    vec_push(&writer->tracks, track);
    Short name = event->kind == TRACE_MIGRATION ? format_short("Managed memory")
                 : key.process == DEVICE
                     ? format_short("Stream %u", event->stream)
                     : format_short("Thread %zu", timeline_thread(timeline, event) + 1);
    add_name(writer, "thread", track, name.text);
    return track;
}

// Opens the event on its track, if it nests there.
static bool enter(Track *track, const Activity *event) {
    while (track->open.len && vec_last(&track->open) <= event->start)
        track->open.len--;
    if (track->open.len && vec_last(&track->open) < event->end) return false;
    vec_push(&track->open, event->end);
    return true;
}

static void add_time(Buf *text, const char *key, uint64_t nanoseconds) {
    buf_printf(text, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, nanoseconds / 1000, nanoseconds % 1000);
}

// Leaves the object open.
static void begin(Writer *writer, char phase, const Activity *event, const Track *track,
                  uint64_t time) {
    static const char *const categories[] = {
        [TRACE_KERNEL] = "kernel", [TRACE_COPY] = "copy",
        [TRACE_MEMSET] = "memset", [TRACE_MIGRATION] = "migration",
        [TRACE_CALL] = "call",     [TRACE_RANGE] = "range",
        [TRACE_MARK] = "mark"};
    buf_printf(&writer->text, "{\"ph\":\"%c\",\"cat\":\"%s\",\"name\":%s,\"pid\":%u,\"tid\":%u",
               phase, categories[event->kind], quoted_name(writer, event), track->process,
               track->id);
    add_time(&writer->text, "ts", time);
}

static void add_work_arguments(Writer *writer, const Activity *work) {
    Buf *text = &writer->text;
    const uint32_t *grid = work->kernel.grid, *block = work->kernel.block;
    if (work->kind == TRACE_KERNEL)
        buf_printf(text, ",\"args\":{\"grid\":[%u,%u,%u],\"block\":[%u,%u,%u]", grid[0], grid[1],
                   grid[2], block[0], block[1], block[2]);
    else
        buf_printf(text, ",\"args\":{\"bytes\":%" PRIu64 ",\"pageable\":%s", work->bytes,
                   work->pageable ? "true" : "false");
    const Activity *launcher = timeline_launcher(writer->timeline, work);
    if (launcher) buf_printf(text, ",\"range\":%s", quoted_name(writer, launcher));
    buf_putc(text, '}');
}

// Each end of an arrow binds to the innermost event around its time.
static void add_arrow(Writer *writer, const Activity *work, const Track *stream, size_t id) {
    Activity call = {.kind = TRACE_CALL, .thread = work->thread};
    if (!timeline_has_thread(writer->timeline, work->thread) || work->issued > work->start) return;
    const Track *ends[] = {track_of(writer, &call), stream};
    for (size_t i = 0; i < countof(ends); i++) {
        buf_printf(&writer->text,
                   "{\"ph\":%s,\"cat\":\"launch\",\"name\":\"launch\",\"id\":%zu,\"pid\":%u,"
                   "\"tid\":%u",
                   i ? "\"f\",\"bp\":\"e\"" : "\"s\"", id, ends[i]->process, ends[i]->id);
        add_time(&writer->text, "ts", i ? work->start : work->issued);
        buf_puts(&writer->text, "},\n");
    }
}

static void add_event(Writer *writer, const Activity *event, size_t id) {
    Buf *text = &writer->text;
    Track *track = track_of(writer, event);
    if (event->kind == TRACE_MARK) {
        begin(writer, 'i', event, track, event->start);
        buf_puts(text, ",\"s\":\"t\"},\n");
        return;
    }
    bool nests = enter(track, event), is_work = trace_kind_is_work(event->kind);
    begin(writer, nests ? 'X' : 'b', event, track, event->start);
    if (is_work) add_work_arguments(writer, event);
    if (nests) {
        add_time(text, "dur", event->end - event->start);
        buf_puts(text, "},\n");
        if (is_work) add_arrow(writer, event, track, id);
        return;
    }
    buf_printf(text, ",\"id2\":{\"local\":\"%#zx\"}},\n", id);
    begin(writer, 'e', event, track, event->end);
    buf_printf(text, ",\"id2\":{\"local\":\"%#zx\"}},\n", id);
}

static void writer_free(Writer *writer) {
    for (size_t i = 0; i < writer->timeline->names.len; i++)
        free(writer->quoted[i]);
    free((void *)writer->quoted);
    vec_each (track, &writer->tracks)
        vec_free(&(*track)->open);
    vec_free(&writer->tracks);
    map_free(&writer->by_id);
    arena_free(&writer->arena);
    buf_free(&writer->text);
}

bool timeline_save(const Timeline *timeline, const char *path, const char *device,
                   Failure *failure) {
    Writer writer = {.timeline = timeline,
                     .quoted = (char **)alloc_zeroed((timeline->names.len + 1) * sizeof(char *))};
    buf_puts(&writer.text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n");
    add_name(&writer, "process", &(Track){.process = HOST, .id = HOST}, "Host");
    add_name(&writer, "process", &(Track){.process = DEVICE, .id = DEVICE},
             timeline->on_gpu ? device : result_cpu_label);
    for (size_t i = 0; i < timeline->count; i++)
        add_event(&writer, &timeline->events[i], i + 1);
    buf_truncate(&writer.text, writer.text.len - strlen(",\n"));
    buf_puts(&writer.text, "\n]}\n");

    bool written = file_write(path, buf_str(&writer.text));
    if (!written) failure_set(failure, FAILURE_FILE, "cannot write %s: %s", path, strerror(errno));
    writer_free(&writer);
    return written;
}
