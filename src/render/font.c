#include "render/font.h"

#include "base/alloc.h"

#include <fontconfig/fontconfig.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
// Fontconfig keeps its configuration behind offsets, which the leak checker cannot follow.
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void) {
    return "leak:libfontconfig";
}
#endif

static bool add_font(FcConfig *config, const char *folder, const char *name) {
    char *path = alloc_printf("%s/fonts/%s", folder, name);
    bool added = FcConfigAppFontAddFile(config, (const FcChar8 *)path);
    free(path);
    return added;
}

// The system's configuration is then never read: it may be absent, or too new for the wheel's
// copy of fontconfig.
static void prefer_own_fonts(void) {
    char *folder = realpath("/proc/self/exe", NULL);
    if (!folder) return;
    *strrchr(folder, '/') = '\0';
    FcConfig *config = FcConfigCreate();
    FcConfigSetRescanInterval(config, 0);
    if (add_font(config, folder, "DejaVuSans.ttf") &&
        add_font(config, folder, "DejaVuSans-Bold.ttf"))
        FcConfigSetCurrent(config);
    FcConfigDestroy(config);
    free(folder);
}

void font_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prefer_own_fonts);
}

char *font_file(void) {
    font_load();
    FcPattern *wanted = FcNameParse((const FcChar8 *)FONT_FAMILY);
    FcConfigSubstitute(NULL, wanted, FcMatchPattern);
    FcDefaultSubstitute(wanted);
    FcResult result = FcResultNoMatch;
    FcPattern *font = FcFontMatch(NULL, wanted, &result);
    FcPatternDestroy(wanted);
    if (!font) return NULL;
    FcChar8 *file = NULL;
    FcPatternGetString(font, FC_FILE, 0, &file);
    char *path = file ? alloc_string((const char *)file) : NULL;
    FcPatternDestroy(font);
    return path;
}
