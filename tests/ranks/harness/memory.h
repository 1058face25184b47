/* Every kind of memory that a rank can pass to a call. What a body does not release is released
 * after its communicator is destroyed. */
#ifndef ROUNDEL_TESTS_MEMORY_H
#define ROUNDEL_TESTS_MEMORY_H

#include "calls.h"

typedef enum memory_kind {
    MEMORY_ORDINARY, /* from malloc(): pageable on CUDA, and always staged on the cpu device */
    MEMORY_SHARED,   /* from rdl_alloc() */
    MEMORY_BUFFER,   /* an rdl_buffer: devices only */
    MEMORY_FOREIGN,  /* an rdl_buffer of a cpu device that no rank is on: devices only */
    MEMORY_POOL,     /* from cuMemAllocAsync(): CUDA only */
    MEMORY_PINNED,   /* from cuMemAllocHost(): CUDA only */
    MEMORY_KIND_COUNT
} memory_kind;

/* The kinds below this number exist where the rank runs. */
int memory_kinds(const rank *me);
const char *memory_kind_name(memory_kind kind);

void *allocate_as(rank *me, memory_kind kind, size_t bytes);
void release(rank *me, void *address);
void release_all(rank *me);

/* Ordinary memory on the host, and a buffer on a device. */
memory_kind usual_memory(const rank *me);
void *allocate(rank *me, size_t bytes);
void *allocate_copy(rank *me, const void *from, size_t bytes);
float *allocate_floats(rank *me, size_t count, float value);

/* Floats that hold rank + 1, so that their sum over all ranks is triangle(size). */
float *own_floats(rank *me, size_t count);

/* Copies in the order of the rank's stream, and waits for it. */
void transfer(const rank *me, void *to, const void *from, size_t bytes);
void fill_floats(const rank *me, float *to, size_t count, float value);

#define CHECK_HOLDS(me, address, expected, bytes)                                                  \
    check_holds(__FILE__, __LINE__, me, address, expected, bytes)
#define CHECK_FLOATS(me, address, count, value)                                                    \
    check_floats(__FILE__, __LINE__, me, address, count, value)

void check_holds(const char *file, int line, const rank *me, const void *address,
                 const void *expected, size_t bytes);
void check_floats(const char *file, int line, const rank *me, const float *address, size_t count,
                  float value);

/* Sums rank + 1 over `comm`, which may be any communicator on this rank's device. */
#define CHECK_WORKS(me, comm) check_works(__FILE__, __LINE__, me, comm)
void check_works(const char *file, int line, rank *me, rdl_comm *comm);

/* A new id from rank 1, passed on by a broadcast. */
rdl_unique_id agree_on_id(rank *me);

/* 1 + 2 + ... + n, which is what n ranks get from summing rank + 1. */
float triangle(int n);

#endif
