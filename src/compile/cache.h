// Compiled code on disk, named by the hash of all that went into it. Kernels share the folder
// without locks: entries appear by rename and carry a checksum, and any of them may vanish.
#pragma once

#include "base/alloc.h"
#include "base/str.h"

enum { CACHE_KEY_LENGTH = 64 };

typedef struct {
    char hex[CACHE_KEY_LENGTH + 1];
} CacheKey;
typedef Vec(CacheKey) CacheKeys;

typedef struct {
    char *folder; // NULL when there is nowhere private to write
} Cache;

void cache_open(Cache *cache);
void cache_close(Cache *cache);
// Makes the folder again if it was deleted. False when nothing can be stored.
bool cache_prepare(const Cache *cache);
CacheKey cache_key(Str description);
// Appends its contents. False for an entry that is absent or damaged.
bool cache_get(Cache *cache, const CacheKey *key, Buf *contents);
// Best effort: a full disk only costs a later compile.
void cache_put(Cache *cache, const CacheKey *key, Str contents);
// The path for a file that another program reads, or NULL without a cache. The caller frees it.
char *cache_path(const Cache *cache, const CacheKey *key, const char *extension);
// Removes the files used least recently, until the folder is within its limit.
void cache_trim(Cache *cache);
