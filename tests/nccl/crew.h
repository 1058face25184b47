/* Runs a test's ranks. The test program itself makes the unique id, is no rank, and never starts
 * CUDA, so that it can go on forking. A check that fails ends its process with a message. */
#ifndef ROUNDEL_TESTS_NCCL_CREW_H
#define ROUNDEL_TESTS_NCCL_CREW_H

#include "nccl.h"

enum {
    MOST_RANKS = 8
};

typedef struct member {
    int rank;
    int size;
    ncclUniqueId id;
    ncclComm_t comm;     /* after join(); destroyed when the body returns, unless it is NULL */
    cudaStream_t stream; /* for the body to set */
    struct board *board;
} member;

typedef void body(member *me);

/* Each returns whether all ranks succeeded in time. A rank may also end itself with SIGKILL. */
bool in_processes(int size, body *run);
bool in_threads(int size, body *run);

/* Seconds after which a rank counts as hung. */
extern unsigned crew_patience;

void join(member *me);

/* A barrier that does not use the library. */
void meet(member *me);

/* Polls for the end of ncclInProgress, or with `failure` for an error. */
ncclResult_t await_state(ncclComm_t comm, bool failure);

void hide_gpus(void);
double seconds(void);
void pause_ms(int milliseconds);

_Noreturn void fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void expect_at(const char *file, int line, ncclResult_t got, ncclResult_t wanted,
               const char *words);

#define CHECK(condition) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, "%s", #condition))
#define GIVES(wanted, call) expect_at(__FILE__, __LINE__, call, wanted, "")
#define OK(call) GIVES(ncclSuccess, call)

/* The result, and words that ncclGetLastError() must hold. */
#define FAILS(wanted, words, call) expect_at(__FILE__, __LINE__, call, wanted, words)

#endif
