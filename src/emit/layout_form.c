// What decides how a value of a type is stored. This form is only hashed, and followed to the other
// types and the constants that it names, so a member's own name must not look like a use.
#include "emit/rewriter.h"

static void copy_data_member(Rewriter *rewriter, Tokens member, const Specifiers *specifiers) {
    rewriter_copy_type(rewriter, (Tokens){member.begin, specifiers->specifiers.end}, specifiers);
    for (const Token *at = specifiers->specifiers.end; at < member.end;) {
        Declarator declarator =
            declarator_parse((Tokens){at, member.end}, specifiers, (Context){0});
        const Token *name = declarator.name;
        if (!name || !token_among(declarator.tokens.end, ", ;")) {
            tokens_append(&rewriter->out, (Tokens){at, member.end});
            return;
        }
        tokens_append(&rewriter->out, (Tokens){at, name});
        rewriter_add(rewriter, name, "%.*s", STR_ARG(name->text));
        tokens_append(&rewriter->out,
                      (Tokens){name + 1, declarator.initializer ? declarator.initializer
                                                                : declarator.tokens.end});
        at = declarator.tokens.end + 1;
    }
}

static void keep_if_virtual(Rewriter *rewriter, const Declaration *member) {
    // An object carries its virtual functions with it, so their bodies count as its layout.
    bool matters = member->declarator->parameters
                       ? declaration_is_virtual(member) || declaration_is_destructor(member)
                       : member->specifiers->specifies & (SPECIFIES_CONST | SPECIFIES_CONSTEXPR);
    if (matters) tokens_append(&rewriter->out, member->tokens);
}

void rewrite_for_layout(Rewriter *rewriter) {
    const Item *item = rewriter->item;
    rewriter->rewrite_member = keep_if_virtual;
    rewriter->rewrite_data_member = copy_data_member;
    if (item->kind == ITEM_TYPE)
        rewriter_copy_type(rewriter, item->tokens, &item->specifiers);
    else if (!item->is_member && !item->is_nameless && item->kind != ITEM_DIRECTIVE)
        tokens_append(&rewriter->out, item->tokens);
}
