/* Roundel: collective communication on CPUs and GPUs.
 *
 *     rdl_comm *comm;
 *     rdl_comm_create_from_env(NULL, NULL, &comm);
 *     rdl_all_reduce(comm, values, values, count, RDL_FLOAT32, RDL_SUM, NULL);
 *     rdl_comm_destroy(comm);
 *
 * A communicator joins `size` ranks, which are processes or threads. It is one of two kinds.
 *
 *   - A host communicator (made with a NULL device) works on host memory. Its calls return when
 *     their result is there, and their `stream` argument is NULL.
 *   - A device communicator enqueues its calls on `stream` and returns. Ranks that share a process
 *     may wait for each other to enqueue.
 *
 * Every rank makes the same collective calls in the same order. A call that differs, a dead rank
 * and a timeout all fail the communicator on every rank. From then on each call returns that
 * error at once, and the communicator can only be shrunk or destroyed. A failed call may have
 * written to its receive buffer, but never data from a call that differs.
 *
 * Functions return RDL_OK or an error, which rdl_last_error() explains. Results come through the
 * last arguments. One thread at a time may make calls on a communicator; rdl_comm_abort(),
 * rdl_comm_error() and the other queries may come from any thread at any time.
 */
#ifndef ROUNDEL_ROUNDEL_H
#define ROUNDEL_ROUNDEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __CUDACC_RTC__
#define RDL_API
#else
#define RDL_API __attribute__((visibility("default")))
#endif

#define RDL_VERSION_MAJOR 0
#define RDL_VERSION_MINOR 1
#define RDL_VERSION_PATCH 0

/* Every span of time in these headers is an int64_t of nanoseconds, and this one never ends. */
#define RDL_FOREVER INT64_MAX

/* ---- Errors and the build ------------------------------------------------------------------- */

typedef enum rdl_status {
    RDL_OK = 0,
    RDL_INVALID_ARGUMENT = 1, /* nothing was done: peers still await the call, or an abort */
    RDL_INVALID_USAGE = 2,    /* a call that is not allowed at this point */
    RDL_UNSUPPORTED = 3,      /* this build or this machine lacks what was asked for */
    RDL_OUT_OF_MEMORY = 4,
    RDL_SYSTEM_ERROR = 5, /* the operating system refused something */
    RDL_DEVICE_ERROR = 6, /* the GPU's driver refused something */
    RDL_PEER_LOST = 7,    /* a rank died, or left while it was needed */
    RDL_TIMEOUT = 8,
    RDL_MISMATCH = 9, /* two ranks made different calls, or hold different settings */
    RDL_ABORTED = 10,
    RDL_INTERNAL_ERROR = 11,
    RDL_NAME_IN_USE = 12, /* these four come from <roundel/actor.h> */
    RDL_NOT_FOUND = 13,
    RDL_HANDLER_FAILED = 14,
    RDL_BAD_CHECKPOINT = 15,
    RDL_REVOKED = 16
} rdl_status;

/* A fixed sentence about a status. */
RDL_API const char *rdl_status_text(rdl_status status);

/* The cause of the calling thread's latest error. Valid until that thread's next error. */
RDL_API const char *rdl_last_error(void);

/* The library's version, as "MAJOR.MINOR.PATCH". */
RDL_API const char *rdl_version(void);

/* Lists what this build and this machine offer, such as "vector unit" with the detail "avx2", or
 * "cuda" with the reason why it is missing. Returns false once `index` is past the end. */
RDL_API bool rdl_feature_at(size_t index, const char **name, bool *available, const char **detail);

/* ---- Element types and operators ------------------------------------------------------------ */

typedef enum rdl_type {
    RDL_INT8 = 0,
    RDL_UINT8 = 1,
    RDL_INT16 = 2,
    RDL_UINT16 = 3,
    RDL_INT32 = 4,
    RDL_UINT32 = 5,
    RDL_INT64 = 6,
    RDL_UINT64 = 7,
    RDL_FLOAT16 = 8,
    RDL_BFLOAT16 = 9,
    RDL_FLOAT32 = 10,
    RDL_FLOAT64 = 11,
    RDL_FLOAT8_E4M3 = 12, /* no infinities; the largest value is 448 */
    RDL_FLOAT8_E5M2 = 13
} rdl_type;

/* A reduction's bits depend on its inputs and the number of ranks alone. Ranks lo..hi-1 are split
 * at lo + the largest power of two below hi - lo: five ranks give ((0+1)+(2+3))+4. Floats narrower
 * than float32 are widened to it and rounded once, at the end. */
typedef enum rdl_op {
    RDL_SUM = 0,
    RDL_PRODUCT = 1,
    RDL_MIN = 2, /* min and max skip NaN unless every input is NaN, and put -0 below +0 */
    RDL_MAX = 3,
    RDL_AVERAGE = 4, /* the sum divided by the number of ranks; integers truncate toward zero */
    RDL_AND = 5,     /* and, or and xor take integers only */
    RDL_OR = 6,
    RDL_XOR = 7,
    RDL_OP_LIMIT = 0x7fffffff /* leaves room for the values of rdl_op_create_premul_sum() */
} rdl_op;

/* The size of one element in bytes, or 0 for an unknown type. */
RDL_API size_t rdl_type_size(rdl_type type);

/* Lower-case names such as "bfloat16" and "sum", or NULL for an unknown value. */
RDL_API const char *rdl_type_name(rdl_type type);
RDL_API const char *rdl_op_name(rdl_op op);

/* ---- Configuration -------------------------------------------------------------------------- */

/* Typed settings. The key `timeout` is also the environment variable ROUNDEL_TIMEOUT, and so on;
 * a value set by call wins over the environment. Keys that start with `nccl_` are kept as they are
 * for the vendor's library. Wherever a configuration is taken, NULL means a new one. */
typedef struct rdl_config rdl_config;

RDL_API rdl_status rdl_config_create(rdl_config **config);
RDL_API void rdl_config_destroy(rdl_config *config);

/* Sets a key, or with a NULL value unsets it. An unknown key or a bad value is an error here, and
 * again in rdl_config_validate() until that key is corrected or unset. */
RDL_API rdl_status rdl_config_set(rdl_config *config, const char *key, const char *value);

/* The value in force: set by call, else from the environment, else the default. The text is valid
 * until the key or its environment variable changes. */
RDL_API rdl_status rdl_config_get(const rdl_config *config, const char *key, const char **value);

/* Checks every key and value, those from the environment included. */
RDL_API rdl_status rdl_config_validate(const rdl_config *config);

/* Lists the known keys. Returns false once `index` is past the end. */
RDL_API bool rdl_config_key_at(size_t index, const char **key, const char **help);

/* ---- Devices, streams and memory ------------------------------------------------------------ */

typedef enum rdl_device_kind {
    RDL_DEVICE_CPU = 0, /* a real device whose streams are threads; always there, 8 of them */
    RDL_DEVICE_CUDA = 1,
    RDL_DEVICE_HIP = 2
} rdl_device_kind;

/* Devices belong to the library and last as long as the process. */
typedef struct rdl_device rdl_device;

/* The device's own stream handle: a cudaStream_t or a hipStream_t. NULL is the default stream. */
typedef void *rdl_stream;

typedef struct rdl_device_info {
    size_t struct_size; /* set this to sizeof(rdl_device_info) before asking */
    rdl_device_kind kind;
    int ordinal;
    char name[128];
    char architecture[32]; /* such as "sm_90" or "x86_64" */
    int capability_major;
    int capability_minor;
    int multiprocessors;
    bool persistent_kernels;
    uint64_t memory_bytes;
} rdl_device_info;

/* How many devices of a kind can be used. Never fails: without a driver the answer is 0. */
RDL_API int rdl_device_count(rdl_device_kind kind);
RDL_API rdl_status rdl_device_get(rdl_device_kind kind, int ordinal, rdl_device **device);
RDL_API rdl_status rdl_device_get_info(const rdl_device *device, rdl_device_info *info);

/* Checks that the collective kernels for `architecture` fit in `shared_memory_bytes` a block, and
 * reports the largest stack that one of their threads needs (`max_stack_bytes` may be NULL). An
 * architecture that this build has no machine code for gets default figures. Needs no GPU. */
RDL_API rdl_status rdl_device_prepare(const char *architecture, size_t shared_memory_bytes,
                                      size_t *max_stack_bytes);

RDL_API rdl_status rdl_stream_create(rdl_device *device, rdl_stream *stream);
RDL_API rdl_status rdl_stream_synchronize(rdl_device *device, rdl_stream stream);
RDL_API rdl_status rdl_stream_destroy(rdl_device *device, rdl_stream stream);

/* Copies between any two host or device addresses, in stream order. Host memory must stay as it
 * is until the stream has passed the copy. */
RDL_API rdl_status rdl_stream_copy(rdl_device *device, void *to, const void *from, size_t bytes,
                                   rdl_stream stream);

/* Device memory that knows its bounds. Collectives take any device pointer, not just these. */
typedef struct rdl_buffer rdl_buffer;

RDL_API rdl_status rdl_buffer_create(rdl_device *device, size_t bytes, rdl_buffer **buffer);
RDL_API rdl_status rdl_buffer_destroy(rdl_buffer *buffer);
RDL_API size_t rdl_buffer_size(const rdl_buffer *buffer);
RDL_API void *rdl_buffer_address(const rdl_buffer *buffer);

/* These copies are complete when they return, and wait for no stream. */
RDL_API rdl_status rdl_buffer_write(rdl_buffer *buffer, size_t offset, const void *from,
                                    size_t bytes);
RDL_API rdl_status rdl_buffer_read(const rdl_buffer *buffer, size_t offset, void *to, size_t bytes);

/* Zeroed, page-aligned host memory that ranks on the same host read in place, which saves a copy.
 * It serves every communicator. A forked child shares it with its parent. */
RDL_API rdl_status rdl_alloc(size_t bytes, void **memory);
RDL_API rdl_status rdl_free(void *memory);

/* ---- Communicators -------------------------------------------------------------------------- */

typedef struct rdl_comm rdl_comm;

/* Names one communicator and holds its secret. Any process makes it, and sends it to every rank. */
typedef struct rdl_unique_id {
    unsigned char bytes[128];
} rdl_unique_id;

/* If the ranks span hosts, rank 0 must be on the one that makes the id. The id holds that host's
 * address on the interface that the setting `interface` selects. */
RDL_API rdl_status rdl_unique_id_create(const rdl_config *config, rdl_unique_id *id);

/* Joins as `rank` of `size`, and returns when all have joined. Either every rank gives a device, or
 * none does. There may be 4,096 ranks: 1,024 on a host, or 64 with devices if it is the only one.
 * With the federated back end, the ranks meet at the setting `server`, and `id` may be NULL.
 */
RDL_API rdl_status rdl_comm_create(const rdl_unique_id *id, int size, int rank, rdl_device *device,
                                   const rdl_config *config, rdl_comm **comm);

/* The same, from the variables that `roundel run`, torchrun, mpirun or srun has set (see
 * docs/clusters.md). A process started without a launcher gets a communicator of one rank. */
RDL_API rdl_status rdl_comm_create_from_env(rdl_device *device, const rdl_config *config,
                                            rdl_comm **comm);

/* Makes all `size` ranks in this process, for threads to use or for one thread to drive in groups.
 * `devices` has one entry a rank, or is NULL for host communicators. */
RDL_API rdl_status rdl_comm_create_all(int size, rdl_device *const *devices,
                                       const rdl_config *config, rdl_comm **comms);

#define RDL_NO_COLOR (-1)

/* A collective call. Ranks of one `color` form a new communicator on the same devices, ordered by
 * `key` and then by their old rank. RDL_NO_COLOR yields NULL. The part has the settings of `comm`,
 * but for the keys that are set in `config`. */
RDL_API rdl_status rdl_comm_split(rdl_comm *comm, int color, int key, const rdl_config *config,
                                  rdl_comm **part);

RDL_API rdl_status rdl_comm_rank(const rdl_comm *comm, int *rank);
RDL_API rdl_status rdl_comm_size(const rdl_comm *comm, int *size);
RDL_API rdl_status rdl_comm_device(const rdl_comm *comm, rdl_device **device);

/* Waits until this rank's enqueued calls and requests are complete. */
RDL_API rdl_status rdl_comm_synchronize(rdl_comm *comm);

/* The error that the communicator holds, or RDL_OK. Never blocks. */
RDL_API rdl_status rdl_comm_error(rdl_comm *comm);

/* Whether this rank is in a call, or has work that may still wait for a peer. Never blocks. */
RDL_API rdl_status rdl_comm_busy(rdl_comm *comm, bool *busy);

/* Fails the communicator on every rank, which ends all waiting calls and frees all waiting streams.
 * That includes peers that are still finishing a call which this rank has finished. Needs no peer.
 * This rank then takes no part in a shrink. The communicator must still be destroyed. */
RDL_API rdl_status rdl_comm_abort(rdl_comm *comm);

/* Waits for this rank's outstanding work, unless the communicator has failed, and frees it. It is
 * freed also when this returns an error: a mismatch, or the failure of that work, which no earlier
 * call has reported. */
RDL_API rdl_status rdl_comm_destroy(rdl_comm *comm);

/* Has the calling thread run `hook(context)` at least every 0.3 s while it waits for a peer, in a
 * call, a group, a request or a synchronize. Waits shorter than 20 ms never run it. An interpreter
 * looks for signals there, and ends the wait with rdl_comm_abort(). NULL removes the hook. */
RDL_API void rdl_set_wait_hook(void (*hook)(void *context), void *context);

/* ---- Recovery (docs/failures.md) ------------------------------------------------------------ */

/* Each of these leaves the old communicator to be destroyed, and takes `config` as a split does.
 */

/* As rdl_comm_abort(), but with RDL_REVOKED, and this rank stays for the shrink. */
RDL_API rdl_status rdl_comm_revoke(rdl_comm *comm);

/* Revokes `comm`, and makes a communicator of the ranks that call this, in their old order. All
 * that succeed get the same one, whoever dies meanwhile. It waits for each rank that may be alive,
 * up to the setting `shrink_timeout`, and leaves such ranks out only if the rest are a majority.
 * After an error, other than a refusal of the call itself, this rank is out of the job. */
RDL_API rdl_status rdl_comm_shrink(rdl_comm *comm, const rdl_config *config, rdl_comm **rest);

/* The ranks that this rank knows to be dead, or that its error names as lost; peers may know of
 * others. Gives the lowest `capacity` in rising order, and how many there are. Never blocks. */
RDL_API rdl_status rdl_comm_failed_ranks(rdl_comm *comm, int *ranks, int capacity, int *count);

/* Likewise those that the shrink of `comm` left out, dead or not, which are the same on every rank.
 * It is RDL_INVALID_USAGE until a shrink or a growth of `comm` has succeeded. */
RDL_API rdl_status rdl_comm_excluded_ranks(rdl_comm *comm, int *ranks, int capacity, int *count);

/* Makes a communicator of the listed ranks, in that order. They alone call this, with one list, and
 * `comm` may have failed. Nothing is agreed: the list is the caller's word on who goes on. */
RDL_API rdl_status rdl_comm_subset(rdl_comm *comm, const int *ranks, int count,
                                   const rdl_config *config, rdl_comm **part);

/* A collective call that waits for `least` newcomers, and admits up to `most` of those that are in
 * rdl_comm_join(). They follow the old ranks in `grown`, which is NULL if `least` is 0 and none has
 * come. They call at the `id` that any rank gives, or else at the one that the job last grew by or
 * began with, or at its launcher's address. A timeout, and a newcomer that fails, leave `comm`
 * good.
 */
RDL_API rdl_status rdl_comm_grow(rdl_comm *comm, const rdl_unique_id *id, int least, int most,
                                 const rdl_config *config, rdl_comm **grown);

/* Waits for the job at `id`, or with NULL at the launcher's address, to admit this rank. Those that
 * are admitted together are ordered by `key`. */
RDL_API rdl_status rdl_comm_join(const rdl_unique_id *id, int key, rdl_device *device,
                                 const rdl_config *config, rdl_comm **comm);

/* ---- Collectives ---------------------------------------------------------------------------- */

/* Counts are in elements, and buffers need no alignment. A call is in place when `send` equals
 * `recv`, or, where one buffer holds a block for each rank, when the other is this rank's block of
 * it. Buffers must not overlap in any other way. A buffer that a rank does not use may be NULL. */

RDL_API rdl_status rdl_all_reduce(rdl_comm *comm, const void *send, void *recv, size_t count,
                                  rdl_type type, rdl_op op, rdl_stream stream);

/* Only the root receives. */
RDL_API rdl_status rdl_reduce(rdl_comm *comm, const void *send, void *recv, size_t count,
                              rdl_type type, rdl_op op, int root, rdl_stream stream);

/* Only the root sends. Every rank receives, the root too. */
RDL_API rdl_status rdl_broadcast(rdl_comm *comm, const void *send, void *recv, size_t count,
                                 rdl_type type, int root, rdl_stream stream);

/* Block r of `recv` gets the `count` elements of rank r. */
RDL_API rdl_status rdl_all_gather(rdl_comm *comm, const void *send, void *recv, size_t count,
                                  rdl_type type, rdl_stream stream);

/* Rank r gives offsets[r + 1] - offsets[r] elements, which every rank receives at offsets[r].
 * `offsets` has size + 1 entries, starts with 0, and is the same on every rank. */
RDL_API rdl_status rdl_all_gather_v(rdl_comm *comm, const void *send, void *recv,
                                    const size_t *offsets, rdl_type type, rdl_stream stream);

/* Discovers the `offsets` for rdl_all_gather_v() from each rank's own `count`. A collective call
 * that blocks on both kinds of communicator, and cannot be part of a group. */
RDL_API rdl_status rdl_all_gather_offsets(rdl_comm *comm, size_t count, size_t *offsets);

/* `send` holds a block of `count` elements for each rank. Rank r receives block r, reduced. */
RDL_API rdl_status rdl_reduce_scatter(rdl_comm *comm, const void *send, void *recv, size_t count,
                                      rdl_type type, rdl_op op, rdl_stream stream);

/* Block r of the root's `recv` gets the `count` elements of rank r. */
RDL_API rdl_status rdl_gather(rdl_comm *comm, const void *send, void *recv, size_t count,
                              rdl_type type, int root, rdl_stream stream);

/* Rank r receives block r of the root's `send`. */
RDL_API rdl_status rdl_scatter(rdl_comm *comm, const void *send, void *recv, size_t count,
                               rdl_type type, int root, rdl_stream stream);

/* Block r of `send` goes to rank r, and block r of `recv` comes from it. */
RDL_API rdl_status rdl_all_to_all(rdl_comm *comm, const void *send, void *recv, size_t count,
                                  rdl_type type, rdl_stream stream);

/* The same with a count and an offset for each rank, in elements. In place, the send and receive
 * counts and offsets must be equal. */
RDL_API rdl_status rdl_all_to_all_v(rdl_comm *comm, const void *send, const size_t *send_counts,
                                    const size_t *send_offsets, void *recv,
                                    const size_t *recv_counts, const size_t *recv_offsets,
                                    rdl_type type, rdl_stream stream);

RDL_API rdl_status rdl_barrier(rdl_comm *comm, rdl_stream stream);

/* Messages between two ranks are matched in order, and must agree in count and type. A send may
 * wait for its receive, so put an exchange in a group. A send to oneself needs its receive in the
 * same group. */
RDL_API rdl_status rdl_send(rdl_comm *comm, const void *send, size_t count, rdl_type type, int peer,
                            rdl_stream stream);
RDL_API rdl_status rdl_recv(rdl_comm *comm, void *recv, size_t count, rdl_type type, int peer,
                            rdl_stream stream);

/* ---- Pre-multiplied sums -------------------------------------------------------------------- */

typedef enum rdl_scalar_place {
    RDL_SCALAR_HOST = 0,  /* read now */
    RDL_SCALAR_DEVICE = 1 /* read each time a call runs, in its stream's order */
} rdl_scalar_place;

/* An operator for `comm` and `type` that sums each rank's input times that rank's own `scalar`,
 * which is one element of `type`. It may be destroyed as soon as the calls that use it are made. */
RDL_API rdl_status rdl_op_create_premul_sum(rdl_comm *comm, const void *scalar, rdl_type type,
                                            rdl_scalar_place place, rdl_op *op);
RDL_API rdl_status rdl_op_destroy(rdl_comm *comm, rdl_op op);

/* ---- Groups and requests -------------------------------------------------------------------- */

/* Calls between these two only take note, and start together at the outermost rdl_group_end().
 * Groups nest, belong to the calling thread, and may span communicators. If one call of a group
 * is refused, none of them starts, and the group's end returns that error. Device communicators
 * enqueue in the order in which the group first names them, which must be the same on all ranks. */
RDL_API rdl_status rdl_group_start(void);
RDL_API rdl_status rdl_group_end(void);

/* Work on host communicators that goes on in the background. */
typedef struct rdl_request rdl_request;

/* Ends the outermost group without waiting. Its buffers are in use until the request is done. */
RDL_API rdl_status rdl_group_submit(rdl_request **request);

/* Never blocks. Once `done` is true, the return value is the request's result. */
RDL_API rdl_status rdl_request_test(rdl_request *request, bool *done);

/* Waits, frees the request and returns its result. Every request needs exactly one wait. */
RDL_API rdl_status rdl_request_wait(rdl_request *request);

/* ---- Sizing buffers ------------------------------------------------------------------------- */

typedef enum rdl_collective {
    RDL_ALL_REDUCE = 0,
    RDL_REDUCE = 1,
    RDL_BROADCAST = 2,
    RDL_ALL_GATHER = 3,
    RDL_ALL_GATHER_V = 4,
    RDL_REDUCE_SCATTER = 5,
    RDL_GATHER = 6,
    RDL_SCATTER = 7,
    RDL_ALL_TO_ALL = 8,
    RDL_ALL_TO_ALL_V = 9,
    RDL_BARRIER = 10,
    RDL_SEND = 11,
    RDL_RECV = 12
} rdl_collective;

/* A lower-case name such as "all_reduce", or NULL for an unknown value. */
RDL_API const char *rdl_collective_name(rdl_collective collective);

/* The elements in a call's `send` buffer, in its `recv` buffer (at the root, if it has one), and
 * the larger of the two: `count` times `size` where the buffer holds a block for each rank, else
 * `count`. Overflow is an error. */
RDL_API rdl_status rdl_send_count(rdl_collective collective, size_t count, int size, size_t *total);
RDL_API rdl_status rdl_recv_count(rdl_collective collective, size_t count, int size, size_t *total);
RDL_API rdl_status rdl_max_count(rdl_collective collective, size_t count, int size, size_t *total);

/* The `count` that deals `total` elements into one block a rank, as rdl_reduce_scatter() does. A
 * total that `size` does not divide is an error. */
RDL_API rdl_status rdl_block_count(size_t total, int size, size_t *count);

/* The name of the algorithm that such a call would use on `comm`. */
RDL_API rdl_status rdl_comm_algorithm(const rdl_comm *comm, rdl_collective collective, size_t count,
                                      rdl_type type, const char **name);

#ifdef __cplusplus
}
#endif

#endif
