#include "notebook/lambda_versions.h"

#include "emit/lambdas.h"
#include "emit/variables.h"
#include "notebook/variables.h"

LambdaVersion lambda_version_of(const Notebook *notebook, const NotebookVariable *variable) {
    LambdaVersion version = {.name = variable->name, .generation = variable->generation};
    Item *declaration = variable->has_spelling ? NULL : variable_declaration(notebook, variable);
    if (!declaration) return version;
    for (const Token *at = declaration->tokens.begin; at < declaration->tokens.end; at++)
        if (lambda_skip(at, declaration->tokens.end) > at)
            version.hash = item_form(declaration, FORM_HOST)->hash;
    const Cell *cell = notebook_cell(notebook, variable->age);
    version.editor = cell->id.len ? str_hash(cell->id, 0) : 0;
    version.run = cell->run;
    return version;
}

bool lambda_version_is_stale(const LambdaVersion *version, const Notebook *notebook) {
    const NotebookVariable *variable = notebook_variable(notebook, version->name);
    if (!version->hash || !variable || variable->state != VARIABLE_LIVE) return false;
    LambdaVersion now = lambda_version_of(notebook, variable);
    bool is_edit = now.editor && now.editor == version->editor && now.run != version->run;
    return now.hash && now.hash != version->hash &&
           (is_edit || version->is_global || now.generation == version->generation);
}

Str lambda_versions_find_copy(const Notebook *notebook, const NotebookVariable *variable) {
    const Item *declaration =
        variable->inputs.len ? variable_declaration(notebook, variable) : NULL;
    for (size_t i = 0; declaration && i < variable->inputs.len; i++) {
        const NotebookVariable *input = variable->inputs.items[i];
        if (str_equal(input->name, variable->name) || map_get(&variable->globals, input->name) ||
            variable_leaves_uncaptured(declaration, input->name))
            continue;
        LambdaVersion version = lambda_version_of(notebook, input);
        if (lambda_version_is_stale(&version, notebook)) return input->name;
    }
    return (Str){0};
}
