/* The host's view of a queue; <roundel/engine/layout.h> has the protocol. */
#ifndef ROUNDEL_ACTOR_QUEUE_H
#define ROUNDEL_ACTOR_QUEUE_H

#include <string.h>

#include <roundel/engine/layout.h>

/* A message as it lies in a slot, without the laps. */
typedef struct record {
    rdl_envelope envelope;
    char payload[RDL_ACTOR_MAX_MESSAGE_BYTES + 4 * RDL_CELL_BYTES];
} record;

/* A word in host memory, and what the device calls it. */
typedef struct counter {
    uint64_t *word;
    uint64_t address;
} counter;

typedef struct queue {
    rdl_cell *cells; /* NULL in device memory */
    uint64_t address;
    counter head;
    counter tail;
    uint32_t slot_cells;
    uint32_t capacity;
    uint64_t promised; /* messages that a checkpoint under inspection has for it */
} queue;

/* Slots are whole cache lines, and hold at least a reference. */
static inline uint32_t slot_cells_for(uint32_t message_bytes)
{
    uint32_t line = 4 * RDL_CELL_BYTES;
    uint32_t payload =
        message_bytes > sizeof(rdl_reference) ? message_bytes : sizeof(rdl_reference);
    return ((uint32_t)sizeof(rdl_envelope) + payload + line - 1) / line * 4;
}

/* The shared layout has plain integers, so they are reached through the compiler's built-ins. */
static inline uint64_t word_load(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_SEQ_CST);
}

static inline void word_store(uint64_t *word, uint64_t value)
{
    __atomic_store_n(word, value, __ATOMIC_SEQ_CST);
}

/* The lap is written last and read first. A GPU, which moves all 16 bytes at once, agrees. */
static inline void cell_write(rdl_cell *cell, const void *words, uint32_t lap)
{
    memcpy(cell->words, words, RDL_CELL_BYTES);
    __atomic_store_n(&cell->lap, lap, __ATOMIC_RELEASE);
}

static inline bool cell_read(const rdl_cell *cell, void *words, uint32_t lap)
{
    if (__atomic_load_n(&cell->lap, __ATOMIC_ACQUIRE) != lap)
        return false;
    memcpy(words, cell->words, RDL_CELL_BYTES);
    return true;
}

static inline size_t queue_bytes(const queue *q)
{
    return (size_t)q->capacity * q->slot_cells * sizeof(rdl_cell);
}

static inline uint32_t queue_lap(const queue *q, uint64_t position)
{
    return (uint32_t)(position >> __builtin_ctz(q->capacity)) + 1;
}

static inline rdl_cell *queue_slot(const queue *q, uint64_t position)
{
    return q->cells + (position & (q->capacity - 1)) * q->slot_cells;
}

/* A writer moves its count after its cells, so the reader can be ahead of it for a moment. */
static inline uint64_t count_between(uint64_t tail, uint64_t head)
{
    return (int64_t)(head - tail) > 0 ? head - tail : 0;
}

static inline uint64_t queue_size(const queue *q)
{
    uint64_t head = word_load(q->head.word);
    return count_between(word_load(q->tail.word), head);
}

/* On plain x86-64 the compiler's built-in would fetch the line only for reading. */
static inline void expect_write(const void *place)
{
#ifdef __x86_64__
    __asm__ volatile("prefetchw %0" : : "m"(*(const char *)place));
#else
    __builtin_prefetch(place, 1);
#endif
}

static inline void queue_expect(const queue *q, uint64_t position)
{
    expect_write(queue_slot(q, position));
    expect_write(queue_slot(q, position) + q->slot_cells - 1);
}

static inline void queue_put(const queue *q, uint64_t position, const record *message)
{
    rdl_cell *slot = queue_slot(q, position);
    uint32_t lap = queue_lap(q, position);
    for (uint32_t i = 0, cells = q->slot_cells; i < cells; i++)
        cell_write(&slot[i], (const char *)message + i * RDL_CELL_BYTES, lap);
}

/* Looks at both ends of the slot, so that its cache lines are fetched side by side. */
static inline bool queue_has(const queue *q, uint64_t position)
{
    const rdl_cell *slot = queue_slot(q, position);
    uint32_t first = __atomic_load_n(&slot[0].lap, __ATOMIC_RELAXED);
    uint32_t last = __atomic_load_n(&slot[q->slot_cells - 1].lap, __ATOMIC_RELAXED);
    return first == last && last == queue_lap(q, position);
}

/* False if the message has yet to arrive in full. */
static inline bool queue_get(const queue *q, uint64_t position, record *message)
{
    const rdl_cell *slot = queue_slot(q, position);
    uint32_t lap = queue_lap(q, position);
    uint32_t i = 0;
    do {
        if (!cell_read(&slot[i], (char *)message + i * RDL_CELL_BYTES, lap))
            return false;
    } while (++i < q->slot_cells);
    return true;
}

#endif
