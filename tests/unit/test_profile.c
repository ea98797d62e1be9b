// A profile from the worker's message to the saved file, in a GPU's form, which CI cannot run. The
// profile here is made up.
#include "unit.h"

#include "base/json.h"
#include "render/profile.h"

#include <math.h>
#include <unistd.h>

static Profile example(Arena *arena) {
    Profile profile = {.wall = 2, .busy = 1, .with_counters = true};
    CountedKernel kernel = {.name = str_from("k"),
                            .signature = str_from("k()"),
                            .calls = 1,
                            .launch = {4096, 64, 0, 200, 0, 0.125, LIMITER_REGISTERS, 4, 132}};
    counts_set(&kernel.counts, COUNTER_ACHIEVED_OCCUPANCY, 0.125);
    counts_set(&kernel.counts, COUNTER_BRANCHES, 7);
    counts_set(&kernel.counts, COUNTER_SECONDS, 0.5);
    list_push(arena, &profile.counted, kernel);
    list_push(
        arena, &profile.kernels,
        (ProfileRow){kernel.name, 2, 1, 0.5, 0.5, .kernel = {false, {4096, 1, 1}, {64, 1, 1}, 0}});
    return profile;
}

static bool travels(Profile *sent, Profile *received, Arena *arena) {
    Buf bytes = {0};
    Codec codec = codec_encoder(&bytes);
    profile_code(&codec, sent);
    *received = (Profile){0};
    codec = codec_decoder(buf_str(&bytes), arena);
    profile_code(&codec, received);
    buf_free(&bytes);
    return codec_decoded(&codec);
}

UNIT_TEST(a_gpus_profile_is_saved_in_format_1) {
    Arena arena = {0};
    Profile sent = example(&arena), profile;
    assert_true(travels(&sent, &profile, &arena));
    ProfileAnalysis analysis = profile_analyze(&profile, &(Timeline){.on_gpu = true}, &arena);
    char path[] = "/tmp/cudacell-profile-XXXXXX";
    close(mkstemp(path));
    assert_true(profile_save(&analysis, path, "GPU", &(Failure){0}));
    json_t *file = json_load_file(path, 0, NULL);
    unlink(path);
    char *text = json_dumps(file, JSON_COMPACT);
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    assert_string_equal(
        text, "{'format':1,'device':{'name':'GPU','kind':'gpu'},'wall':2.0,'busy':1.0,'dropped':0,"
              "'kernels':[{'name':'k','calls':2,'time':1.0,'min':0.5,'max':0.5,'grid':[4096,1,1],"
              "'block':[64,1,1],'counted_calls':1,"
              "'counters':{'seconds':0.5,'branches':7,'achieved_occupancy':0.125},"
              "'signature':'k()','launch':{'blocks':4096,'threads':64,'registers':200,"
              "'shared_bytes':0,'local_bytes':0,'occupancy':0.125,'limiter':'registers',"
              "'resident_blocks':4,'multiprocessors':132}}],'transfers':[],'ranges':[],"
              "'advice':['k: low occupancy. It can reach only 12%, limited by registers (200 a "
              "thread). Try __launch_bounds__, or fewer live values.']}");
    free(text);
    json_decref(file);
    arena_free(&arena);
}

#define assert_refused(change)                                                                     \
    do {                                                                                           \
        Profile profile = example(&arena), received;                                               \
        change;                                                                                    \
        assert_false(travels(&profile, &received, &arena));                                        \
    } while (0)

UNIT_TEST(a_profile_that_breaks_a_rule_is_refused) {
    Arena arena = {0};
    assert_refused(profile.wall = NAN);
    assert_refused(profile.with_counters = false);
    assert_refused(profile.kernels.items->calls = 0);
    assert_refused(profile.kernels.items->min = 1);
    assert_refused(profile.kernels.items->kernel.counted = 1);
    assert_refused(profile.kernels.items->kernel.counted = -2);
    assert_refused(profile.counted.items->launch.limiter = LIMITER_COUNT);
    assert_refused(profile.counted.items->counts.value[COUNTER_BRANCHES] = INFINITY);
    arena_free(&arena);
}

// `flaw` is NULL for events that are sound.
static void check_events(Activity event, Str names, uint64_t announced, const char *flaw) {
    Buf sent = {0};
    buf_add(&sent, (Str){(const char *)&event, sizeof event});
    buf_add(&sent, names);
    Timeline timeline;
    Failure failure = {0};
    bool read = timeline_read(&timeline, &sent, &(Profile){.event_count = announced}, 0, &failure);
    assert_int_equal(read, !flaw);
    assert_int_equal(failure.kind, flaw ? FAILURE_PROTOCOL : FAILURE_NONE);
    if (flaw) {
        assert_true(str_ends(buf_str(&failure.message), flaw));
    } else {
        assert_string_equal(timeline_name(&timeline, timeline.events), "k");
        timeline_free(&timeline);
    }
    failure_clear(&failure);
    buf_free(&sent);
}

UNIT_TEST(malformed_events_are_an_error) {
    const Str name = BYTES("_Z1kv\0");
    const Activity sound = {.end = 5};
    check_events(sound, name, 1, NULL);
    check_events(sound, name, 2, "some are missing");
    check_events(sound, name, 0, "more names than events");
    check_events(sound, BYTES("_Z1"), 1, "cut short");
    check_events(sound, BYTES(""), 1, "has no name");
    check_events((Activity){.name = 1}, name, 1, "has no name");
    check_events((Activity){.kind = TRACE_MARK + 1}, name, 1, "no known kind");
    check_events((Activity){.start = 1}, name, 1, "ends before it starts");
    check_events((Activity){.end = UINT64_MAX}, name, 1, "out of range");
    check_events((Activity){.pageable = 2}, name, 1, "not 0 or 1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gpus_profile_is_saved_in_format_1),
        cmocka_unit_test(a_profile_that_breaks_a_rule_is_refused),
        cmocka_unit_test(malformed_events_are_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
