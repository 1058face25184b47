/* The exchange kernel of exchange.h, for GPUs. A block is a lane.
 *
 * Thread i looks after message i, so a sweep asks the host about every message in one round trip.
 * The whole block then makes the copies that are possible, and each thread signals its own.
 *
 * finished_lanes[0] counts the lanes that have finished, and the last of them zeroes it and sets
 * finished_lanes[1], which tells the remaining passes that nothing is left. */
#ifndef ROUNDEL_DEVICE_KERNELS_LANE_CUH
#define ROUNDEL_DEVICE_KERNELS_LANE_CUH

#include "device/kernels/packet.cuh"

enum {
    COPY_BATCH = 4, /* a thread's loads in flight */
    /* Its warp has no message, so its load overlaps with those of the messages. */
    ABORT_WATCHER = EXCHANGE_THREADS - 1
};

struct lane_copy {
    uint64_t to;
    uint64_t from;
    uint64_t bytes;
};

template <int Capacity> struct lane_state {
    uint32_t cursors[Capacity];
    lane_copy copies[Capacity]; /* this sweep's */
};

template <bool Aligned> GPU_INLINE void copy_packets(uint64_t to, uint64_t from, uint64_t bytes)
{
    constexpr uint32_t STEP = EXCHANGE_THREADS * KERNEL_PACKET_BYTES;
#pragma unroll 1
    for (uint64_t at = threadIdx.x * KERNEL_PACKET_BYTES; at < bytes; at += COPY_BATCH * STEP) {
        packet data[COPY_BATCH];
#pragma unroll
        for (uint32_t i = 0; i < COPY_BATCH; i++)
            if (at + i * STEP < bytes)
                data[i] = Aligned ? load_whole(from + at + i * STEP)
                                  : load_ragged(from + at + i * STEP, KERNEL_PACKET_BYTES);
#pragma unroll
        for (uint32_t i = 0; i < COPY_BATCH; i++)
            if (at + i * STEP < bytes)
                store_whole(to + at + i * STEP, data[i]);
    }
}

/* Whole packets of the target, and a byte a thread before and after them. */
GPU_INLINE void copy_with_block(const lane_copy &copy)
{
    uint64_t head = (0 - copy.to) % KERNEL_PACKET_BYTES;
    head = head < copy.bytes ? head : copy.bytes;
    uint64_t body = (copy.bytes - head) / KERNEL_PACKET_BYTES * KERNEL_PACKET_BYTES;
    if ((copy.to - copy.from) % KERNEL_PACKET_BYTES == 0)
        copy_packets<true>(copy.to + head, copy.from + head, body);
    else
        copy_packets<false>(copy.to + head, copy.from + head, body);
    uint64_t at = threadIdx.x < head ? threadIdx.x : threadIdx.x + body;
    if (at < copy.bytes)
        *global<uint8_t>(copy.to + at) = *global<const uint8_t>(copy.from + at);
}

GPU_INLINE bool is_aborted(const exchange_args &args)
{
    return peek(&exchange_sheet_at(args.sheets, args.ranks, blockIdx.x)->aborted);
}

GPU_INLINE bool has_moves_left(const exchange_args &args, const uint32_t *cursors)
{
    return threadIdx.x < args.message_count &&
           !exchange_is_finished(&args, cursors, threadIdx.x, blockIdx.x);
}

/* What this thread's message does in one sweep. */
struct plan {
    bool moves;
    bool signals;
    uint64_t count; /* this side's, after the move */
};

GPU_INLINE plan plan_move(const exchange_args &args, const uint32_t *cursors, lane_copy *copy)
{
    uint32_t index = threadIdx.x;
    copy->bytes = 0;
    if (!has_moves_left(args, cursors) || !exchange_has_turn(&args, cursors, index, blockIdx.x))
        return {};
    const exchange_message *message = &args.messages[index];
    exchange_counts counts = exchange_counts_of(&args, message, blockIdx.x);
    uint64_t mine = peek(counts.mine);
    /* The barrier that follows passes what this acquires on to the threads that copy. */
    uint64_t theirs = load_acquire((uint64_t)counts.theirs);
    exchange_move move =
        exchange_next_move(message, args.piece_bytes, blockIdx.x, cursors[index], mine);
    if (!exchange_may_move(&move, mine, theirs))
        return {};
    *copy = {move.to, move.from, move.bytes};
    return {true, move.signals != 0, mine + move.signals};
}

GPU_INLINE void signal_move(const exchange_args &args, uint64_t count)
{
    const exchange_message *message = &args.messages[threadIdx.x];
    __threadfence_system(); /* releases the block's copies, and its reads of a slot */
    poke(exchange_counts_of(&args, message, blockIdx.x).mine, count);
    __threadfence_system(); /* a peer that the doorbell wakes must find the move */
    poke(&exchange_desk_of(&args, message->peer)->doorbell.value, 1);
}

enum sweep_result {
    SWEEP_MOVED,
    SWEEP_STUCK,
    SWEEP_FINISHED,
    SWEEP_ABORTED
};

template <int Capacity>
GPU_INLINE sweep_result sweep(const exchange_args &args, lane_state<Capacity> &lane)
{
    plan mine = {};
    if (threadIdx.x < args.message_count)
        mine = plan_move(args, lane.cursors, &lane.copies[threadIdx.x]);
    if (__syncthreads_or(threadIdx.x == ABORT_WATCHER && is_aborted(args)))
        return SWEEP_ABORTED;
#pragma unroll 1
    for (uint32_t i = 0; i < args.message_count; i++)
        if (lane.copies[i].bytes > 0)
            copy_with_block(lane.copies[i]);
    bool moved = __syncthreads_or(mine.moves);
    if (mine.signals)
        signal_move(args, mine.count);
    if (mine.moves)
        lane.cursors[threadIdx.x]++;
    if (!__syncthreads_or(has_moves_left(args, lane.cursors)))
        return SWEEP_FINISHED;
    return moved ? SWEEP_MOVED : SWEEP_STUCK;
}

GPU_INLINE void let_passes_through(const exchange_args &args)
{
    poke(&exchange_desk_of(&args, args.rank)->doorbell.value, 1);
}

GPU_INLINE void finish_lane(const exchange_args &args, exchange_progress *progress)
{
    if (gridDim.x > 1) {
        __threadfence(); /* releases this lane's copies to the last lane */
        if (atomicAdd(&progress->finished_lanes[0], 1u) != gridDim.x - 1)
            return;
        poke(&progress->finished_lanes[0], 0);
    }
    __threadfence_system(); /* a host that reads the serial may use the buffers */
    poke(&progress->finished_lanes[1], true);
    if (args.serial)
        poke(&exchange_desk_of(&args, args.rank)->completed, args.serial);
    let_passes_through(args);
}

/* Lane 0 clears finished_lanes[1] before it counts itself, and so before the last lane sets it. */
GPU_INLINE void save_lane(const exchange_args &args, exchange_progress *progress,
                          const uint32_t *cursors, bool finished)
{
    if (threadIdx.x < args.message_count)
        progress->cursors[blockIdx.x][threadIdx.x] = cursors[threadIdx.x];
    if (threadIdx.x != 0)
        return;
    progress->lane_finished[blockIdx.x] = finished;
    if (args.first_pass && blockIdx.x == 0)
        poke(&progress->finished_lanes[1], false);
    if (finished)
        finish_lane(args, progress);
}

template <int Capacity> GPU_INLINE void run_lane(const exchange_args &args)
{
    __shared__ lane_state<Capacity> lane;
    exchange_progress *progress = global<exchange_progress>(args.progress);
    if (!args.first_pass && progress->lane_finished[blockIdx.x]) {
        if (blockIdx.x == 0 && threadIdx.x == 0 && peek(&progress->finished_lanes[1]) &&
            !is_aborted(args))
            let_passes_through(args);
        return;
    }
    if (threadIdx.x < args.message_count)
        lane.cursors[threadIdx.x] =
            args.first_pass ? 0 : progress->cursors[blockIdx.x][threadIdx.x];
    __syncthreads();
    sweep_result latest;
    do {
        latest = sweep(args, lane);
        if (latest == SWEEP_STUCK && args.last_pass)
            pause_briefly();
    } while (latest == SWEEP_MOVED || (latest == SWEEP_STUCK && args.last_pass));
    if (latest != SWEEP_ABORTED)
        save_lane(args, progress, lane.cursors, latest == SWEEP_FINISHED);
}

#endif
