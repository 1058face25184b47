/* What the library holds in this process: memory, mappings, threads and descriptors. */
#ifndef ROUNDEL_TESTS_HOLDINGS_H
#define ROUNDEL_TESTS_HOLDINGS_H

#include <stddef.h>
#include <stdint.h>

enum {
    MOST_BLOCKS = 1024
};

/* Before the library is first used. */
void holdings_begin(void);

/* Waits for the library's threads to end. Returns what is left besides blocks of memory, or NULL.
 */
const char *holdings_left(void);

/* The place that allocated a block which is still there, or 0; `index` is below MOST_BLOCKS. */
uintptr_t holdings_block(size_t index);

#endif
