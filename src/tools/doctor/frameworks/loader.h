/* Which file the dynamic loader would take for a library, and which others the machine has. */
#pragma once

#include "setup/text/text.h"
#include "tools/doctor/frameworks/binary.h"

struct loader {
    const struct binary *program;
    const char *library_path; /* the process's LD_LIBRARY_PATH, or NULL */
    const char *site;         /* its site-packages */
};

/* As glibc searches when `requester` links or opens `soname`. */
bool loader_find(const struct loader *loader, const struct binary *requester, const char *soname,
                 struct binary *found);

/* In the folders where CUDA is usually installed, whether or not the loader looks there. */
bool loader_find_elsewhere(const struct loader *loader, const char *soname, struct binary *found);

/* Lists every version of a library such as "libcudart" in any of these: "9.1 in /opt/cuda/lib". */
struct text loader_list_versions(const struct loader *loader, const char *stem);

/* Whether the file's folder is one of LD_LIBRARY_PATH's. */
bool loader_is_on_library_path(const struct loader *loader, const char *path);

struct text folder_of(const char *path);
