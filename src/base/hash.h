/* A quick hash for telling calls and settings apart. It is not cryptography. */
#ifndef ROUNDEL_BASE_HASH_H
#define ROUNDEL_BASE_HASH_H

#include <stdint.h>

/* One to one in each argument, so two chains that differ in a single word never collide. */
static inline uint64_t hash_add(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 29);
}

static inline uint64_t hash_add_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = hash_add(hash, (unsigned char)*text);
    return hash_add(hash, 0x100);
}

#endif
