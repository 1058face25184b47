/* What the cuda and hip back ends do alike. Nothing here calls a vendor's library by name. */
#ifndef ROUNDEL_DEVICE_GPU_COMMON_H
#define ROUNDEL_DEVICE_GPU_COMMON_H

#include <pthread.h>
#include <stdatomic.h>

#include "device/backend.h"
#include "device/kernels/entries.h"

/* ---- start.c -------------------------------------------------------------------------------- */

typedef struct gpu_symbol {
    const char *name;
    size_t offset; /* of its pointer in a table of functions */
} gpu_symbol;

/* Returns the name of a function that the library lacks, or NULL. */
const char *gpu_find_functions(void *library, const gpu_symbol *symbols, size_t count, void *table);

typedef struct gpu_activation {
    pthread_mutex_t lock;
    atomic_bool done; /* the GPU's other fields are complete, and constant */
} gpu_activation;

/* Calls `prepare` under the lock, unless it has succeeded before. */
rdl_status gpu_activate(gpu_activation *activation, rdl_status (*prepare)(rdl_device *),
                        rdl_device *device);

/* NULL if this process does not see it. */
rdl_device *gpu_with_uuid(const device_list *list, const unsigned char uuid[16]);

/* Turns the driver's answer into a status. */
rdl_status gpu_check_access(const rdl_device *device, const rdl_device *peer, int allowed);

/* ---- entries.c: Roundel's own kernels ------------------------------------------------------- */

#define ENTRY_INDEX(name, ...) ENTRY_##name,
enum {
    EACH_TEAM_ENTRY(ENTRY_INDEX) TEAM_ENTRIES
};
enum {
    EACH_PEER_ENTRY(ENTRY_INDEX) PEER_ENTRIES
};
enum {
    EACH_EXCHANGE_ENTRY(ENTRY_INDEX) EXCHANGE_ENTRIES
};
#undef ENTRY_INDEX

typedef struct gpu_entry {
    const char *name;
    uint32_t threads;
    void *function;
    uint32_t resident_blocks; /* how many the whole GPU holds at once */
} gpu_entry;

enum {
    GPU_ENTRIES = TEAM_ENTRIES + EXCHANGE_ENTRIES + PEER_ENTRIES
};

/* Gives each its name and threads. The back end fills in the rest. */
void gpu_name_entries(gpu_entry entries[GPU_ENTRIES]);

typedef struct gpu_launch {
    const gpu_entry *entry;
    uint32_t blocks;
} gpu_launch;

rdl_status gpu_choose_team(const gpu_entry *entries, const team_args *args, gpu_launch *launch);
rdl_status gpu_choose_exchange(const gpu_entry *entries, const exchange_args *args,
                               gpu_launch *launch);

/* A driver would make a copy from host to host itself, once it has waited for the stream. If both
 * ends are pinned, this enqueues a kernel instead, and returns true with its `status`. */
bool gpu_copy_pinned(rdl_device *device, uint64_t to, uint64_t from, size_t bytes,
                     rdl_stream stream, rdl_status *status);

/* ---- pin.c ---------------------------------------------------------------------------------- */

/* One for each vendor. `lock` starts as PTHREAD_MUTEX_INITIALIZER. */
typedef struct gpu_pins {
    rdl_status (*register_range)(rdl_device *device, void *memory, size_t bytes);
    rdl_status (*unregister_range)(rdl_device *device, void *memory);
    rdl_status (*address_on)(rdl_device *device, void *memory, uint64_t *address);
    pthread_mutex_t lock;
    struct pinned_range *ranges;
} gpu_pins;

rdl_status gpu_pin(gpu_pins *pins, rdl_device *device, void *memory, size_t bytes,
                   uint64_t *address);
rdl_status gpu_unpin(gpu_pins *pins, void *memory);

/* ---- code.c: the user's kernels ------------------------------------------------------------- */

/* NVRTC and hiprtc have the same functions under other names. */
typedef struct gpu_compiler {
    const char *name;
    int (*create)(void **, const char *, const char *, int, const char *const *,
                  const char *const *);
    int (*compile)(void *, int, const char *const *);
    int (*log_size)(void *, size_t *);
    int (*log)(void *, char *);
    int (*code_size)(void *, size_t *);
    int (*code)(void *, char *);
    int (*destroy)(void **);
    const char *(*result_text)(int);
} gpu_compiler;

/* The rows for gpu_find_functions(). */
#define GPU_COMPILER_SYMBOLS(prefix, form)                                                         \
    {prefix "CreateProgram", offsetof(gpu_compiler, create)},                                      \
        {prefix "CompileProgram", offsetof(gpu_compiler, compile)},                                \
        {prefix "GetProgramLogSize", offsetof(gpu_compiler, log_size)},                            \
        {prefix "GetProgramLog", offsetof(gpu_compiler, log)},                                     \
        {prefix "Get" form "Size", offsetof(gpu_compiler, code_size)},                             \
        {prefix "Get" form, offsetof(gpu_compiler, code)},                                         \
        {prefix "DestroyProgram", offsetof(gpu_compiler, destroy)},                                \
    {                                                                                              \
        prefix "GetErrorString", offsetof(gpu_compiler, result_text)                               \
    }

enum {
    GPU_OWN_OPTIONS = 3
};

/* kernel_compile() of device_ops. The source's options follow the back end's own. */
rdl_status gpu_compile(const gpu_compiler *compiler, const char *const own[GPU_OWN_OPTIONS],
                       const device_source *source, void **image, size_t *bytes, char **log);

bool gpu_lies_within(uint64_t offset, uint64_t length, size_t bytes);

/* For an image that starts as an ELF file does: whether its headers' tables lie within it. */
bool gpu_elf_is_whole(const void *image, size_t bytes);

typedef struct gpu_limits {
    int threads;
    int shared_bytes; /* beyond what the kernel declares itself */
} gpu_limits;

/* The two halves of kernel_fit(): before the driver is asked, and with its answer. */
rdl_status gpu_check_shape(gpu_limits most, device_shape shape);
rdl_status gpu_count_blocks(const rdl_device *device, device_shape shape, int each,
                            uint32_t *blocks);

#endif
