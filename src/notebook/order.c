// Definitions keep the order they were written in as far as they can. But a redefined struct must
// move above the older function that uses it, and cells can come to depend on each other, which
// takes a prototype to resolve.
#include "notebook/reach.h"

#include "emit/headers.h"
#include "emit/rivals.h"
#include "emit/tokens.h"

typedef struct Node Node;
typedef Vec(Node *) Nodes;

struct Node {
    Item *item;
    Nodes needs;
    const Node *follows;  // the static that its cell initialises before it, or NULL
    Nodes hidden_from;    // for an overload or a directive, the older code that must not see it
    size_t met;           // of `needs`, from the front
    bool must_stay_below; // a directive that would change code above it
    bool is_rival;        // see emit/rivals.h
    bool declared, written;
};

typedef struct {
    Node *nodes;
    size_t count;
    Map by_name; // of Nodes
    Nodes edited_hooks;
    Arena arena;
    Unit *unit;
} Graph;

static int oldest_first(const void *a, const void *b) {
    const Item *x = ((const Node *)a)->item, *y = ((const Node *)b)->item;
    if (x->age != y->age) return x->age < y->age ? -1 : 1;
    return (x->position > y->position) - (x->position < y->position);
}

static void file_under(Graph *graph, Str name, Node *node) {
    Nodes *list = map_get(&graph->by_name, name);
    if (!list) map_put(&graph->by_name, name, list = arena_alloc(&graph->arena, sizeof *list));
    vec_push(list, node);
}

// Whether an edit has put it into a cell that stands above that of `user`.
static bool is_edited_in_above(const Item *item, const Item *user) {
    return item->first_run < item->run && item->first_run < user->first_run;
}

// Whether it stands below `user`. A second "Run All" makes `user` newer than the item's first run,
// but then runs the item again too.
static bool comes_later(const Item *item, const Item *user) {
    if (is_edited_in_above(item, user)) return false;
    return item_first_age(item) > user->age ||
           (item->is_repeated && item->age > user->age && item->first_run > user->first_run);
}

// Whether `function` only joined the overloads that `user` was written for, which may be a header's
// or the language's own. As in a program, the user does not see it. It does if it came with a new
// version of one of those, or has taken the name from a header.
static bool is_later_overload(const Graph *graph, const Nodes *named, const Item *function,
                              const Item *user) {
    if (function->kind != ITEM_FUNCTION || !user->age || !comes_later(function, user) ||
        item_specifies(function, SPECIFIES_SPECIALIZATION | SPECIFIES_INSTANTIATION))
        return false;
    if (function->is_nameless && !item_is_operator(function)) return false;
    bool had_another = false;
    vec_each (each, named) {
        const Item *other = (*each)->item;
        if (other->kind != ITEM_FUNCTION || comes_later(other, user) ||
            !str_equal(item_path(other), item_path(function)))
            continue;
        if (str_equal(other->key, function->key) || other->age == function->age) return false;
        had_another = true;
    }
    return had_another || !map_get(&graph->unit->own_names, function->name);
}

// Every body seems to need every operator. Whether it does not even have this one's sign.
static bool lacks_sign_of(const Item *user, const Item *needed) {
    if (!item_is_operator(needed)) return false;
    const Token *sign = needed->declarator.name + 1;
    // A >> is two tokens, and C++20 makes one comparison from another.
    return sign->kind == TOKEN_PUNCTUATOR && !tokens_have(user->tokens, sign->text) &&
           !(token_among(sign, "== <=> <=") && tokens_find(user->tokens, "!= < > <= >="));
}

static bool stands_below(const Item *directive, const Item *user) {
    return user->age && directive->place > user->place && !is_edited_in_above(directive, user);
}

// Whether `inner` came to the namespace of `user` later, and would hide what the word meant there.
static bool is_later_namesake(const Nodes *named, const Item *inner, const Item *user) {
    Str path = item_path(inner);
    if (!user->age || !comes_later(inner, user) || !path.len ||
        !str_starts(item_path(user), path.data))
        return false;
    bool had_outer = false;
    vec_each (each, named) {
        const Item *other = (*each)->item;
        if (comes_later(other, user)) continue;
        if (str_equal(item_path(other), path)) return false;
        had_outer |= str_starts(path, item_path(other).data);
    }
    return had_outer;
}

// Whether `using a::f` would add to the overloads that `user` was written for.
static bool is_later_using(const Nodes *named, const Item *declaration, const Item *user) {
    if (!token_is(declaration->tokens.begin, "using") || tokens_find(declaration->tokens, "=") ||
        !stands_below(declaration, user))
        return false;
    vec_each (each, named)
        if ((*each)->item->kind == ITEM_FUNCTION && item_first_age((*each)->item) <= user->age &&
            str_equal(item_path((*each)->item), item_path(declaration)))
            return true;
    return false;
}

// Whether the directive would give one of the words of `user` another meaning.
static bool changes_meaning(const Graph *graph, const Item *directive, Item *user) {
    Str space = directive->tokens.end[-2].text;
    vec_each (word, &item_form(user, graph->unit->form)->uses) {
        const Nodes *named = map_get(&graph->by_name, *word);
        for (size_t i = 0; named && named->len > 1 && i < named->len; i++) {
            const Scope *scope = named->items[i]->item->scope;
            if (scope && str_equal(scope->name, space) &&
                !str_starts(item_path(user), scope->path.data))
                return true;
        }
    }
    return false;
}

static void find_late_directives(const Graph *graph) {
    const Nodes *directives = map_get(&graph->by_name, str_from(DIRECTIVE_ITEMS));
    for (size_t i = 0; directives && i < directives->len; i++) {
        Node *directive = directives->items[i];
        if (!token_is(directive->item->tokens.begin, "using")) continue;
        for (Node *user = graph->nodes; user < graph->nodes + graph->count; user++)
            directive->must_stay_below |= stands_below(directive->item, user->item) &&
                                          changes_meaning(graph, directive->item, user->item);
    }
}

// Whether a newer item only seems to be for `user`: `using b::run` when that never says run, or
// b::Tile when it has an a::Tile of its own. Two such cells would each need the other.
static bool is_for_others(const Nodes *named, const Item *newer, const Item *user) {
    if (!user->age || newer->age <= user->age) return false;
    if (item_is_in_namespace(user, item_operator_source(newer))) return true;
    Tokens tokens = newer->tokens;
    if (newer->kind == ITEM_DIRECTIVE)
        return token_is(tokens.begin, "using") && !tokens_find(tokens, "namespace enum ,") &&
               !tokens_have(user->tokens, tokens.end[-2].text);
    Str path = item_path(user);
    if (!path.len || !item_path(newer).len || newer->is_nameless ||
        str_starts(path, item_path(newer).data) || str_starts(item_path(newer), path.data) ||
        !newer->scope || tokens_have(user->tokens, newer->scope->name))
        return false;
    vec_each (each, named)
        if (str_equal(item_path((*each)->item), path)) return true;
    return false;
}

// Where it stands among the cells, which neither an edit nor a redefinition changes.
static unsigned first_place(const Item *item) {
    return item->first_run < item_first_age(item) ? item->first_run : item_first_age(item);
}

// Whether `other` specialises the variable template that `item` is, or specialises further up.
static bool extends_variable(const Item *other, const Item *item) {
    return item->kind == ITEM_CONSTANT && other->kind == ITEM_CONSTANT && other->coexists &&
           str_equal(other->name, item->name) && str_equal(item_path(other), item_path(item)) &&
           item_specifies(item, SPECIFIES_TEMPLATE | SPECIFIES_SPECIALIZATION) &&
           (!item->coexists || first_place(other) > first_place(item));
}

static void add_needs(const Graph *graph, Node *node, Str name, Nodes *needs) {
    const Nodes *named = map_get(&graph->by_name, name);
    const Item *item = node->item;
    for (size_t i = 0; named && i < named->len; i++) {
        const Item *other = named->items[i]->item;
        // Within a cell, what is below is not visible; nor does a template need its
        // specialisations.
        bool below = other == item ||
                     (item->age && other->age == item->age && other->position >= item->position);
        bool extends_it = item->kind == ITEM_TYPE && other->coexists &&
                          str_equal(other->name, item->name) &&
                          (other->kind != ITEM_FUNCTION || !token_is(item->tokens.begin, "using") ||
                           str_equal(item_path(other), item_path(item)));
        bool declares_it =
            item->is_forward && str_equal(other->name, item->name) &&
            !item_specifies(item, SPECIFIES_SPECIALIZATION | SPECIFIES_INSTANTIATION);
        if (below || extends_it || extends_variable(other, item) || declares_it ||
            is_for_others(named, other, item))
            continue;
        if (graph->unit->shows_later_overloads ||
            !(is_later_overload(graph, named, other, item) ||
              is_later_namesake(named, other, item) || is_later_using(named, other, item) ||
              (named->items[i]->must_stay_below && stands_below(other, item)))) {
            vec_push(needs, named->items[i]);
        } else if (needs == &node->needs) {
            vec_push(&named->items[i]->hidden_from, node);
            graph->unit->hides_an_overload |= !lacks_sign_of(item, other);
        }
    }
}

// `using units::operator""_m` needs the operators of that namespace.
static void add_used_operators(const Graph *graph, Node *node) {
    Nodes *operators = map_get(&graph->by_name, str_from(NAMELESS_ITEMS));
    vec_each (other, operators)
        if ((*other)->item->kind == ITEM_FUNCTION &&
            item_is_in_namespace((*other)->item, item_operator_source(node->item)))
            vec_push(&node->needs, *other);
}

// Outside a body, an array's bound or a default argument can use an operator, and the type of a
// variable a specialisation, such as std::hash.
static bool may_use(const Graph *graph, const Item *item, const Item *unnamed) {
    const Token *name = unnamed->declarator.name;
    if (name && token_is(name, "operator"))
        return name[1].kind == TOKEN_LITERAL || tokens_have(item->tokens, name[1].text);
    if (!item->age) return true;
    if (item->is_forward || !tokens_find(item->tokens, "<")) return false;
    for (const Token *at = unnamed->tokens.begin; at < unnamed->tokens.end && !token_is(at, "{");
         at++)
        if (map_get(&graph->by_name, at->text) && tokens_have(item->tokens, at->text)) return true;
    return false;
}

static void add_unnamed_needs(const Graph *graph, Node *node) {
    const Item *item = node->item;
    size_t kept = node->needs.len;
    add_needs(graph, node, str_from(NAMELESS_ITEMS), &node->needs);
    if (item->declarator.body || specifiers_define_class(&item->specifiers)) return;
    for (size_t i = kept; i < node->needs.len; i++)
        if (may_use(graph, item, node->needs.items[i]->item))
            node->needs.items[kept++] = node->needs.items[i];
    node->needs.len = kept;
}

static void add_parameter_types(const Graph *graph, Node *rival) {
    Strs words = {0};
    rival_collect_types(&words, &rival->item->specifiers, &rival->item->declarator);
    vec_each (word, &words)
        add_needs(graph, rival, *word, &rival->needs);
    vec_free(&words);
}

// Range-based for, structured bindings and libraries call functions that the code does not name. So
// one that is edited must stay above the code that it stood above.
static void add_hook_needs(const Graph *graph, Node *node) {
    const Item *item = node->item;
    if (!item->age) return;
    vec_each (each, &graph->edited_hooks) {
        const Item *hook = (*each)->item;
        if (hook->age > item->age && item_first_age(hook) < item->age &&
            !tokens_have(hook->tokens, item->name))
            vec_push(&node->needs, *each);
    }
}

// A deduction guide counts as a member of its class, but older code needs it to come first.
static bool is_replaced_guide(const Item *item) {
    return item_is_deduction_guide(item) && item->replaces_since;
}

static void connect(Graph *graph) {
    for (Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        const Item *item = node->item;
        if (item->is_nameless || item->kind == ITEM_DIRECTIVE)
            file_under(graph, str_from(item->is_nameless ? NAMELESS_ITEMS : DIRECTIVE_ITEMS), node);
        else if (item->is_member && item->kind == ITEM_TYPE && item->specifiers.class_name)
            file_under(graph, item->specifiers.class_name->text, node);
        else if (!item->is_member || is_replaced_guide(item))
            vec_each (name, &item->names)
                file_under(graph, *name, node);
    }
    find_late_directives(graph);
    for (Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        const Item *item = node->item;
        vec_each (word, &item_form(node->item, graph->unit->form)->uses) {
            if (!str_among(*word, NAMELESS_ITEMS " " DIRECTIVE_ITEMS))
                add_needs(graph, node, *word, &node->needs);
        }
        if (node->is_rival) add_parameter_types(graph, node);
        add_hook_needs(graph, node);
        if (item->kind == ITEM_DIRECTIVE || token_is(item->tokens.begin, "namespace")) continue;
        add_needs(graph, node, str_from(DIRECTIVE_ITEMS), &node->needs);
        if (item->is_nameless && token_is(item->tokens.begin, "using"))
            add_used_operators(graph, node);
        else
            add_unnamed_needs(graph, node);
    }
}

static void chain_statics(Graph *graph) {
    const Node *previous = NULL;
    for (Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (!item_runs_initializer(node->item)) continue;
        if (previous && previous->item->age == node->item->age) node->follows = previous;
        previous = node;
    }
}

static bool depends_on(const Graph *graph, const Node *node, const Node *other, bool *seen) {
    if (node == other) return true;
    if (seen[node - graph->nodes]) return false;
    seen[node - graph->nodes] = true;
    vec_each (need, &node->needs)
        if (!lacks_sign_of(node->item, (*need)->item) && depends_on(graph, *need, other, seen))
            return true;
    return false;
}

// An overload cannot come after code that needs it in a roundabout way.
static void drop_impossible_hiding(Graph *graph) {
    for (Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        size_t kept = 0;
        vec_each (user, &node->hidden_from) {
            bool *seen = alloc_zeroed(graph->count * sizeof *seen);
            if (!depends_on(graph, *user, node, seen)) node->hidden_from.items[kept++] = *user;
            free(seen);
        }
        node->hidden_from.len = kept;
    }
}

static bool is_held_back(const Node *node) {
    vec_each (user, &node->hidden_from)
        if (!(*user)->written) return true;
    return false;
}

static void write_node(Graph *graph, Node *node, EntryKind kind) {
    vec_push(&graph->unit->entries, (UnitEntry){node->item, node->is_rival ? ENTRY_RIVAL : kind});
    node->declared = true;
    node->written = kind == ENTRY_DEFINITION;
}

static bool is_next(const Node *node) {
    return !node->follows || node->follows->written;
}

static bool write_ready(Graph *graph) {
    bool progress = false;
    for (Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        while (node->met < node->needs.len && node->needs.items[node->met]->declared)
            node->met++;
        if (node->written || node->met < node->needs.len) continue;
        if (is_held_back(node) || !is_next(node)) continue;
        write_node(graph, node, ENTRY_DEFINITION);
        progress = true;
    }
    return progress;
}

static bool specializes(const Item *function, const Item *other) {
    return item_specifies(function, SPECIFIES_SPECIALIZATION) &&
           str_equal(function->name, other->name) &&
           !item_specifies(other, SPECIFIES_SPECIALIZATION);
}

static bool can_declare(const Graph *graph, Node *node) {
    Item *item = node->item;
    if (node->declared || node->is_rival || !item->declarator.body || item->is_member ||
        item_specifies(item, SPECIFIES_AUTO | SPECIFIES_CONSTEXPR))
        return false;
    Strs words = {0};
    Nodes needs = {0};
    form_collect_uses(&words, form_prototype(item, graph->unit->form), NULL);
    vec_each (word, &words)
        add_needs(graph, node, *word, &needs);
    add_needs(graph, node, str_from(DIRECTIVE_ITEMS), &needs);
    bool ready = true;
    vec_each (need, &needs)
        ready &= (*need)->declared ||
                 ((*need)->item->kind == ITEM_FUNCTION && !specializes(item, (*need)->item));
    vec_free(&words);
    vec_free(&needs);
    return ready;
}

static bool write_prototypes(Graph *graph) {
    bool progress = false;
    for (Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (is_held_back(node) || !can_declare(graph, node)) continue;
        write_node(graph, node, ENTRY_PROTOTYPE);
        progress = true;
    }
    return progress;
}

// Whether the item seems to have a parameter or a local of that name.
static bool declares_own(const Item *item, Str name) {
    for (const Token *at = item->tokens.begin + 1; item->age && at < item->tokens.end; at++) {
        if (!str_equal(at->text, name)) continue;
        bool is_indirect = token_among(at - 1, "* & &&") && at - 1 > item->tokens.begin;
        if (is_indirect ? token_follows_type(at - 1) && token_among(at + 1, ", ) =")
                        : token_follows_type(at) || token_is(at - 1, ">"))
            return true;
    }
    return false;
}

// How likely it is to fail if written before what it seems to need. A word that matches a function
// is often only a member's name, and a class that was declared ahead is often only pointed to.
// Every body seems to need every operator, and every specialisation for a library.
static size_t risk(const Graph *graph, const Node *node) {
    enum { SLIGHT = 2, FOR_A_FUNCTION = 4, OUT_OF_TURN = 100, FOR_A_TYPE = 200 };
    size_t total = (node->item->kind == ITEM_TYPE ? 0 : SLIGHT) + (is_next(node) ? 0 : OUT_OF_TURN);
    bool needs_unnamed = false, is_doubtful = false;
    vec_each (need, &node->needs) {
        if ((*need)->declared) continue;
        if ((*need)->item->is_nameless) {
            // An operator that must wait for older code is no use to code without its sign.
            needs_unnamed |= !(is_held_back(*need) && lacks_sign_of(node->item, (*need)->item));
            continue;
        }
        if (!(*need)->item->age && declares_own(node->item, (*need)->item->name)) {
            is_doubtful = true;
            continue;
        }
        const Nodes *namesakes = map_get(&graph->by_name, (*need)->item->name);
        bool declared_ahead = false;
        for (size_t i = 0; namesakes && i < namesakes->len; i++)
            declared_ahead |= namesakes->items[i]->declared;
        bool may_do_without = (*need)->item->kind == ITEM_FUNCTION || declared_ahead;
        total += may_do_without && !is_held_back(*need) ? FOR_A_FUNCTION : FOR_A_TYPE;
    }
    // A container of a type needs that type's std::hash before it.
    return total + (is_doubtful ? SLIGHT : 0) +
           (!needs_unnamed            ? 0
            : node->item->is_nameless ? 1
                                      : FOR_A_FUNCTION);
}

static bool write_safest(Graph *graph) {
    Node *safest = NULL;
    for (Node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (!node->written && !is_held_back(node) &&
            (!safest || risk(graph, node) < risk(graph, safest)))
            safest = node;
    if (safest) write_node(graph, safest, ENTRY_DEFINITION);
    return safest != NULL;
}

static bool has_device_namesake(const Reach *reach, const Item *function) {
    vec_each (each, &reach->items) {
        const Item *other = *each;
        if (other->kind == ITEM_FUNCTION && !other->is_member &&
            str_equal(other->name, function->name) &&
            item_specifies(other, SPECIFIES_DEVICE | SPECIFIES_CONSTEXPR))
            return true;
    }
    return false;
}

// No argument can have a type that the device code never names.
static bool is_rival(const Reach *reach, const Unit *unit, const Item *item) {
    if (unit->form != FORM_DEVICE || item->kind != ITEM_FUNCTION || item->is_member ||
        !rival_is_possible(&item->specifiers, &item->declarator))
        return false;
    // An operator competes with the language's own too.
    bool competes =
        item->is_nameless
            ? item_is_operator(item) && item->declarator.name[1].kind == TOKEN_PUNCTUATOR
            : has_device_namesake(reach, item) || (headers_have_math_function(item->name) &&
                                                   !map_get(&unit->own_names, item->name));
    Strs words = {0};
    rival_collect_types(&words, &item->specifiers, &item->declarator);
    vec_each (word, &words)
        competes &= map_get(&reach->words, *word) != NULL;
    vec_free(&words);
    return competes;
}

static bool is_edited_hook(const Reach *reach, const Item *item) {
    return item->kind == ITEM_FUNCTION && item->replaces_since && !item->is_member &&
           (map_get(&reach->hooks, item->name) || str_among(item->name, REACH_HOOKS));
}

void reach_order(const Reach *reach, Unit *unit) {
    Graph graph = {.nodes = alloc_zeroed(reach->items.len * sizeof(Node)), .unit = unit};
    vec_each (item, &reach->items) {
        Tokens tokens = item_form(*item, unit->form)->tokens;
        bool has_code = tokens.begin < tokens.end;
        if (has_code || is_rival(reach, unit, *item))
            graph.nodes[graph.count++] = (Node){.item = *item, .is_rival = !has_code};
    }
    qsort(graph.nodes, graph.count, sizeof(Node), oldest_first);
    for (Node *node = graph.nodes; node < graph.nodes + graph.count; node++)
        if (is_edited_hook(reach, node->item)) vec_push(&graph.edited_hooks, node);
    connect(&graph);
    drop_impossible_hiding(&graph);
    chain_statics(&graph);
    while (write_ready(&graph) || write_prototypes(&graph) || write_safest(&graph)) {
    }
    for (size_t i = 0; i < graph.count; i++) {
        vec_free(&graph.nodes[i].needs);
        vec_free(&graph.nodes[i].hidden_from);
    }
    for (size_t i = 0; i < graph.by_name.cap; i++) {
        Nodes *list = graph.by_name.slots[i].value;
        if (list) vec_free(list);
    }
    map_free(&graph.by_name);
    vec_free(&graph.edited_hooks);
    arena_free(&graph.arena);
    free(graph.nodes);
}
