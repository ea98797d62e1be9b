#include "magics/path.h"

#include <errno.h>
#include <pwd.h>
#include <unistd.h>

static const char *home_of(const char *user) {
    const char *own = getenv("HOME");
    if (!*user && own && *own) return own;
    const struct passwd *entry = *user ? getpwnam(user) : getpwuid(getuid());
    return entry ? entry->pw_dir : NULL;
}

const char *magic_expand_home(MagicCall *call, const char *word) {
    if (word[0] != '~') return word;
    const char *rest = strchrnul(word, '/');
    const char *home = home_of(arena_copy(call->arena, word + 1, (size_t)(rest - word - 1)));
    return home ? arena_printf(call->arena, "%s%s", home, rest).data : word;
}

bool magic_file_error(MagicCall *call, const char *verb, const char *path) {
    return failure_set(call->execution->failure, FAILURE_FILE, "cannot %s '%s': %s", verb, path,
                       strerror(errno));
}
