/* AMD's HIP runtime, opened at run time, so that the library loads on machines without one. */
#ifndef ROUNDEL_DEVICE_HIP_RUNTIME_H
#define ROUNDEL_DEVICE_HIP_RUNTIME_H

#include <roundel/roundel.h>

#include "device/hip/api.h"

typedef struct hip_runtime {
#define DECLARE_FIELD(result, name, ...) result (*name)(__VA_ARGS__);
    EACH_HIP_FUNCTION(DECLARE_FIELD)
    EACH_NEWER_HIP_FUNCTION(DECLARE_FIELD)
#undef DECLARE_FIELD
    int (*get_properties)(void *properties, int ordinal);
    size_t architecture_at;
    int major; /* in the library's file name */
} hip_runtime;

/* Filled by hip_open_runtime(), and constant from then on. */
extern hip_runtime hip;

/* Loads the runtime, or writes why it cannot. Call it once. */
bool hip_open_runtime(char *absence, size_t capacity);

/* Opens lib`name`.so.`major` from the library path, ROCM_PATH or /opt/rocm. NULL if it is in none.
 */
void *hip_open_library(const char *name, int major);

/* `action` completes "cannot ...". */
rdl_status hip_check(int result, const char *action);

#endif
