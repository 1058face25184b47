/* Any library with NCCL's binary interface, opened at run time. */
#ifndef ROUNDEL_BENCH_NCCL_LIBRARY_H
#define ROUNDEL_BENCH_NCCL_LIBRARY_H

#include <roundel/roundel.h>

typedef struct nccl_comm nccl_comm;

typedef struct nccl_id {
    char bytes[128];
} nccl_id;

/* The input and output, with their count and type; and what every call ends with. */
#define NCCL_BUFFERS const void *, void *, size_t, int
#define NCCL_PLACE nccl_comm *, rdl_stream

#define NCCL_FUNCTIONS(X)                                                                          \
    X(GetVersion, int *)                                                                           \
    X(GetUniqueId, nccl_id *)                                                                      \
    X(CommInitRank, nccl_comm **, int, nccl_id, int)                                               \
    X(CommDestroy, nccl_comm *)                                                                    \
    X(GroupStart, void)                                                                            \
    X(GroupEnd, void)                                                                              \
    X(AllReduce, NCCL_BUFFERS, int, NCCL_PLACE)                                                    \
    X(Reduce, NCCL_BUFFERS, int, int, NCCL_PLACE)                                                  \
    X(Broadcast, NCCL_BUFFERS, int, NCCL_PLACE)                                                    \
    X(AllGather, NCCL_BUFFERS, NCCL_PLACE)                                                         \
    X(ReduceScatter, NCCL_BUFFERS, int, NCCL_PLACE)                                                \
    X(Send, const void *, size_t, int, int, NCCL_PLACE)                                            \
    X(Recv, void *, size_t, int, int, NCCL_PLACE)

typedef struct nccl_library {
#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
    NCCL_FUNCTIONS(DECLARE)
#undef DECLARE
    const char *(*GetErrorString)(int);
    char name[32]; /* with its version */
} nccl_library;

extern nccl_library nccl;

/* Fills in `nccl`, or ends the program. Touches no GPU, so the caller may still fork. */
void nccl_load(const char *path);

/* Ends the program unless `result` is success. */
void nccl_must(int result);

enum {
    NCCL_LACKS = -1
};

/* NCCL's numbers, or NCCL_LACKS. */
int nccl_type(rdl_type type);
int nccl_op(rdl_op op);

#endif
