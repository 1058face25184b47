#include "device/hip/code_objects.h"

#include <elf.h>
#include <string.h>

#include "hip_architectures.h"

#define DECLARE_IMAGE(name) extern const char hip_code_##name[];
#define IMAGE_ROW(name) {#name, hip_code_##name},
EACH_HIP_ARCHITECTURE(DECLARE_IMAGE)

static const struct {
    const char *architecture;
    const char *image;
} images[] = {EACH_HIP_ARCHITECTURE(IMAGE_ROW){NULL, NULL}};

const char hip_architectures[] = HIP_ARCHITECTURES;

/* An architecture may have its features after it, as in "gfx90a:xnack-". The code suits them all.
 */
const char *hip_code_object(const char *architecture)
{
    size_t length = strcspn(architecture, ":");
    size_t i = 0;
    while (images[i].architecture && (strlen(images[i].architecture) != length ||
                                      strncmp(images[i].architecture, architecture, length) != 0))
        i++;
    return images[i].image;
}

/* How a kernel's descriptor starts. The GPU itself reads these at each launch. */
typedef struct descriptor {
    uint32_t shared_bytes;
    uint32_t stack_bytes;
} descriptor;

static Elf64_Shdr section_of(const char *image, size_t index)
{
    Elf64_Ehdr elf;
    Elf64_Shdr section = {0};
    memcpy(&elf, image, sizeof elf);
    if (index < elf.e_shnum)
        memcpy(&section, image + elf.e_shoff + index * sizeof section, sizeof section);
    return section;
}

/* A kernel's descriptor is the symbol with its name and ".kd". */
void hip_code_object_needs(const char *image, size_t *shared_bytes, size_t *stack_bytes)
{
    Elf64_Shdr symbols = section_of(image, 1);
    for (size_t i = 2; symbols.sh_type != SHT_DYNSYM && symbols.sh_type != SHT_NULL; i++)
        symbols = section_of(image, i);
    const char *names = image + section_of(image, symbols.sh_link).sh_offset;
    *shared_bytes = *stack_bytes = 0;
    for (size_t at = 0; at < symbols.sh_size; at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, image + symbols.sh_offset + at, sizeof symbol);
        const char *suffix = strrchr(names + symbol.st_name, '.');
        if (!suffix || strcmp(suffix, ".kd") != 0)
            continue;
        Elf64_Shdr home = section_of(image, symbol.st_shndx);
        descriptor found;
        memcpy(&found, image + home.sh_offset + (symbol.st_value - home.sh_addr), sizeof found);
        if (found.shared_bytes > *shared_bytes)
            *shared_bytes = found.shared_bytes;
        if (found.stack_bytes > *stack_bytes)
            *stack_bytes = found.stack_bytes;
    }
}
