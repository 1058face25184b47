/* Each process needs the library's variables to itself, so the image is loaded once for each, from
 * files that the loader takes for different ones. Between runs its variables are put back. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "state.h"

typedef struct image {
    const image_entry_points *entry;
    uintptr_t start; /* of the variables */
    uintptr_t blank; /* where the pages begin that the file does not back */
    uintptr_t end;
    size_t word_count;
    struct word {
        uintptr_t *at;
        uintptr_t value;
    } * words; /* all before `blank`, and those after it that constructors have set */
} image;

static image images[MOST_PROCESSES];

static uintptr_t page_after(uintptr_t address)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    return (address + page - 1) / page * page;
}

static int find_variables(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    image *i = argument;
    uintptr_t entry = (uintptr_t)i->entry;
    uintptr_t read_only_end = 0;
    for (int n = 0; n < object->dlpi_phnum; n++) {
        const ElfW(Phdr) *part = &object->dlpi_phdr[n];
        uintptr_t start = object->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && entry >= start && entry < start + part->p_memsz) {
            i->start = start;
            i->blank = page_after(start + part->p_filesz);
            i->end = page_after(start + part->p_memsz);
        }
        if (part->p_type == PT_GNU_RELRO)
            read_only_end = start + part->p_memsz;
    }
    if (i->start && i->start < read_only_end)
        i->start = read_only_end;
    return i->start != 0;
}

/* These two pass over the sanitizer's gaps between variables. */
__attribute__((no_sanitize_address)) static bool remember(image *i)
{
    i->words = calloc((i->end - i->start) / sizeof(uintptr_t), sizeof *i->words);
    for (uintptr_t *at = (uintptr_t *)i->start; i->words && (uintptr_t)at < i->end; at++)
        if ((uintptr_t)at < i->blank || *at)
            i->words[i->word_count++] = (struct word){at, *at};
    return i->words != NULL;
}

__attribute__((no_sanitize_address)) const image_entry_points *image_refresh(int index)
{
    const image *i = &images[index];
    (void)madvise((void *)i->blank, i->end - i->blank, MADV_DONTNEED);
    for (const struct word *w = i->words; w < i->words + i->word_count; w++)
        *w->at = w->value;
    return i->entry;
}

/* The copy stays open, so that a debugger can read its symbols. */
static const char *load_copy(int original, image *i)
{
    char path[64];
    off_t done = 0;
    int copy = memfd_create("image", MFD_CLOEXEC);
    ssize_t moved = copy;
    while (moved >= 0 && (moved = sendfile(copy, original, &done, INT32_MAX)) > 0)
        continue;
    if (moved < 0)
        return strerror(errno);
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), copy);
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle || !(i->entry = dlsym(handle, "image_entry")))
        return dlerror();
    if (i->entry->locals_end - i->entry->locals > MOST_LOCAL_BYTES)
        return "its thread-local variables are too large";
    (void)dl_iterate_phdr(find_variables, i);
    return remember(i) ? NULL : strerror(ENOMEM);
}

const char *kernel_load(const char *image_path)
{
    int original = open(image_path, O_RDONLY | O_CLOEXEC);
    if (original < 0)
        return strerror(errno);
    const char *problem = NULL;
    for (int index = 0; index < MOST_PROCESSES && !problem; index++)
        problem = load_copy(original, &images[index]);
    (void)close(original);
    return problem;
}
