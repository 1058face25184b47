/* One thread's part in a kernel. On a GPU all of it stays in registers.
 *
 * The engine is one source, in what C and C++ have in common. A platform (cuda.h, hip.h, and the
 * library's own for cpu) includes this file, and defines what the rest is written with:
 *
 *     rdl_load, rdl_store             a word that the host or another block uses too
 *     rdl_cell_load, rdl_cell_store   a whole cell; a load's words count only if its lap is right
 *     rdl_expect, rdl_expect_reply    hints that a cell will be loaded soon, or a reply stored
 *     rdl_block_sync, rdl_block_any   barriers; the second tells whether any thread said true
 *     rdl_block_lower                 an atomic minimum in shared memory
 *     rdl_fence_device, rdl_fence_system, rdl_copy, rdl_relax, rdl_linger, rdl_now
 *     rdl_slice_start, rdl_slice_over a cheap test that a batch should end early
 *     rdl_float_*, rdl_double_*       arithmetic that no compiler option changes */
#ifndef ROUNDEL_ENGINE_SEAT_H
#define ROUNDEL_ENGINE_SEAT_H

#include <roundel/engine/layout.h>

#define RDL_FAILURE(cause, figure) ((uint64_t)(cause) << 32 | (uint32_t)(figure))

typedef struct rdl_seat {
    rdl_turn turn; /* first, so that a turn's address is its seat's */
    rdl_lease lease;
    rdl_desk *desk;
    uint64_t control; /* this and the next two are the plan's, which is slower to reach */
    uint32_t inlets;
    uint32_t outlets;
    uint32_t place; /* of this block in the kernel */
    uint32_t places;
    uint32_t round; /* of collectives */
    uint32_t phase; /* which of the desk's `least` is next */
    uint64_t failure;

    const char *message; /* the envelope of the current one, in shared memory */
    uint32_t stride;
    uint32_t fetched; /* messages from this one on */
    uint32_t taken;   /* of those, by the handler */

    /* The leader's. */
    uint64_t clock;
    uint32_t staged;
    uint32_t replies_left;
    uint32_t sends_left;
} rdl_seat;

RDL_INLINE uint32_t rdl_lesser(uint32_t a, uint32_t b)
{
    return b < a ? b : a;
}

RDL_INLINE void rdl_fail(rdl_seat *seat, uint32_t cause, uint32_t figure)
{
    if (!seat->failure)
        seat->failure = RDL_FAILURE(cause, figure);
}

#endif
