/* Any MPI, opened at run time. There are two binary interfaces: Open MPI's, whose handles are the
 * addresses of exported objects, and MPICH's, whose handles are fixed numbers and which Intel MPI
 * shares. So one program serves them all, and needs no MPI to build. */
#ifndef ROUNDEL_BENCH_MPI_LIBRARY_H
#define ROUNDEL_BENCH_MPI_LIBRARY_H

#include <roundel/roundel.h>

/* An int argument takes a pointer's slot on 64-bit Linux, so this can carry either kind. */
typedef uintptr_t mpi_handle;

/* Larger than either interface's MPI_Status. */
typedef struct mpi_status {
    uint64_t opaque[8];
} mpi_status;

typedef void mpi_operator(void *in, void *in_and_out, const int *count, void *type);

/* A buffer with a count and a type, and one with a count and an offset for each rank. */
#define MPI_BLOCK void *, int, mpi_handle
#define MPI_BLOCKS void *, const int *, const int *, mpi_handle

#define MPI_FUNCTIONS(X)                                                                           \
    X(Init, int *, char ***)                                                                       \
    X(Finalize, void)                                                                              \
    X(Get_library_version, char *, int *)                                                          \
    X(Comm_rank, mpi_handle, int *)                                                                \
    X(Comm_size, mpi_handle, int *)                                                                \
    X(Op_create, mpi_operator *, int, mpi_handle *)                                                \
    X(Iprobe, int, int, mpi_handle, int *, mpi_status *)                                           \
    X(Allreduce, void *, MPI_BLOCK, mpi_handle, mpi_handle)                                        \
    X(Reduce, void *, MPI_BLOCK, mpi_handle, int, mpi_handle)                                      \
    X(Reduce_scatter_block, void *, MPI_BLOCK, mpi_handle, mpi_handle)                             \
    X(Bcast, MPI_BLOCK, int, mpi_handle)                                                           \
    X(Allgather, MPI_BLOCK, MPI_BLOCK, mpi_handle)                                                 \
    X(Allgatherv, MPI_BLOCK, MPI_BLOCKS, mpi_handle)                                               \
    X(Gather, MPI_BLOCK, MPI_BLOCK, int, mpi_handle)                                               \
    X(Scatter, MPI_BLOCK, MPI_BLOCK, int, mpi_handle)                                              \
    X(Alltoall, MPI_BLOCK, MPI_BLOCK, mpi_handle)                                                  \
    X(Alltoallv, MPI_BLOCKS, MPI_BLOCKS, mpi_handle)                                               \
    X(Barrier, mpi_handle)                                                                         \
    X(Sendrecv, MPI_BLOCK, int, int, MPI_BLOCK, int, int, mpi_handle, mpi_status *)

/* The functions need no checking: by default, MPI ends the job on any error. */
typedef struct mpi_library {
#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
    MPI_FUNCTIONS(DECLARE)
#undef DECLARE
    char name[80]; /* with its version */
    mpi_handle world;
    void *in_place;
    mpi_handle types[RDL_FLOAT8_E5M2 + 1]; /* a float that MPI lacks is an integer of its size */
    mpi_handle ops[RDL_XOR + 1];
    mpi_handle bfloat16_sum; /* a user's operator, since MPI has none */
} mpi_library;

extern mpi_library mpi;

/* Fills in `mpi`, or ends the program. */
void mpi_load(const char *path);

/* MPI_Init(), and what has to wait for it. */
void mpi_start(int *argc, char ***argv);

bool mpi_can_reduce(rdl_type type, rdl_op op);

#endif
