/* libroundel-yield.so: once preloaded, it stands before the CUDA runtime's functions for events.
 * Each has the symbol version of one runtime, so callers of any other never come here. */
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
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
        void *runtime = dlopen(s.path, RTLD_LAZY | RTLD_NOLOAD); /* it stays loaded from now on */
        void *symbol = runtime ? dlvsym(runtime, name, version) : NULL;
        if (symbol)
            return symbol;
    }
}

static function original(void *_Atomic *known, const char *name, const char *version)
{
    function found = {atomic_load(known)};
    if (!found.symbol)
        atomic_store(known, found.symbol = find_in_runtimes(name, version));
    if (!found.symbol)
        (void)fprintf(stderr, "roundel: no libcudart has %s. Run with --yield off.\n", name);
    return found;
}

static int after_record(void *event, int result)
{
    if (result == 0)
        marks_start();
    else
        marks_forget(event);
    return result;
}

static int record(function real, void *event, void *stream)
{
    marks_write(event, stream);
    return after_record(event, real.record(event, stream));
}

static int record_with_flags(function real, void *event, void *stream, unsigned flags)
{
    marks_write(event, stream);
    return after_record(event, real.record_with_flags(event, stream, flags));
}

static int wait_for(function real, void *stream, void *event, unsigned flags)
{
    marks_await(event, stream);
    return real.wait(stream, event, flags);
}

static int destroy(function real, void *event)
{
    marks_forget(event);
    return real.destroy(event);
}

#define STAND_IN(major, name, call, ...)                                                           \
    __asm__(".symver stand_in_" #name #major ", " #name "@libcudart.so." #major);                  \
    __attribute__((visibility("default"))) int stand_in_##name##major(__VA_ARGS__)                 \
    {                                                                                              \
        static void *_Atomic known;                                                                \
        function real = original(&known, #name, "libcudart.so." #major);                           \
        return real.symbol ? (call) : SYMBOL_NOT_FOUND;                                            \
    }

#define STAND_IN_FOR_RUNTIME(major)                                                                \
    STAND_IN(major, cudaEventRecord, record(real, event, stream), void *event, void *stream)       \
    STAND_IN(major, cudaEventRecordWithFlags, record_with_flags(real, event, stream, flags),       \
             void *event, void *stream, unsigned flags)                                            \
    STAND_IN(major, cudaStreamWaitEvent, wait_for(real, stream, event, flags), void *stream,       \
             void *event, unsigned flags)                                                          \
    STAND_IN(major, cudaEventDestroy, destroy(real, event), void *event)

/* versions.map lists these too. */
STAND_IN_FOR_RUNTIME(12)
STAND_IN_FOR_RUNTIME(13)
