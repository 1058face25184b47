/* A file that the library stores, as bytes in memory. Integers are little-endian, and every item is
 * padded with zeros to 8 bytes.
 *
 *     magic, version, bytes of the body, checksum of the body; then the body */
#ifndef ROUNDEL_BASE_ARCHIVE_H
#define ROUNDEL_BASE_ARCHIVE_H

#include <roundel/roundel.h>

typedef struct archive_format {
    char magic[8];
    uint64_t version;
    const char *noun;   /* such as "checkpoint" */
    const char *title;  /* ends "FILE is not ..." */
    rdl_status refusal; /* for a file that is damaged, or not of this format */
    size_t most_bytes;
    bool durable; /* saving waits for the disk */
} archive_format;

/* It starts with its format, and zeros. Its owner frees `bytes`. */
typedef struct archive {
    const archive_format *format;
    char *bytes;
    size_t size;
    size_t capacity;
    size_t cursor; /* for reading */
} archive;

/* Makes room for an item at the end. `item` is valid until the next call. */
rdl_status archive_grow(archive *a, size_t bytes, void **item);
rdl_status archive_add(archive *a, const void *item, size_t bytes);

/* The next item, in place or copied. */
rdl_status archive_next(archive *a, size_t bytes, const void **item);
rdl_status archive_read(archive *a, void *item, size_t bytes);

/* `path` holds either what it did before or all of the archive; if durable, after a crash too. */
rdl_status archive_save(const archive *a, const char *path);
rdl_status archive_load(archive *a, const char *path);

#endif
