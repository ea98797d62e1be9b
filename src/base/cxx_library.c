#include "base/cxx_library.h"

#include "base/alloc.h"

#include <dlfcn.h>
#include <string.h>

typedef char *Demangler(const char *symbol, char *buffer, size_t *length, int *status);

// Not linked: from g++ 13 on, the C++ library ties std::cin to `stdin` as it loads, which would be
// before the worker has replaced that.
void *cxx_library_symbol(const char *name) {
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NODELETE);
    void *address = library ? dlsym(library, name) : NULL;
    if (library) dlclose(library);
    return address;
}

char *demangle_type(const char *name) {
    Demangler *demangler = (Demangler *)cxx_library_symbol("__cxa_demangle");
    char *spelled = demangler ? demangler(name, NULL, NULL, NULL) : NULL;
    return spelled ? spelled : alloc_string(name);
}

char *demangle(const char *symbol) {
    // A plain name such as `f` would read as a type.
    return strncmp(symbol, "_Z", 2) == 0 ? demangle_type(symbol) : alloc_string(symbol);
}

Str signature_name(Str name) {
    int depth = 0;
    size_t end = name.len;
    while (str_ends(name, ")") && end > 0) {
        end--;
        depth += (name.data[end] == ')') - (name.data[end] == '(');
        if (depth == 0) break;
    }
    return str_slice(name, str_starts(name, "void ") ? strlen("void ") : 0, end);
}
