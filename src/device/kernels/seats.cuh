/* Reading the team's table, and releasing its seats.
 *
 * The table is in host memory, a round trip over the bus away. One block reads it, with all its
 * loads in flight at once. If there are more blocks, it hands them a copy through a relay in
 * device memory, so the bus sees the same few reads for any grid, and all blocks decide alike. */
#ifndef ROUNDEL_DEVICE_KERNELS_SEATS_CUH
#define ROUNDEL_DEVICE_KERNELS_SEATS_CUH

#include "device/kernels/gpu.cuh"

enum {
    SEAT_WORDS = sizeof(team_seat) / sizeof(uint64_t),
    RELAYS = 256 /* twice as many as a GPU runs kernels at once */
};

/* The launch's counter: the blocks that have left, whether one has become the reader, and once the
 * copy is ready, 1 + its relay. The last block to leave zeroes it. */
enum : uint32_t {
    COUNTER_LEFT = TEAM_MAX_BLOCKS,
    COUNTER_HAS_READER = TEAM_MAX_BLOCKS + 1,
    COUNTER_RELAY_UNIT = 2 * COUNTER_HAS_READER
};

static_assert(offsetof(team_table, seats) == sizeof(team_seat), "the head is as long as a seat");
static_assert(SEAT_WORDS * KERNEL_MAX_RANKS <= TEAM_THREADS, "a thread for each word of a seat");

union table_copy {
    team_table table;
    uint64_t words[sizeof(team_table) / sizeof(uint64_t)];
};

struct relay {
    table_copy copy;
    uint32_t taken;
};

static __device__ relay relays[RELAYS];

/* Returns whether the table says `failed`.
 *
 * A rank that an abort has freed may be writing its seat again. So each seat's threads ask for
 * `failed` after the seat, though without waiting for it: freeing a stream takes many times as
 * long as one load can overtake another. */
GPU_INLINE bool read_table(table_copy *copy, const table_copy *from, uint32_t ranks)
{
    constexpr uint32_t FAILED = offsetof(team_table, failed);
    uint32_t word = threadIdx.x;
    bool failed = false;
    if (word < ranks * SEAT_WORDS) {
        uint64_t of_seat = peek(&from->words[SEAT_WORDS + word]);
        uint64_t of_head = peek(&from->words[word % SEAT_WORDS]);
        copy->words[SEAT_WORDS + word] = of_seat;
        if (word < SEAT_WORDS)
            copy->words[word] = of_head;
        failed = word % SEAT_WORDS == FAILED / 8 && (uint32_t)(of_head >> FAILED % 8 * 8) != 0;
    }
    return __syncthreads_or(failed);
}

GPU_INLINE uint32_t take_relay(uint64_t counter)
{
    uint32_t index = (uint32_t)(counter >> 8) % RELAYS;
    while (atomicExch(&relays[index].taken, 1u))
        index = (index + 1) % RELAYS;
    return index;
}

/* This needs no abort: the reader is running, and waits for nobody. */
GPU_INLINE uint32_t await_relay(const uint32_t *counter)
{
    uint32_t seen;
    while ((seen = peek(counter)) < COUNTER_RELAY_UNIT)
        pause_briefly();
    return seen / COUNTER_RELAY_UNIT - 1;
}

GPU_INLINE void fill_relay(const team_args &args, const table_copy *copy, bool failed,
                           uint32_t index)
{
    table_copy *to = &relays[index].copy;
    if (threadIdx.x < args.ranks * SEAT_WORDS)
        poke(&to->words[SEAT_WORDS + threadIdx.x], copy->words[SEAT_WORDS + threadIdx.x]);
    __syncthreads();
    if (threadIdx.x == 0) {
        poke(&to->table.failed, failed);
        poke(&to->table.rounds, copy->table.rounds);
        __threadfence(); /* releases the whole block's stores to await_relay() */
        atomicOr(global<uint32_t>(args.counter), (index + 1) * COUNTER_RELAY_UNIT);
    }
}

/* Gives the block its copy of the table. Returns whether that says `failed`. */
GPU_INLINE bool fetch_table(const team_args &args, table_copy *copy)
{
    const table_copy *original = global<const table_copy>(args.table);
    if (gridDim.x == 1)
        return read_table(copy, original, args.ranks);

    __shared__ uint32_t index;
    bool reads = false;
    if (threadIdx.x == 0) {
        uint32_t *counter = global<uint32_t>(args.counter);
        reads = !(atomicOr(counter, COUNTER_HAS_READER) & COUNTER_HAS_READER);
        index = reads ? take_relay(args.counter) : await_relay(counter);
        __threadfence(); /* acquires the relay, from its last user or from the reader */
    }
    reads = __syncthreads_or(reads);
    bool failed = read_table(copy, reads ? original : &relays[index].copy, args.ranks);
    if (reads)
        fill_relay(args, copy, failed, index);
    return failed;
}

GPU_INLINE bool is_stray(const team_args &args, const team_table &copy, uint32_t rank)
{
    return team_has_rank(args.seated, rank) &&
           copy.seats[rank].flag.value >> SEAT_TAG_SHIFT != args.tag;
}

GPU_INLINE void report_stray(const team_args &args, const team_table &copy)
{
    uint32_t rank = 0;
    while (!is_stray(args, copy, rank))
        rank++;
    poke(&global<team_table>(args.table)->stray, rank + 1);
}

GPU_INLINE void release_seats(const team_args &args, const team_table &copy)
{
    team_table *table = global<team_table>(args.table);
    __threadfence_system(); /* whoever sees any of these words sees the work of every block */
    poke(&table->rounds, copy.rounds + 1);
    if (args.last_round && args.call)
        poke(&table->completed, args.call);
#pragma unroll 1
    for (uint32_t r = 0; args.work == TEAM_ROUTE && r < args.ranks; r++)
        poke(&table->seats[r].flag.value, 0);
    __threadfence_system(); /* a released rank finds its call completed */
#pragma unroll 1
    for (uint32_t r = 0; r < args.ranks; r++)
        if (team_has_rank(args.seated, r) &&
            (args.last_round || copy.seats[r].flag.value & SEAT_STAGED))
            poke(&table->seats[r].flag.value, SEAT_RELEASED);
}

enum verdict {
    ROUND_RUNS,
    ROUND_FAILED,
    ROUND_HAS_STRAY
};

GPU_INLINE void answer(const team_args &args, const team_table &copy, verdict outcome)
{
    if (outcome == ROUND_RUNS && args.role != TEAM_SHARE)
        release_seats(args, copy);
    else if (outcome == ROUND_HAS_STRAY)
        report_stray(args, copy);
}

/* Every block calls this once its work is done. The last one answers the ranks. */
GPU_INLINE void leave_table(const team_args &args, const team_table &copy, const verdict &outcome)
{
    __syncthreads();
    if (threadIdx.x != 0)
        return;
    if (args.role == TEAM_SHARE)
        __threadfence_system(); /* the end of a kernel need not reach other GPUs' memory */
    uint32_t seen = 0;
    if (gridDim.x > 1) {
        uint32_t *counter = global<uint32_t>(args.counter);
        __threadfence(); /* releases this block's work to the last block */
        seen = atomicAdd(counter, 1u);
        if ((seen & COUNTER_LEFT) != gridDim.x - 1)
            return;
        poke(counter, 0);
    }
    answer(args, copy, outcome);
    if (gridDim.x > 1) {
        __threadfence(); /* every block has read the relay before it serves another launch */
        poke(&relays[seen / COUNTER_RELAY_UNIT - 1].taken, 0);
    }
}

#endif
