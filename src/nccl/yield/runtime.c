/* libroundel-yield.so: once preloaded, it stands before the CUDA runtime's functions for events.
 * Each has the symbol version of one runtime, so callers of any other never come here. */
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "marks.h"

enum {
    SYMBOL_NOT_FOUND = 302 /* cudaErrorSharedObjectSymbolNotFound */
};

typedef union function {
    void *symbol;
    int (*destroy)(void *event);
    int (*record)(void *event, void *stream);
    int (*record_with_flags)(void *event, void *stream, unsigned flags);
    int (*wait)(void *stream, void *event, unsigned flags);
} function;

typedef struct runtime {
    const char *version;
    atomic_bool has_recorded;
} runtime;

typedef struct search {
    int to_skip;
    char path[4096];
} search;

static int note_runtime(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    search *s = context;
    if (!strstr(library->dlpi_name, "libcudart") || s->to_skip-- > 0)
        return 0;
    (void)snprintf(s->path, sizeof s->path, "%s", library->dlpi_name);
    return 1;
}

/* RTLD_NEXT would miss a runtime that came with a Python extension, and wheels rename theirs. */
static void *find_in_runtimes(const char *name, const char *version)
{
    for (int index = 0;; index++) {
        search s = {.to_skip = index};
        if (!dl_iterate_phdr(note_runtime, &s))
            return NULL;
        void *library = dlopen(s.path, RTLD_LAZY | RTLD_NOLOAD); /* it stays loaded from now on */
        void *symbol = library ? dlvsym(library, name, version) : NULL;
        if (symbol)
            return symbol;
    }
}

/* Another preloaded library comes before the runtime. Nothing is remembered before a record, as the
 * only calls may be those of a plug-in's destructors, whose runtime is past being kept. */
static function original(runtime *r, void *_Atomic *known, const char *name)
{
    function found = {atomic_load(known)};
    if (found.symbol)
        return found;
    void *own = find_in_runtimes(name, r->version);
    void *next = dlvsym(RTLD_NEXT, name, r->version);
    found.symbol = next ? next : own;
    if (!found.symbol)
        (void)fprintf(stderr, "roundel: no libcudart has %s. Run with --yield off.\n", name);
    if (atomic_load(&r->has_recorded))
        atomic_store(known, found.symbol);
    return found;
}

static int after_record(runtime *r, void *event, int result)
{
    if (result != 0) {
        marks_forget(event);
        return result;
    }
    atomic_store(&r->has_recorded, true);
    marks_start();
    return 0;
}

/* Does `before`, and returns the value of `call`. */
#define STAND_IN(major, name, before, call, ...)                                                   \
    __asm__(".symver stand_in_" #name #major ", " #name "@libcudart.so." #major);                  \
    __attribute__((visibility("default"))) int stand_in_##name##major(__VA_ARGS__)                 \
    {                                                                                              \
        static void *_Atomic known;                                                                \
        runtime *r = &runtime_##major;                                                             \
        function real = original(r, &known, #name);                                                \
        if (!real.symbol)                                                                          \
            return SYMBOL_NOT_FOUND;                                                               \
        (before);                                                                                  \
        return (call);                                                                             \
    }

#define STAND_IN_FOR_RUNTIME(major)                                                                \
    static runtime runtime_##major = {.version = "libcudart.so." #major};                          \
    STAND_IN(major, cudaEventRecord, marks_write(event, stream),                                   \
             after_record(r, event, real.record(event, stream)), void *event, void *stream)        \
    STAND_IN(major, cudaEventRecordWithFlags, marks_write(event, stream),                          \
             after_record(r, event, real.record_with_flags(event, stream, flags)), void *event,    \
             void *stream, unsigned flags)                                                         \
    STAND_IN(major, cudaStreamWaitEvent, marks_await(event, stream),                               \
             real.wait(stream, event, flags), void *stream, void *event, unsigned flags)           \
    STAND_IN(major, cudaEventDestroy, marks_forget(event), real.destroy(event), void *event)

/* versions.map lists these too. */
STAND_IN_FOR_RUNTIME(12)
STAND_IN_FOR_RUNTIME(13)
