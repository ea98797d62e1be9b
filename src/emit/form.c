// An item's forms, with the words that each uses and its hashes, and the variants derived from
// them. The rewriting itself is in host_form.c and device_form.c.
#include "emit/rewriter.h"

#include "base/map.h"

// Whether one is a copy of the other.
static bool is_same_token(const Token *a, const Token *b) {
    return a->text.data == b->text.data && a->offset == b->offset;
}

static void collect_uses(Strs *uses, Map *seen, Tokens tokens, const Token *skip) {
    for (const Token *at = tokens.begin; at < tokens.end; at++) {
        if (at->kind != TOKEN_WORD || token_among(at - 1, ". ->")) continue;
        if (skip && is_same_token(at, skip)) {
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

const Form *item_form(Item *item, FormKind kind) {
    Form *form = &item->forms[kind];
    if (form->ready) return form;
    Rewriter rewriter = {.item = item, .kind = kind};
    if (kind == FORM_DEVICE || kind == FORM_LAYOUT)
        rewrite_for_device(&rewriter);
    else
        rewrite_for_host(&rewriter);
    *form = (Form){.ready = true, .tokens = rewriter_finish(&rewriter), .hash = item->pack};
    for (const Token *at = form->tokens.begin; at < form->tokens.end; at++) {
        form->hash = str_hash(at->text, form->hash);
        form->lines =
            form->lines * 31 + (at->source ? source_position(at->source, at->offset).line : 0);
    }
    Map seen = {0};
    if (item->kind == ITEM_FUNCTION) hide_parameters(&seen, item);
    bool extends = item_specifies(item, SPECIFIES_SPECIALIZATION | SPECIFIES_INSTANTIATION) ||
                   item->kind == ITEM_TYPE;
    collect_uses(&form->uses, &seen, form->tokens, extends ? NULL : item->declarator.name);
    map_free(&seen);
    return form;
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
    return item_specifies(item, SPECIFIES_AUTO) ||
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

// In `int n = n + 1` the second n is the notebook's older one. In `sizeof *p`, `&self` and a
// recursive std::function it is the one being declared.
static bool means_itself(const Item *variable, const Token *mention) {
    const Token *before = mention - 1;
    if (token_among(before, ". -> ::")) return false;
    if (token_is(before, "&") && token_among(before - 1, "= ( { ,")) return true;
    while (token_among(before, "* ("))
        before--;
    return token_is(before, "sizeof") || tokens_find(variable->specifiers.specifiers, "function");
}

Tokens form_new_variable(Item *variable, FormKind kind, bool as_typedef) {
    const Declarator *declarator = &variable->declarator;
    Rewriter rewriter = {.item = variable, .kind = kind};
    const Token *first = skip_attributes(variable->tokens.begin),
                *type_end =
                    declarator->initializer ? declarator->initializer : declarator->tokens.end;
    if (!as_typedef) tokens_append(&rewriter.out, (Tokens){variable->tokens.begin, first});
    rewriter_add(&rewriter, first, as_typedef ? "typedef" : "static");
    rewrite_host_code(&rewriter, (Tokens){first, as_typedef ? type_end : declarator->tokens.end},
                      false);
    rewriter_add(&rewriter, declarator->tokens.end, ";");
    Tokens written = rewriter_finish(&rewriter);

    size_t declared = 0;
    bool in_specifiers = true;
    for (const Token *at = written.begin; at < written.end; at++) {
        in_specifiers &= !is_same_token(at, declarator->name);
        if (in_specifiers && token_among(at, "static inline register thread_local")) continue;
        bool renamed = false;
        for (size_t i = 0; !in_specifiers && at->kind == TOKEN_WORD && i < variable->names.len; i++)
            renamed |= str_equal(variable->names.items[i], at->text) &&
                       (declared++ < variable->names.len || means_itself(variable, at));
        if (renamed)
            rewriter_add(&rewriter, at, ABI_NEW_VARIABLE "%.*s", STR_ARG(at->text));
        else
            vec_push(&rewriter.out, *at);
    }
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
