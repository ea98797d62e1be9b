// An item's forms, with the words that each uses and its hashes, and the variants derived from
// them. The rewriting itself is in host_form.c and device_form.c.
#include "emit/rewriter.h"

#include "base/map.h"
#include "emit/layout_attributes.h"
#include "emit/tokens.h"

// As in `#pragma unroll STEPS` and `#pragma omp parallel num_threads(n)`.
static void collect_pragma_uses(Strs *uses, Map *seen, Str pragma) {
    while (pragma.len) {
        Str word = str_slice(pragma, 0, 0);
        while (word.len < pragma.len && is_name_byte(pragma.data[word.len]))
            word.len++;
        if (word.len && !map_get(seen, word)) {
            map_put(seen, word, seen);
            vec_push(uses, word);
        }
        pragma = str_slice(pragma, word.len + 1, pragma.len);
    }
}

static void collect_uses(Strs *uses, Map *seen, Tokens tokens, const Token *skip) {
    for (const Token *at = tokens.begin; at < tokens.end; at++) {
        if (at->kind == TOKEN_PRAGMA) collect_pragma_uses(uses, seen, at->text);
        if (at->kind != TOKEN_WORD || token_among(at - 1, ". ->")) continue;
        if (skip && token_is_copy_of(at, skip)) {
            skip = NULL;
        } else if (!map_get(seen, at->text)) {
            map_put(seen, at->text, at);
            vec_push(uses, at->text);
        }
    }
}

void form_collect_uses(Strs *uses, Tokens tokens, const Token *skip) {
    Map seen = {0};
    collect_uses(uses, &seen, tokens, skip);
    map_free(&seen);
}

// A parameter hides the notebook's name of the same spelling, unless the function reaches past it.
static void hide_parameters(Map *seen, const Item *function) {
    Context context = {.is_parameter = true};
    for (Tokens list = token_inside(function->declarator.parameters); list.begin < list.end;) {
        Tokens parameter = take_list_element(&list);
        Specifiers specifiers = specifiers_parse(parameter, context);
        const Token *name = declarator_parse((Tokens){specifiers.specifiers.end, parameter.end},
                                             &specifiers, context)
                                .name;
        if (name) map_put(seen, name->text, name);
    }
    for (const Token *at = function->tokens.begin; at < function->tokens.end; at++) {
        const Token *parameter = at->kind == TOKEN_WORD ? map_get(seen, at->text) : NULL;
        if (parameter && (at < parameter || token_is(at - 1, "::") || token_is(at + 1, "::")))
            map_put(seen, at->text, NULL);
    }
}

// So does a member. Otherwise `auto [x, y] = point` and the struct would seem to need each other.
static void hide_members(Map *seen, const Item *type) {
    const Token *body = type->specifiers.class_body;
    Declarators members = class_members(body);
    vec_each (member, &members)
        map_put(seen, member->name->text, member->name);
    vec_free(&members);
    vec_each (name, &type->names)
        if (token_is(type->specifiers.class_key, "enum")) map_put(seen, *name, name);
    for (const Token *at = type->tokens.begin; at < type->tokens.end; at++) {
        bool reaches_past = at < body || at > token_closer(body) || token_is(at + 1, "::") ||
                            token_among(at - 1, ":: struct class union enum");
        if (reaches_past && map_get(seen, at->text)) map_put(seen, at->text, NULL);
    }
}

const Form *item_form(Item *item, FormKind kind) {
    Form *form = &item->forms[kind];
    if (form->ready) return form;
    Rewriter rewriter = {.item = item, .kind = kind};
    if (kind == FORM_LAYOUT)
        rewrite_for_layout(&rewriter);
    else if (kind == FORM_DEVICE)
        rewrite_for_device(&rewriter);
    else
        rewrite_for_host(&rewriter);
    if (kind == FORM_DEVICE) layout_attributes_adapt(&rewriter.out, item->arena);
    *form = (Form){.ready = true, .tokens = rewriter_finish(&rewriter), .hash = item->pack};
    if (item->host_options.len && item->kind == ITEM_FUNCTION && kind != FORM_LAYOUT &&
        kind != FORM_DEVICE)
        form->hash = str_hash(item->host_options, form->hash);
    for (const Token *at = form->tokens.begin; at < form->tokens.end; at++) {
        form->hash = str_hash(at->text, form->hash);
        form->lines =
            form->lines * 31 + (at->source ? source_position(at->source, at->offset).line : 0);
    }
    Map seen = {0};
    if (item->kind == ITEM_FUNCTION) hide_parameters(&seen, item);
    if (item->kind == ITEM_TYPE && item->specifiers.class_body) hide_members(&seen, item);
    bool extends = item_specifies(item, SPECIFIES_SPECIALIZATION | SPECIFIES_INSTANTIATION) ||
                   item->kind == ITEM_TYPE;
    collect_uses(&form->uses, &seen, form->tokens, extends ? NULL : item->declarator.name);
    map_free(&seen);
    return form;
}

void item_forget_forms(Item *item) {
    for (FormKind kind = 0; kind < FORM_COUNT; kind++) {
        vec_free(&item->forms[kind].uses);
        item->forms[kind].ready = false;
    }
}

bool form_guesses_constant(const Item *item) {
    unsigned certain = SPECIFIES_CONSTEXPR | SPECIFIES_TEMPLATE | SPECIFIES_SPECIALIZATION |
                       SPECIFIES_EXTERN | SPECIFIES_SHARED | SPECIFIES_DEVICE_STORAGE;
    return item->kind == ITEM_CONSTANT && item->is_lasting && item->is_top_level &&
           !item->is_member && !item_specifies(item, certain) &&
           item->declarator.full_name.begin == item->declarator.name;
}

bool item_runs_initializer(const Item *item) {
    bool is_static = item->kind == ITEM_GLOBAL ||
                     (item->kind == ITEM_CONSTANT && !item->is_top_level) ||
                     (item->kind == ITEM_TYPE && tokens_find(item->tokens, "static") &&
                      tokens_find(item->tokens, "inline"));
    return is_static && item->age && !item->is_forward &&
           !item_specifies(item, SPECIFIES_CONSTEXPR);
}

bool item_has_device_code(const Item *item) {
    if (item->kind == ITEM_TYPE) return tokens_find(item->tokens, "__device__") != NULL;
    return item_specifies(item, SPECIFIES_DEVICE_STORAGE | SPECIFIES_GLOBAL | SPECIFIES_SHARED);
}

static bool runs_only_on_device(const Item *item) {
    return item_specifies(item, SPECIFIES_GLOBAL | SPECIFIES_DEVICE) &&
           !item_specifies(item, SPECIFIES_HOST);
}

bool item_launches_on_device(const Item *item) {
    return runs_only_on_device(item) && tokens_find(item->tokens, "<<<");
}

const char *item_needs_nvcc(const Item *item) {
    bool on_device = runs_only_on_device(item);
    if (item_launches_on_device(item)) return "dynamic parallelism";
    if (item->kind == ITEM_CONSTANT && item_specifies(item, SPECIFIES_TEMPLATE) &&
        item_specifies(item, SPECIFIES_DEVICE_STORAGE) &&
        !item_specifies(item, SPECIFIES_CONSTEXPR))
        return "a device variable template";
    for (const Token *at = item->tokens.begin; !on_device && at < item->tokens.end; at++)
        if (token_among(at, "__device__ __host__") && token_is(at - 1, "]") &&
            !token_is(at - 2, "]"))
            return "an extended lambda";
    return NULL;
}

bool item_type_is_deduced(const Item *item) {
    const Token *after_name = item->declarator.full_name.end;
    return item_specifies(item, SPECIFIES_AUTO) || item->deduces_arguments ||
           (token_is(after_name, "[") && after_name->partner == 1);
}

Tokens form_prototype(Item *function, FormKind kind) {
    Tokens whole = item_form(function, kind)->tokens;
    Rewriter rewriter = {.item = function};
    int depth = 0;
    bool in_default = false;
    for (const Token *at = whole.begin; at < whole.end; at++) {
        bool opens_body =
            at->kind == TOKEN_GENERATED ? str_starts(at->text, "{") : token_among(at, "{ try");
        if (!depth && opens_body) break;
        depth += token_among(at, "( [ {") - token_among(at, ") ] }");
        if (depth == 1 && token_is(at, "=")) in_default = true;
        if (depth < 1 || (depth == 1 && token_is(at, ","))) in_default = false;
        if (!in_default) vec_push(&rewriter.out, *at);
    }
    rewriter_add(&rewriter, function->declarator.name, ";");
    return rewriter_finish(&rewriter);
}

Tokens form_widened(Item *expression, const Names *names) {
    Rewriter rewriter = {.item = expression};
    for (const Token *at = expression->tokens.begin, *next; at < expression->tokens.end;
         at = next) {
        bool opaque = token_is(at, "[") || (token_is(at - 1, "sizeof") && token_is(at, "(")) ||
                      (token_opens_template(at) && token_among(token_closer(at) + 1, "( ::"));
        next = opaque ? token_closer(at) + 1 : at + 1;
        bool named = at->kind == TOKEN_WORD && !token_among(at - 1, ". -> :: sizeof") &&
                     !token_among(next, "( [ . -> :: <") &&
                     names->kind_of(names->context, at->text) == NAME_VALUE;
        bool widened = named || at->kind == TOKEN_NUMBER;
        if (widened) rewriter_add(&rewriter, at, "::cudacell::widen(");
        tokens_append(&rewriter.out, (Tokens){at, next});
        if (widened) rewriter_add(&rewriter, at, ")");
    }
    return rewriter_finish(&rewriter);
}
