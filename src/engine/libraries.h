// NVIDIA's libraries, which code may call without naming them in a flag.
#pragma once

#include "compile/object.h"
#include "engine/settings.h"

// Adds the paths of those that the object calls. Fails if one is missing, or needs a GPU.
bool libraries_find(const ObjectFile *object, const BuildSettings *settings, Arena *arena,
                    StrList *paths, Failure *failure);
