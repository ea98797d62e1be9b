#include "notebook/page_order.h"

#include "notebook/edit.h"

typedef struct {
    const Notebook *notebook;
    const Cell *cell, *last_run;
    NoteList found;
} Search;

static void add(Search *search, const char *kind, Str name, const Cell *source) {
    if (source && source->first_run > search->cell->first_run)
        note_list_add(&search->found, arena_printf(&search->found.arena, "%s%.*s of %s", kind,
                                                   STR_ARG(name), source->span.source->name));
}

static bool is_definition(const Item *item) {
    return item->kind != ITEM_STATEMENT && item->kind != ITEM_VARIABLE;
}

static bool definitions_have(const Cell *cell, Str word) {
    vec_each (item, &cell->sides[SIDE_HOST]->items)
        if (is_definition(*item) && (!word.len || tokens_have((*item)->tokens, word))) return true;
    return false;
}

static void find_macros(Search *search) {
    const Preprocessed *now = &search->cell->sides[SIDE_HOST]->text;
    Map answers = {0};
    vec_each (query, &search->last_run->sides[SIDE_HOST]->text.queries)
        if (query->use == MACRO_IN_CODE) map_put(&answers, query->name, query);
    vec_each (query, &now->queries) {
        const MacroQuery *before = map_get(&answers, query->name);
        if (query->use != MACRO_IN_CODE || !before || before->answer == query->answer) continue;
        unsigned age = macros_changed_at(&search->notebook->macros[SIDE_HOST], query->name);
        add(search, query->answer ? "#define " : "#undef ", query->name,
            notebook_cell(search->notebook, age));
    }
    map_free(&answers);
}

static bool is_new(const Search *search, const Items *namesakes, const Item *item) {
    vec_each (other, namesakes)
        if ((*other)->is_forward && item_first_age(*other) <= search->last_run->age &&
            str_equal((*other)->key, item->key))
            return false;
    return item_first_age(item) > search->last_run->age && item->run != search->cell->run;
}

static void find_namesakes(Search *search, Str word) {
    const Items *named = notebook_find(search->notebook, SIDE_HOST, word),
                *directives = notebook_find(search->notebook, SIDE_HOST, str_from(DIRECTIVE_ITEMS));
    if (!named || named->len < 2 || !definitions_have(search->last_run, word)) return;
    vec_each (each, named) {
        const Item *item = *each;
        if (item->kind == ITEM_FUNCTION && !item->is_member && !item->is_nameless &&
            !item_specifies(item, SPECIFIES_SPECIALIZATION) && is_new(search, named, item))
            add(search, "the overload ", word, notebook_cell(search->notebook, item->age));
        for (size_t i = 0; directives && i < directives->len; i++) {
            const Item *directive = directives->items[i];
            const Token *space = directive->tokens.end - 2;
            if (directive->place > search->last_run->age && item_is_in_namespace(item, space))
                add(search, "using namespace ", space->text,
                    notebook_cell(search->notebook, directive->age));
        }
    }
}

static void find_pragmas(Search *search) {
    const Cells *pragma_cells = &search->notebook->pragma_cells;
    bool has_class = false;
    vec_each (item, &search->cell->sides[SIDE_HOST]->items)
        has_class |= (*item)->pack && tokens_find((*item)->tokens, "struct class union");
    if (has_class && pragma_cells->len &&
        search->cell->sides[SIDE_HOST]->pragmas_before !=
            search->last_run->sides[SIDE_HOST]->pragmas_before)
        add(search, "#pragma ", str_from("pack"), vec_last(pragma_cells));
}

void page_order_explain(const Notebook *notebook, const Cell *cell, const char *label, Buf *out) {
    if (cell->first_run == cell->run || !definitions_have(cell, (Str){0})) return;
    Search search = {.notebook = notebook, .cell = cell};
    vec_each (older, &notebook->cells) {
        if ((*older)->standing != STANDING_SUSPENDED || (*older)->kind != CELL_CODE) continue;
        search.last_run = *older;
        find_macros(&search);
        find_pragmas(&search);
        vec_each (item, &cell->sides[SIDE_HOST]->items)
            if (is_definition(*item))
                vec_each (word, &item_form(*item, FORM_WHOLE)->uses)
                    find_namesakes(&search, *word);
    }
    if (search.found.text.len)
        buf_printf(out,
                   "%s: this cell now sees %s, which it did not at its last run. If that stands "
                   "below this cell, a run from the top after a restart would differ\n",
                   label, search.found.text.data);
    note_list_free(&search.found);
}
