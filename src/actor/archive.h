/* The file of a checkpoint, as bytes in memory. Integers are little-endian, and every item is
 * padded with zeros to 8 bytes.
 *
 *     "RDLACTOR", version, bytes of the body, checksum of the body; then the body */
#ifndef ROUNDEL_ACTOR_ARCHIVE_H
#define ROUNDEL_ACTOR_ARCHIVE_H

#include <roundel/roundel.h>

/* All zeros is an empty one. Its owner frees `bytes`. */
typedef struct archive {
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

/* After a crash, `path` holds either what it did before or all of the archive. */
rdl_status archive_save(const archive *a, const char *path);
rdl_status archive_load(archive *a, const char *path);

#endif
