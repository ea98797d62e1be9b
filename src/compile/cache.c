#include "compile/cache.h"

#include "base/alloc.h"
#include "base/cache_folder.h"
#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_LIMIT = 1 << 30, ENTRY_LIMIT = 256 << 20, TRIM_INTERVAL = 64 << 20 };

bool cache_prepare(const Cache *cache) {
    return cache->folder && cache_folder_prepare(cache->folder);
}

void cache_open(Cache *cache) {
    *cache = (Cache){.folder = cache_folder_open()};
}

void cache_close(Cache *cache) {
    free(cache->folder);
}

CacheKey cache_key(Str description) {
    unsigned char digest[CACHE_KEY_LENGTH / 2];
    if (!EVP_Digest(description.data, description.len, digest, NULL, EVP_sha256(), NULL)) abort();
    CacheKey key;
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(key.hex + 2 * i, 3, "%02x", digest[i]);
    return key;
}

char *cache_path(const Cache *cache, const CacheKey *key, const char *extension) {
    return cache->folder ? alloc_printf("%s/%s%s", cache->folder, key->hex, extension) : NULL;
}

// An entry is a line with the checksum of its contents, and then those.
bool cache_get(Cache *cache, const CacheKey *key, Buf *contents) {
    char *path = cache_path(cache, key, "");
    Buf entry = {0};
    bool found = path && file_read(path, ENTRY_LIMIT, &entry);
    if (found) {
        Str rest = buf_str(&entry), checksum = str_cut(&rest, '\n');
        found = str_is(checksum, cache_key(rest).hex);
        if (found) buf_add(contents, rest);
        utimensat(AT_FDCWD, path, NULL, 0);
    }
    buf_free(&entry);
    free(path);
    return found;
}

void cache_put(Cache *cache, const CacheKey *key, Str contents) {
    char *path = cache_path(cache, key, "");
    if (contents.len < ENTRY_LIMIT && cache_prepare(cache)) {
        Buf entry = {0};
        buf_printf(&entry, "%s\n", cache_key(contents).hex);
        buf_add(&entry, contents);
        file_write(path, buf_str(&entry));
        // About once per TRIM_INTERVAL bytes written. The key serves as the dice, since a running
        // count would be lost with each kernel.
        if (strtoul(key->hex + CACHE_KEY_LENGTH - 8, NULL, 16) % TRIM_INTERVAL < entry.len)
            cache_trim(cache);
        buf_free(&entry);
    }
    free(path);
}

typedef struct {
    char *name;
    time_t used;
    size_t size;
} Stored;

static int newest_first(const void *a, const void *b) {
    time_t first = ((const Stored *)a)->used, second = ((const Stored *)b)->used;
    return (first < second) - (first > second);
}

void cache_trim(Cache *cache) {
    DIR *folder = cache->folder ? opendir(cache->folder) : NULL;
    if (!folder) return;
    Vec(Stored) files = {0};
    for (struct dirent *entry; (entry = readdir(folder));) {
        // The user may have named a folder that holds other things.
        bool ours = strspn(entry->d_name, "0123456789abcdef") == CACHE_KEY_LENGTH ||
                    str_starts(str_from(entry->d_name), ".cudacell-");
        struct stat status;
        if (ours && fstatat(dirfd(folder), entry->d_name, &status, 0) == 0)
            vec_push(&files, (Stored){alloc_string(entry->d_name), status.st_mtime,
                                      (size_t)status.st_blocks * 512});
    }
    if (files.len) qsort(files.items, files.len, sizeof(Stored), newest_first);
    size_t total = 0;
    vec_each (file, &files) {
        total += file->size;
        if (total > FOLDER_LIMIT) unlinkat(dirfd(folder), file->name, 0);
        free(file->name);
    }
    vec_free(&files);
    closedir(folder);
}
