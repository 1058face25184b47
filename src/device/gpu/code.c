/* The user's kernels: compiling their source, and checking their images and shapes. */
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "device/gpu/common.h"

enum {
    MAX_OPTIONS = 64
};

/* NULL if there is nothing, or no memory for it. */
static char *fetch(void *program, int (*size)(void *, size_t *), int (*get)(void *, char *),
                   size_t *bytes)
{
    /* hiprtc does not count a log's NUL, nor write it. */
    char *copy = size(program, bytes) == 0 && *bytes > 0 ? calloc(1, *bytes + 1) : NULL;
    if (copy && get(program, copy) == 0)
        return copy;
    free(copy);
    return NULL;
}

static rdl_status build(const gpu_compiler *compiler, const char *const *own, void *program,
                        const device_source *source, char **log)
{
    const char *options[GPU_OWN_OPTIONS + MAX_OPTIONS] = {NULL};
    memcpy(options, own, GPU_OWN_OPTIONS * sizeof *own);
    int count = 0;
    for (; source->options && source->options[count]; count++) {
        REQUIRE(count < MAX_OPTIONS, "there are more than %d compiler options", MAX_OPTIONS);
        options[GPU_OWN_OPTIONS + count] = source->options[count];
    }
    int result = compiler->compile(program, GPU_OWN_OPTIONS + count, options);
    size_t log_bytes = 0;
    *log = fetch(program, compiler->log_size, compiler->log, &log_bytes);
    REQUIRE(result == 0, "%s does not compile (%s):\n%s", source->name,
            compiler->result_text(result), *log ? *log : "");
    return RDL_OK;
}

rdl_status gpu_compile(const gpu_compiler *compiler, const char *const own[GPU_OWN_OPTIONS],
                       const device_source *source, void **image, size_t *bytes, char **log)
{
    void *program = NULL;
    int result = compiler->create(&program, source->text, source->name, source->header_count,
                                  source->header_texts, source->header_names);
    if (result != 0)
        return error_set(RDL_DEVICE_ERROR, "cannot start %s: %s", compiler->name,
                         compiler->result_text(result));
    rdl_status status = build(compiler, own, program, source, log);
    if (status == RDL_OK && !(*image = fetch(program, compiler->code_size, compiler->code, bytes)))
        status = error_set(RDL_DEVICE_ERROR, "%s made no machine code of %s", compiler->name,
                           source->name);
    (void)compiler->destroy(&program);
    return status;
}

bool gpu_lies_within(uint64_t offset, uint64_t length, size_t bytes)
{
    return offset <= bytes && length <= bytes - offset;
}

bool gpu_elf_is_whole(const void *image, size_t bytes)
{
    Elf64_Ehdr elf;
    if (bytes < sizeof elf)
        return false;
    memcpy(&elf, image, sizeof elf);
    return gpu_lies_within(elf.e_shoff, (uint64_t)elf.e_shnum * elf.e_shentsize, bytes) &&
           gpu_lies_within(elf.e_phoff, (uint64_t)elf.e_phnum * elf.e_phentsize, bytes);
}

rdl_status gpu_check_shape(gpu_limits most, device_shape shape)
{
    REQUIRE(shape.threads <= (uint32_t)most.threads,
            "a block of %u threads is impossible: this kernel's registers allow %d", shape.threads,
            most.threads);
    REQUIRE(shape.shared_bytes <= (uint32_t)most.shared_bytes,
            "a block needs %u bytes of shared memory, and the GPU allows %d", shape.shared_bytes,
            most.shared_bytes);
    return RDL_OK;
}

rdl_status gpu_count_blocks(const rdl_device *device, device_shape shape, int each,
                            uint32_t *blocks)
{
    REQUIRE(each > 0, "no block of %u threads and %u bytes of shared memory fits on the GPU",
            shape.threads, shape.shared_bytes);
    *blocks = (uint32_t)(each * device->info.multiprocessors);
    return RDL_OK;
}
