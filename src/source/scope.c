// The namespaces that items stand in, and the lookup of names through them.
#include "source/item.h"

const Scope *scope_enter(const Scope *outer, const char *keyword, Str name, Arena *arena) {
    Scope scope = outer ? *outer : (Scope){.path = str_from(""), .short_path = str_from("")};
    scope.outer = outer;
    scope.opening = arena_printf(arena, "%s %.*s", keyword, STR_ARG(name));
    scope.name = strcmp(keyword, "extern") == 0 ? str_from("") : arena_str(arena, name);
    if (scope.name.len)
        scope.path = arena_printf(arena, "%s%s::", scope.path.data, scope.name.data);
    if (strcmp(keyword, "namespace") == 0)
        scope.short_path = arena_printf(arena, "%s%s::", scope.short_path.data, scope.name.data);
    return arena_copy(arena, &scope, sizeof scope);
}

const Scope *scope_copy(const Scope *scope, Arena *arena) {
    if (!scope) return NULL;
    Scope copy = {scope_copy(scope->outer, arena), arena_str(arena, scope->opening),
                  arena_str(arena, scope->name), arena_str(arena, scope->path),
                  arena_str(arena, scope->short_path)};
    return arena_copy(arena, &copy, sizeof copy);
}

const Item *item_last_in(const Items *items, Str path) {
    for (size_t i = items ? items->len : 0; i-- > 0;) {
        const Item *item = items->items[i];
        bool is_there = str_equal(item_path(item), path) ||
                        (item->scope && str_equal(item->scope->short_path, path));
        if (is_there && !item->is_member) return item;
    }
    return NULL;
}

const Item *items_look_up(EarlierItems items, const Scope *scope, Tokens name) {
    Str word = name.end[-1].text;
    if (token_is(name.begin, "::")) scope = NULL, name.begin++;
    const Item *found = NULL;
    Buf path = {0};
    for (;; scope = scope->outer) {
        buf_truncate(&path, 0);
        if (scope) buf_add(&path, scope->path);
        for (const Token *at = name.begin; at < name.end - 1; at++)
            buf_add(&path, at->text);
        found = items.find_in(items.context, buf_str(&path), word);
        if (found || !scope) break;
    }
    buf_free(&path);
    return found;
}
