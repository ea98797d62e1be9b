// A cell cut into its top-level pieces: definitions, variables and statements.
#pragma once

#include "protocol/abi.h"
#include "source/declaration.h"
#include "source/preprocess.h"

typedef enum {
    ITEM_STATEMENT,
    ITEM_VARIABLE, // written at the top level of a cell
    ITEM_GLOBAL,   // any other host variable: in a namespace, a header or a class
    ITEM_CONSTANT,
    ITEM_DEVICE_VARIABLE,
    ITEM_FUNCTION,
    ITEM_TYPE,      // also aliases, concepts and using-declarations
    ITEM_DIRECTIVE, // using namespace
    ITEM_ASSERTION,
    ITEM_INCLUDE, // a system header below other code
} ItemKind;

// A namespace or an extern "C" block.
typedef struct Scope {
    const struct Scope *outer;
    Str opening;    // such as "inline namespace v1"
    Str name;       // empty for extern "C"
    Str path;       // the names so far, each followed by ::
    Str short_path; // the same without inline namespaces
} Scope;

// `keyword` is "namespace", "inline namespace" or "extern".
const Scope *scope_enter(const Scope *outer, const char *keyword, Str name, Arena *arena);
const Scope *scope_copy(const Scope *scope, Arena *arena);

typedef enum {
    FORM_HOST,   // for the host compiler
    FORM_DEVICE, // for NVRTC
    FORM_WHOLE,  // for nvcc
    FORM_LAYOUT, // only what decides how a value of the type is stored
    FORM_COUNT,
} FormKind;

// An item as one compiler should see it; it has no tokens if that compiler should not.
typedef struct {
    bool ready;
    Tokens tokens;
    Strs uses;      // the words that may name other items, each once
    uint64_t hash;  // of the tokens
    uint64_t lines; // of the lines that they stand on
} Form;

typedef struct Item {
    ItemKind kind;
    Tokens tokens;
    const Scope *scope; // NULL at the top level
    Specifiers specifiers;
    Declarator declarator;

    Str name;        // what other code calls it; a member defined outside its class has the class's
    Strs names;      // `name`, and others that it declares: enumerators, a tag, bindings
    Str key;         // equal for two items when the later is a redefinition of the earlier
    uint64_t id;     // of the key: the same whichever cell defines it
    bool is_forward; // declares without defining
    bool coexists;   // shares its name peacefully: an overload, a specialisation, a member
    bool is_member;  // defined outside its class
    bool is_nameless;         // an operator or the like, used without being named
    bool shows_value;         // a last expression without its ;
    bool deduces_arguments;   // of its class template, as `std::pair p{1, 2}` does
    unsigned run_time_bounds; // how many of an array's first bounds are not constants
    unsigned pack;            // #pragma pack, or 0
    Str host_options;         // the lines of `#pragma GCC target` and `optimize` above it

    // For whoever keeps items from several cells.
    bool is_lasting;         // it is a notebook cell's, and not a program's
    bool is_top_level;       // written in the cell itself, outside any namespace
    unsigned age;            // larger in a later cell
    unsigned replaces_since; // the age of the first definition that it stands for, or 0
    unsigned position;       // in its cell
    const char *flaw;        // why its cell can no longer be read, or NULL
    Str editor_id;           // of its cell; may be empty
    unsigned run;            // of its cell
    unsigned first_run;      // of its cell
    unsigned place;          // of its cell
    bool is_revocable;       // an edit may undo it, and what it replaced then comes back
    bool is_repeated;        // its cell has run again, and left it as it was
    bool is_rekeyed;         // an alias in its signature has changed since it ran

    Arena *arena; // holds it and its forms
    Form forms[FORM_COUNT];
} Item;

typedef Vec(Item *) Items;

// What the splitter needs to know of earlier cells.
typedef struct {
    void *context;
    // The latest item with the name, or NULL.
    const Item *(*find)(void *context, Str name);
    // The same within one namespace, as item_last_in finds it.
    const Item *(*find_in)(void *context, Str path, Str name);
    Strs pragmas; // those in force that act on the code below them
} EarlierItems;

// What a name such as `b::x` means in `scope`, without regard to using-directives, or NULL.
const Item *items_look_up(EarlierItems items, const Scope *scope, Tokens name);

// Never fails: what it cannot read becomes a statement, for the compiler to judge. The items live
// in the arena of `text`; release the list with items_free.
Items items_split(Preprocessed *text, EarlierItems earlier);
// The whole text as one statement, whatever it declares.
Items items_as_statement(Preprocessed *text);
// Whether it is GCC's `target` or `optimize`, or saves, restores or resets those.
bool pragma_sets_host_options(Str pragma);
void items_free(Items *items);

static inline bool item_specifies(const Item *item, unsigned any_of) {
    return (item->specifiers.specifies & any_of) != 0;
}

static inline bool item_is_kernel(const Item *item) {
    return item->kind == ITEM_FUNCTION && item_specifies(item, SPECIFIES_GLOBAL);
}

static inline bool item_is_operator(const Item *item) {
    return item->kind == ITEM_FUNCTION && item->is_nameless && item->declarator.name &&
           token_is(item->declarator.name, "operator");
}

static inline bool item_is_deduction_guide(const Item *item) {
    return item->kind == ITEM_TYPE && item->is_member && item->declarator.parameters;
}

// The namespace's name in `using units::operator+;`, or NULL for any other item.
static inline const Token *item_operator_source(const Item *item) {
    const Token *keyword = item->is_nameless && token_is(item->tokens.begin, "using")
                               ? tokens_find(item->tokens, "operator")
                               : NULL;
    return keyword && token_is(keyword - 1, "::") ? keyword - 2 : NULL;
}

static inline bool item_is_in_namespace(const Item *item, const Token *name) {
    for (const Scope *scope = item->scope; name && scope; scope = scope->outer)
        if (str_equal(scope->name, name->text)) return true;
    return false;
}

static inline bool item_is_class(const Item *item) {
    return item->kind == ITEM_TYPE && specifiers_define_class(&item->specifiers);
}

static inline bool item_is_enum(const Item *item) {
    return item->specifiers.class_key && token_is(item->specifiers.class_key, "enum");
}

// The age of the cell in which it, or what it redefines, first appeared.
static inline unsigned item_first_age(const Item *item) {
    return item->replaces_since ? item->replaces_since : item->age;
}

static inline Str item_path(const Item *item) {
    return item->scope ? item->scope->path : str_from("");
}

// Whether it defines a member of a class or namespace that the notebook does not have, as
// `int lib::level = 1;` does. It is filed under its last word, like one in a namespace.
static inline bool item_is_of_library(const Item *item) {
    const Token *name = item->declarator.name;
    return (item->kind == ITEM_FUNCTION || item->kind == ITEM_GLOBAL ||
            item->kind == ITEM_CONSTANT) &&
           !item->is_member && !item->is_nameless && name &&
           name > item->declarator.full_name.begin + 1;
}

// Whether its name is apart from the notebook's global names.
static inline bool item_is_scoped(const Item *item) {
    return item_path(item).len || item_is_of_library(item);
}

void item_set_key(Item *item, Str key);
bool item_is_main(const Item *item);
// The last that a path such as "a::b::" qualifies, leaving out members, or NULL. `items` may be
// NULL.
const Item *item_last_in(const Items *items, Str path);
// Appends what tells an item from the other overloads, specialisations or members of its name.
void signature_spell(Buf *out, const Item *item, Tokens full_name, EarlierItems items);
