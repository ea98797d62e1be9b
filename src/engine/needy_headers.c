#include "engine/needy_headers.h"

static bool quotes_own_name(const Diagnostic *error, const Notebook *notebook) {
    Str rest = buf_str(&error->message);
    char quote = str_contains(rest, "\"") ? '"' : '\'';
    str_cut(&rest, quote);
    return notebook_find(notebook, SIDE_HOST, str_cut(&rest, quote));
}

bool needy_headers_find(const JobBuild *refused, const JobCells *job) {
    const Diagnostic *error = diagnostics_first_error(&refused->diagnostics);
    if (!error || !(error->causes & CAUSE_UNDECLARED_NAME) ||
        !quotes_own_name(error, job->notebook))
        return false;
    vec_each (include, &refused->plans[SIDE_HOST].unit.includes) {
        Library *library = (Library *)include->library;
        if (library && !library->needs_earlier_code &&
            str_contains(buf_str(&error->notes), basename(library->path)))
            return library->needs_earlier_code = true;
    }
    return false;
}
