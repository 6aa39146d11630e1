/* The names of a model's modules, by their addresses. Calls must not overlap. */
#pragma once

#include <stddef.h>

/* `module` has been made an attribute of `parent`. */
void modules_name(const void *module, const void *type, const void *parent, const char *name);

/* "backbone.layer1.0", or nothing for a root or a module that was never named. */
void modules_path(const void *module, const void *type, char *path, size_t room);
