/* The engine's platform on cpu; <roundel/engine/seat.h> lists its parts. */
#include "actor/cpu_engine.h"

#include <sched.h>

#include <roundel/handler.h>

#include <roundel/engine/seat.h>

#include "actor/queue.h"
#include "base/wait.h"

#define RDL_TURN_FUNCTION
#define RDL_STEP static inline __attribute__((always_inline))
#define RDL_UNROLL

enum {
    RDL_LOADS_IN_FLIGHT = 1, /* the processor looks ahead by itself */
    POLLS_BEFORE_PAUSING = 64,
    POLLS_BEFORE_YIELDING = 256,
    POLLS_BETWEEN_CLOCK_READS = 32
};

typedef struct cpu_seat {
    rdl_seat seat;
    fibers *circle;
    uint32_t polls;
    int64_t now;
} cpu_seat;

RDL_STEP uint64_t rdl_load(uint64_t address)
{
    return __atomic_load_n((const uint64_t *)address, __ATOMIC_ACQUIRE);
}

RDL_STEP void rdl_store(uint64_t address, uint64_t value)
{
    __atomic_store_n((uint64_t *)address, value, __ATOMIC_RELEASE);
}

/* These two never copy a cell that was put together from its fields. Such a load cannot be served
 * from the stores before it, and would wait for them all, the misses in a queue's slot included. */
RDL_STEP rdl_cell rdl_cell_load(uint64_t address, uint32_t lap)
{
    union {
        uint32_t __attribute__((vector_size(sizeof(rdl_cell)))) whole;
        rdl_cell cell;
    } found = {{0, 0, 0, ~lap}};
    /* The words may be read only once their lap has come, and then nothing writes the cell. */
    const rdl_cell *cell = (const rdl_cell *)address;
    if (__atomic_load_n(&cell->lap, __ATOMIC_ACQUIRE) == lap)
        memcpy(&found.whole, cell, sizeof found.whole);
    return found.cell;
}

#define rdl_cell_store(address, cell) cell_write((rdl_cell *)(address), (cell).words, (cell).lap)

RDL_STEP void rdl_expect(uint64_t address)
{
    __builtin_prefetch((const void *)address);
}

RDL_STEP void rdl_expect_reply(rdl_seat *seat);

RDL_STEP bool rdl_block_any(rdl_seat *seat, bool mine)
{
    fibers *circle = ((cpu_seat *)seat)->circle;
    return circle ? fibers_meet(circle, mine) : mine;
}

RDL_STEP void rdl_block_sync(rdl_seat *seat)
{
    (void)rdl_block_any(seat, false);
}

RDL_STEP void rdl_block_lower(uint32_t *word, uint32_t value)
{
    *word = rdl_lesser(*word, value);
}

/* Every store above releases, and every load acquires. */
#define rdl_fence_device() ((void)0)
#define rdl_fence_system() ((void)0)

RDL_STEP void rdl_copy(void *to, const void *from, uint32_t bytes)
{
    if (bytes > 0)
        memcpy(to, from, bytes);
}

/* Actors often outnumber cores. None needs to sleep, as an idle one soon leaves. */
RDL_STEP void rdl_relax(rdl_seat *seat, uint32_t polls)
{
    if (polls * seat->turn.threads > POLLS_BEFORE_YIELDING)
        (void)sched_yield();
    else if (polls > POLLS_BEFORE_PAUSING)
        waiter_pause(&(waiter){.spins = 1});
}

/* Polls are so short here that none is worth delaying. */
#define rdl_linger(cycles) ((void)(cycles))

RDL_STEP int64_t rdl_now(rdl_seat *seat)
{
    cpu_seat *own = (cpu_seat *)seat;
    if (own->polls++ % POLLS_BETWEEN_CLOCK_READS == 0)
        own->now = clock_now();
    return own->now;
}

/* The orders are in this processor's cache until they change, so no clock is needed. */
#define rdl_slice_start() 0

RDL_STEP bool rdl_slice_over(rdl_seat *seat, uint32_t start)
{
    (void)start;
    return rdl_load(seat->control + offsetof(rdl_control_block, orders)) != RDL_ORDER_ACTIVE;
}

#define rdl_float_add(a, b) ((a) + (b))
#define rdl_float_multiply(a, b) ((a) * (b))
#define rdl_float_divide(a, b) ((a) / (b))
#define rdl_double_add rdl_float_add
#define rdl_double_multiply rdl_float_multiply
#define rdl_double_divide rdl_float_divide

#include <roundel/engine/loop.h>

/* The host polls both ends of the slot. Their lines come side by side, while the reply is staged.
 */
RDL_STEP void rdl_expect_reply(rdl_seat *seat)
{
    const rdl_channel *replies = rdl_outlets(seat);
    uint64_t position = replies->position + seat->desk->port_counts[RDL_HOST_PORT];
    const rdl_cell *slot = (const rdl_cell *)rdl_slot(replies, position);
    expect_write(slot);
    expect_write(slot + replies->slot_cells - 1);
}

void cpu_engine_run(void *argument, uint32_t index)
{
    const cpu_block *block = argument;
    cpu_seat own = {.circle = block->circle};
    rdl_take_seat(&own.seat, &block->lease, block->shared, block->place, index);
    rdl_serve(&own.seat, block->handler);
}
