// Where compiled code and the answers of compilers are kept.
#pragma once

#include <stdbool.h>

// Makes the folder that the environment names. Returns its path for the caller to free, or NULL
// when there is nowhere private to write.
char *cache_folder_open(void);
// Makes it if need be. Its contents are run, so this fails if others can write there.
bool cache_folder_prepare(const char *folder);
