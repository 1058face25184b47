/* Shared libraries that are opened at run time, so that building needs none of them. */
#ifndef ROUNDEL_CLI_LIBRARY_H
#define ROUNDEL_CLI_LIBRARY_H

#include <dlfcn.h>

typedef struct library {
    void *handle; /* open for as long as the process lasts */
    const char *what;
    const char *path;
} library;

/* These end the program on failure. `scope` is RTLD_LOCAL or RTLD_GLOBAL. */
library library_open(const char *what, const char *path, int scope);
void *library_require(library opened, const char *symbol);

#endif
