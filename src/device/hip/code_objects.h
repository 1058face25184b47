/* The kernels for AMD GPUs, as the build embedded them: one ELF file for each architecture. */
#ifndef ROUNDEL_DEVICE_HIP_CODE_OBJECTS_H
#define ROUNDEL_DEVICE_HIP_CODE_OBJECTS_H

#include <stddef.h>

/* Such as "gfx906 gfx90a". Empty in a build without a compiler for them. */
extern const char hip_architectures[];

/* NULL if this build has none for the architecture. */
const char *hip_code_object(const char *architecture);

/* The most that any kernel of one of those needs: for a block, and for a thread. */
void hip_code_object_needs(const char *image, size_t *shared_bytes, size_t *stack_bytes);

#endif
