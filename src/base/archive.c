#include "base/archive.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/hash.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "items are stored as they lie in memory");

typedef struct header {
    char magic[8];
    uint64_t version;
    uint64_t bytes;
    uint64_t checksum;
} header;

static size_t padded(size_t bytes)
{
    return (bytes + 7) / 8 * 8;
}

static uint64_t checksum(const archive *a)
{
    uint64_t sum = hash_add(0, a->size);
    for (size_t at = 0; at + 8 <= a->size; at += 8) {
        uint64_t word;
        memcpy(&word, a->bytes + at, sizeof word);
        sum = hash_add(sum, word);
    }
    return sum;
}

rdl_status archive_grow(archive *a, size_t bytes, void **item)
{
    size_t size = a->size + padded(bytes);
    if (size >= a->capacity) {
        size_t capacity = size + a->capacity / 2 + 4096;
        char *grown = realloc(a->bytes, capacity);
        if (!grown)
            return error_set(RDL_OUT_OF_MEMORY, "out of memory for a %s", a->format->noun);
        a->bytes = grown;
        a->capacity = capacity;
    }
    *item = a->bytes + a->size;
    memset(a->bytes + a->size + bytes, 0, padded(bytes) - bytes);
    a->size = size;
    return RDL_OK;
}

rdl_status archive_add(archive *a, const void *item, size_t bytes)
{
    void *place = NULL;
    TRY(archive_grow(a, bytes, &place));
    memcpy(place, item, bytes);
    return RDL_OK;
}

rdl_status archive_next(archive *a, size_t bytes, const void **item)
{
    if (bytes > a->size - a->cursor || padded(bytes) > a->size - a->cursor)
        return error_set(a->format->refusal, "the %s is damaged: it ends within an item",
                         a->format->noun);
    *item = a->bytes + a->cursor;
    a->cursor += padded(bytes);
    return RDL_OK;
}

rdl_status archive_read(archive *a, void *item, size_t bytes)
{
    const void *place = NULL;
    rdl_status status = archive_next(a, bytes, &place);
    if (place)
        memcpy(item, place, bytes);
    return status;
}

static bool write_and_close(const archive *a, int fd)
{
    FILE *file = fdopen(fd, "wb");
    if (!file) {
        (void)close(fd);
        return false;
    }
    header h = {.version = a->format->version, .bytes = a->size, .checksum = checksum(a)};
    memcpy(h.magic, a->format->magic, sizeof h.magic);
    bool written = fwrite(&h, sizeof h, 1, file) == 1 && fwrite(a->bytes, a->size, 1, file) == 1 &&
                   fflush(file) == 0 && (!a->format->durable || fsync(fd) == 0);
    return fclose(file) == 0 && written;
}

/* Makes the renaming last. The file is in place already, so a failure here is not reported. */
static void sync_folder_of(char *path)
{
    int folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    (void)fsync(folder);
    (void)close(folder);
}

rdl_status archive_save(const archive *a, const char *path)
{
    char draft[PATH_MAX];
    REQUIRE(snprintf(draft, sizeof draft, "%s.XXXXXX", path) < PATH_MAX, "the path is too long");
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return error_from_errno("cannot make a file beside %s", path);
    if (!write_and_close(a, fd) || rename(draft, path) != 0) {
        rdl_status status = error_from_errno("cannot write %s", path);
        (void)unlink(draft);
        return status;
    }
    if (a->format->durable)
        sync_folder_of(draft);
    return RDL_OK;
}

static rdl_status read_file(archive *a, FILE *file, const char *path)
{
    struct stat facts;
    header h = {0};
    if (fstat(fileno(file), &facts) != 0)
        return error_from_errno("cannot read %s", path);
    size_t got = S_ISREG(facts.st_mode) ? fread(&h, 1, sizeof h, file) : 0;
    if (memcmp(h.magic, a->format->magic, sizeof h.magic) != 0)
        return error_set(a->format->refusal, "%s is not %s", path, a->format->title);
    if (got == sizeof h && h.version != a->format->version)
        return error_set(a->format->refusal, "%s has version %llu, and this library reads %llu",
                         path, (unsigned long long)h.version,
                         (unsigned long long)a->format->version);
    if (got < sizeof h || h.bytes > (uint64_t)facts.st_size - sizeof h)
        return error_set(a->format->refusal, "%s is truncated, at %lld bytes", path,
                         (long long)facts.st_size);
    if (h.bytes > a->format->most_bytes)
        return error_set(a->format->refusal, "%s is too long: a %s has at most %zu bytes", path,
                         a->format->noun, a->format->most_bytes);
    void *body = NULL;
    TRY(archive_grow(a, h.bytes, &body));
    if (fread(body, 1, h.bytes, file) != h.bytes)
        return error_from_errno("cannot read %s", path);
    if (a->size + sizeof h != (uint64_t)facts.st_size || checksum(a) != h.checksum)
        return error_set(a->format->refusal, "%s is damaged: its checksum or length is wrong",
                         path);
    return RDL_OK;
}

rdl_status archive_load(archive *a, const char *path)
{
    /* Opening a pipe would otherwise wait for a writer. */
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "rb");
    if (!file) {
        rdl_status status = error_from_errno("cannot open %s", path);
        if (fd >= 0)
            (void)close(fd);
        return status;
    }
    rdl_status status = read_file(a, file, path);
    (void)fclose(file);
    return status;
}
