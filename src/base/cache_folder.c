#include "base/cache_folder.h"

#include "base/alloc.h"
#include "base/file.h"

#include <sys/stat.h>
#include <unistd.h>

bool cache_folder_prepare(const char *folder) {
    struct stat status;
    return file_make_directories(folder, 0700) && stat(folder, &status) == 0 &&
           S_ISDIR(status.st_mode) && status.st_uid == geteuid() && !(status.st_mode & S_IWOTH);
}

char *cache_folder_open(void) {
    const char *chosen = getenv("CUDACELL_CACHE_DIR"), *standard = getenv("XDG_CACHE_HOME"),
               *home = getenv("HOME");
    char *folder = chosen && *chosen       ? alloc_string(chosen)
                   : standard && *standard ? alloc_printf("%s/cudacell", standard)
                   : home && *home         ? alloc_printf("%s/.cache/cudacell", home)
                                           : NULL;
    char *path = folder && cache_folder_prepare(folder) ? realpath(folder, NULL) : NULL;
    free(folder);
    return path;
}
