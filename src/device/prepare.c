/* What the kernels ask of a GPU, as nvcc reported it, or as AMD's code objects state it. */
#include <string.h>

#include "base/error.h"
#include "device/hip/code_objects.h"
#include "kernel_figures.h"

typedef struct kernel_figures {
    const char *architecture;
    size_t shared_bytes; /* of a block, for the kernel that needs the most */
    size_t stack_bytes;  /* of a thread, likewise */
} kernel_figures;

/* Bounds for machine code that a driver has yet to make. */
enum {
    DEFAULT_SHARED_BYTES = 8192,
    DEFAULT_STACK_BYTES = 1024
};

#define CHECK_FIGURES(architecture, shared, stack)                                                 \
    _Static_assert(shared <= DEFAULT_SHARED_BYTES && stack <= DEFAULT_STACK_BYTES,                 \
                   "the defaults must cover " architecture);
EACH_KERNEL_ARCHITECTURE(CHECK_FIGURES)

#define FIGURES_ROW(architecture, shared, stack) {architecture, shared, stack},
static const kernel_figures figures[] = {
    EACH_KERNEL_ARCHITECTURE(FIGURES_ROW){NULL, DEFAULT_SHARED_BYTES, DEFAULT_STACK_BYTES}};

static kernel_figures figures_for(const char *architecture)
{
    const kernel_figures *row = figures;
    while (row->architecture && strcmp(row->architecture, architecture) != 0)
        row++;
    kernel_figures found = *row;
    const char *image = hip_code_object(architecture);
    if (image)
        hip_code_object_needs(image, &found.shared_bytes, &found.stack_bytes);
    return found;
}

rdl_status rdl_device_prepare(const char *architecture, size_t shared_memory_bytes,
                              size_t *max_stack_bytes)
{
    REQUIRE(architecture, "rdl_device_prepare: `architecture` is NULL");
    kernel_figures found = figures_for(architecture);
    if (shared_memory_bytes < found.shared_bytes)
        return error_set(RDL_SYSTEM_ERROR,
                         "the kernels for %s need %zu bytes of shared memory a block, and the "
                         "budget is %zu",
                         architecture, found.shared_bytes, shared_memory_bytes);
    if (max_stack_bytes)
        *max_stack_bytes = found.stack_bytes;
    return RDL_OK;
}
