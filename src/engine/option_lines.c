#include "engine/option_lines.h"

static void add_copy(OptionLines *lines, const OptionLine *line) {
    OptionLine copy = {arena_str(&lines->arena, line->cell_id), line->number, {0}};
    vec_each (flag, &line->flags)
        vec_push(&copy.flags, arena_str(&lines->arena, str_from(*flag)).data);
    vec_push(&lines->lines, copy);
}

static bool has_all(const Argv *flags, const Argv *wanted) {
    vec_each (each, wanted) {
        bool has = false;
        vec_each (flag, flags)
            has |= strcmp(*flag, *each) == 0;
        if (!has) return false;
    }
    return true;
}

// A line that runs again counts twice: where it first stood, for the order of a search, and last,
// to override other values.
bool option_lines_add(OptionLines *next, const OptionLines *old, OptionLine line) {
    const OptionLine *earlier = NULL;
    vec_each (each, &old->lines) {
        bool is_same = line.cell_id.len && str_equal(each->cell_id, line.cell_id) &&
                       each->number == line.number;
        if (is_same && earlier) continue;
        if (is_same) earlier = each;
        add_copy(next, is_same ? &line : each);
    }
    if (!earlier || next->lines.len > (size_t)(earlier - old->lines.items) + 1)
        add_copy(next, &line);
    return earlier && !has_all(&line.flags, &earlier->flags);
}

static unsigned count_written(Str text) {
    unsigned count = 0;
    while (text.len) {
        Str line = str_trim(str_cut(&text, '\n'));
        count += str_starts(line, "%options ") || str_starts(line, "%options\t");
    }
    return count;
}

static bool is_lost(const OptionLine *line, Str cell_id, Str text) {
    return cell_id.len && str_equal(line->cell_id, cell_id) && line->number >= count_written(text);
}

bool option_lines_keep_written(OptionLines *next, const OptionLines *old, Str cell_id, Str text,
                               Buf *lost) {
    bool has_lost = false;
    vec_each (line, &old->lines)
        has_lost |= is_lost(line, cell_id, text);
    if (!has_lost) return false;
    unsigned unsaid = 0;
    vec_each (line, &old->lines) {
        if (!is_lost(line, cell_id, text)) {
            add_copy(next, line);
        } else if (line->number >= unsaid) {
            unsaid = line->number + 1;
            vec_each (flag, &line->flags)
                buf_printf(lost, " %s", *flag);
        }
    }
    return true;
}

void option_lines_list(const OptionLines *lines, Argv *flags) {
    vec_each (line, &lines->lines)
        vec_each (flag, &line->flags)
            vec_push(flags, *flag);
    vec_push(flags, NULL);
}

void option_lines_free(OptionLines *lines) {
    vec_each (line, &lines->lines)
        vec_free(&line->flags);
    vec_free(&lines->lines);
    arena_free(&lines->arena);
    *lines = (OptionLines){0};
}
