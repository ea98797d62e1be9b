#include "unit.h"

#include "base/arena.h"
#include "base/file.h"
#include "base/json.h"
#include "base/map.h"
#include "base/subprocess.h"
#include "base/utf8.h"

#include <errno.h>
#include <math.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

UNIT_TEST(slices_are_clamped) {
    Str text = str_from("  a,b \n");
    assert_str(str_slice(text, 2, 99), "a,b \n");
    assert_str(str_slice(text, 9, 3), "");
    Str rest = str_trim(text);
    assert_str(str_cut(&rest, ','), "a");
    assert_str(str_cut(&rest, ','), "b");
    assert_str(str_cut(&rest, ','), "");
}

UNIT_TEST(searches_see_whole_words_and_pass_nul) {
    assert_int_equal(str_find(BYTES("a\0bc"), "bc"), 2);
    assert_int_equal(str_find((Str){0}, "a"), -1);
    assert_true(str_among(str_from("time"), "timeit time"));
    assert_false(str_among(str_from("it"), "timeit time"));
    assert_false(str_ends(str_from("u"), ".cu"));
}

UNIT_TEST(buffers_grow_and_stay_terminated) {
    Buf text = {0};
    assert_string_equal(buf_text(&text), "");
    buf_repeat(&text, 'x', 1000);
    buf_printf(&text, "%d-%s", 42, "end");
    buf_drop_front(&text, 999);
    assert_string_equal(buf_text(&text), "x42-end");
    buf_truncate(&text, 3);
    assert_string_equal(buf_text(&text), "x42");
    buf_free(&text);
}

UNIT_TEST(maps_keep_entries_through_growth_and_removal) {
    enum { COUNT = 1000 };
    Arena arena = {0};
    Map map = {0};
    Str keys[COUNT];
    for (int i = 0; i < COUNT; i++) {
        keys[i] = arena_printf(&arena, "key%d", i);
        map_put(&map, keys[i], &keys[i]);
        if (i % 2) map_put(&map, keys[i - 1], NULL);
    }
    for (int i = 0; i < COUNT; i++)
        assert_ptr_equal(map_get(&map, keys[i]), i % 2 ? &keys[i] : NULL);
    map_free(&map);
    arena_free(&arena);
}

UNIT_TEST(arenas_align_and_take_any_size) {
    Arena arena = {0};
    for (size_t size = 1; size < 5 << 20; size *= 7) {
        char *bytes = arena_alloc(&arena, size);
        assert_int_equal((uintptr_t)bytes % _Alignof(max_align_t), 0);
        assert_int_equal(bytes[size - 1], 0);
        memset(bytes, 1, size);
    }
    arena_free(&arena);
}

UNIT_TEST(utf8_refuses_what_is_not_a_character) {
    assert_true(utf8_valid(str_from("a\xc3\xa9\xf0\x9f\x98\x80")));
    assert_false(utf8_valid(str_from("\xc0\x80")));         // overlong
    assert_false(utf8_valid(str_from("\xed\xa0\x80")));     // a surrogate
    assert_false(utf8_valid(str_from("\xf4\x90\x80\x80"))); // past U+10FFFF
    assert_int_equal(utf8_unfinished(str_from("a\xf0\x9f\x98")), 3);
    assert_int_equal(utf8_unfinished(str_from("a\xc3\xa9")), 0);
    assert_int_equal(utf8_count(str_from("a\xf0\x9f\x98\x80\xff")), 3);
    assert_int_equal(utf8_offset(str_from("\xf0\x9f\x98\x80z"), 1), 4);
}

UNIT_TEST(json_takes_any_bytes_and_numbers) {
    json_t *text = json_text(BYTES("a\0\xff"));
    assert_true(str_equal(json_str(text), BYTES("a\0\xef\xbf\xbd")));
    json_decref(text);
    assert_true(json_is_null(json_finite(NAN)));
}

UNIT_TEST(writing_a_file_follows_links_and_keeps_permissions) {
    char folder[] = "/tmp/cudacell-test-XXXXXX";
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    assert_true(file_make_directories("a/b", 0777));
    assert_true(file_write("a/b/file", str_from("old")));
    assert_int_equal(chmod("a/b/file", 0750), 0);
    assert_int_equal(symlink("a/b/file", "link"), 0);
    assert_true(file_write("link", str_from("new")));

    Buf contents = {0};
    struct stat status;
    assert_true(file_read("a/b/file", 3, &contents));
    assert_string_equal(buf_text(&contents), "new");
    assert_int_equal(stat("a/b/file", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0750);
    assert_false(file_read("link", 2, &contents));
    assert_int_equal(errno, EFBIG);
    buf_free(&contents);

    assert_int_equal(chdir("/"), 0);
    file_remove_tree(folder);
    assert_int_not_equal(access(folder, F_OK), 0);
}

static int plain_wait(Frontend *self, struct pollfd *fds, size_t count, int timeout_ms) {
    (void)self;
    return poll(fds, count, timeout_ms);
}

UNIT_TEST(children_report_output_and_status) {
    const char *argv[] = {"sh", "-c", "echo $GREETING; exit 3", NULL};
    const char *environment[] = {"GREETING=hello", NULL};
    Subprocess child;
    Buf text = {0};
    assert_true(
        subprocess_start(&child, &(SubprocessSpec){.argv = argv, .environment = environment}));
    assert_true(subprocess_finish(&child, &(Frontend){.wait = plain_wait}, &text));
    subprocess_describe_status(&text, child.status);
    assert_string_equal(buf_text(&text), "hello\nexited with status 3");
    buf_free(&text);

    argv[0] = "no-such-program";
    assert_false(subprocess_start(&child, &(SubprocessSpec){.argv = argv}));
    assert_int_equal(errno, ENOENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slices_are_clamped),
        cmocka_unit_test(searches_see_whole_words_and_pass_nul),
        cmocka_unit_test(buffers_grow_and_stay_terminated),
        cmocka_unit_test(maps_keep_entries_through_growth_and_removal),
        cmocka_unit_test(arenas_align_and_take_any_size),
        cmocka_unit_test(utf8_refuses_what_is_not_a_character),
        cmocka_unit_test(json_takes_any_bytes_and_numbers),
        cmocka_unit_test(writing_a_file_follows_links_and_keeps_permissions),
        cmocka_unit_test(children_report_output_and_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
