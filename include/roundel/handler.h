/* What an actor's handler is written with. One source builds as C for the cpu back end, and as a
 * kernel under `nvcc -x cu`, NVRTC, `hipcc --genco` or hiprtc.
 *
 *     RDL_HANDLER(count, turn)
 *     {
 *         uint64_t *total = (uint64_t *)turn->state;
 *         if (rdl_turn_leads(turn))
 *             *total += turn->bytes;
 *         rdl_turn_reply(turn, total, sizeof *total);
 *         return 0;
 *     }
 *
 * Every thread of every block runs the handler on each message, and all finish one message before
 * any starts the next. If a thread returns anything but 0, the actor fails with that code. */
#ifndef ROUNDEL_HANDLER_H
#define ROUNDEL_HANDLER_H

#include <roundel/actor.h>

typedef struct rdl_turn {
    void *data; /* the message, aligned to 16; or the memory that it refers to */
    size_t bytes;
    uint64_t id;
    uint64_t stamp; /* the sender's, or 0 */
    uint32_t tag;   /* the leader may change it for what it sends next */
    uint32_t flags;

    void *state; /* the actor's own; it may move between messages, so keep no pointer into it */
    size_t state_bytes;
    void *shared; /* this block's scratch memory, which lasts for one message */
    size_t shared_bytes;

    uint32_t thread;
    uint32_t threads;
    uint32_t block;
    uint32_t blocks;
    uint32_t rank;
    uint32_t team_size;
    uint32_t queue_capacity;
    uint32_t message_bytes;
} rdl_turn;

#if defined(__HIP__)
#define RDL_INLINE static inline __attribute__((device, always_inline))
#elif defined(__CUDACC__)
#define RDL_INLINE static __device__ __forceinline__
#else
#define RDL_INLINE static inline /* for your own helper functions too */
#endif

/* The leader is thread 0 of block 0. */
RDL_INLINE bool rdl_turn_leads(const rdl_turn *turn)
{
    return (turn->thread | turn->block) == 0;
}

#if defined(__CUDACC__) || defined(__HIP__)
#include <roundel/engine/kernel.h>
#else

#ifdef __cplusplus
extern "C" {
#endif

/* Defines the handler `name`, in which `turn` is an `rdl_turn *`. */
#define RDL_HANDLER(name, turn) int name(rdl_turn *turn)

/* Only the leader's calls of these four count, so they need no guard. They copy the data and never
 * wait, as room was reserved before the message was taken: for one reply, and `max_sends` sends.
 * One too many, one too large, or a port that leads nowhere fails the actor. So does a reference
 * to the memory of a copied message, the scratch or the state. */
RDL_API void rdl_turn_reply(rdl_turn *turn, const void *data, size_t bytes);
RDL_API void rdl_turn_send(rdl_turn *turn, int port, const void *data, size_t bytes);
RDL_API void rdl_turn_reply_reference(rdl_turn *turn, const void *data, size_t bytes);
RDL_API void rdl_turn_send_reference(rdl_turn *turn, int port, const void *data, size_t bytes);

/* Takes this message together with those right behind it that have arrived, and have its size, its
 * tag and no flags. Returns how many that makes: message i is at `data` + i * `stride`. All count
 * as handled when the handler returns, and the one reply has the first's id. Every thread calls it.
 */
RDL_API uint32_t rdl_turn_take_run(rdl_turn *turn, size_t *stride);

/* A barrier for the threads of this block. */
RDL_API void rdl_turn_sync(rdl_turn *turn);

/* Collectives among the actors of a team, or the blocks of one actor. Every thread of each makes
 * the same calls, on its block's `data`, which is in shared or device memory and aligned to its
 * elements. Types are those of 32 and 64 bits. The result has the bits of rdl_all_reduce().
 *
 * They return false if the calls differ or a member has returned. The team has then failed, and
 * `data` means nothing. Only the barrier orders other memory between blocks. */
RDL_API bool rdl_turn_all_reduce(rdl_turn *turn, void *data, uint32_t count, rdl_type type,
                                 rdl_op op);
RDL_API bool rdl_turn_broadcast(rdl_turn *turn, void *data, uint32_t count, rdl_type type,
                                uint32_t root);
RDL_API bool rdl_turn_barrier(rdl_turn *turn);

#ifdef __cplusplus
}
#endif

#endif
#endif
