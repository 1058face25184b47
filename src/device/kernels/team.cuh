/* The team kernel of abi.h, for GPUs.
 *
 * A thread reads a packet's place in every buffer before it writes that place in any, and no other
 * thread has that place. That is all that working in place needs. */
#ifndef ROUNDEL_DEVICE_KERNELS_TEAM_CUH
#define ROUNDEL_DEVICE_KERNELS_TEAM_CUH

#include "device/kernels/fold.cuh"
#include "device/kernels/routes.cuh"
#include "device/kernels/seats.cuh"

/* A block's shared memory. What rests here is not in the registers of the inner loops. */
template <int Capacity> struct team_state {
    table_copy copy;
    team_view views[Capacity];
    recipe how;
    verdict outcome;
};

GPU_INLINE uint64_t first_packet()
{
    return blockIdx.x * TEAM_THREADS + threadIdx.x;
}

GPU_INLINE uint32_t packet_step()
{
    return gridDim.x * TEAM_THREADS;
}

/* The seat that the rank has, or would have. If it `multiplies`, that holds the scalar's value. */
GPU_INLINE team_seat seat_of_rank(const team_args &args, const team_table &copy, uint32_t rank,
                                  bool multiplies)
{
    if (team_has_rank(args.seated, rank))
        return copy.seats[rank];
    team_operands operands = args.members[rank].operands;
    if (multiplies && team_has_rank(args.scalar_indirect, rank))
        operands.scalar = element_at<64>(load_ragged(operands.scalar, element_bytes(args.type)), 0);
    return {{team_arrival(&args, team_has_rank(args.staged, rank)), 0}, operands};
}

/* A pre-multiplied sum's scalar comes back widened. */
template <team_work Work>
GPU_INLINE team_view view_of_rank(const team_args &args, const team_table &copy, uint32_t rank)
{
    bool multiplies = Work == TEAM_REDUCE && args.op == REDUCE_PREMUL_SUM;
    team_seat seat = seat_of_rank(args, copy, rank, multiplies);
    if (multiplies)
        seat.operands.scalar = widen_scalar(args.type, seat.operands.scalar);
    return team_view_of_seat(&args, seat);
}

template <int Capacity>
GPU_INLINE void reduce_piece(const team_view *views, const recipe &how, team_ranks targets,
                             uint64_t at, uint32_t bytes)
{
    packet result = reduce_packet<Capacity>(views, how, at, bytes);
#pragma unroll 1
    for (uint32_t r = targets.first; r < targets.first + targets.count; r++)
        store_packet(views[r].output + at, result, bytes);
}

GPU_INLINE void copy_piece(const team_view *views, uint64_t source, team_ranks targets, uint64_t at,
                           uint32_t bytes)
{
    if (targets.count == 1 && views[targets.first].output == source)
        return;
    packet data[1];
    load_packets(data, {source + at}, 1, bytes);
#pragma unroll 1
    for (uint32_t r = targets.first; r < targets.first + targets.count; r++)
        if (views[r].output != source)
            store_packet(views[r].output + at, data[0], bytes);
}

/* The segments' packets are numbered as one run, so short segments go to different threads. */
template <team_work Work, int Capacity>
GPU_INLINE void run_segments(const team_args &args, const team_view *views, const recipe &how)
{
    constexpr uint32_t RUN_BYTES = KERNEL_PACKET_RUN * KERNEL_PACKET_BYTES;
    uint32_t segments = team_has_owners(&args) ? args.ranks : 1;
    uint64_t index = first_packet();
#pragma unroll 1
    for (uint32_t owner = 0; owner < segments; owner++) {
        team_segment segment = team_segment_of(&args, owner);
        if (segment.length == 0)
            continue;
        team_ranks targets = team_party_ranks(&args, args.to, owner);
        uint32_t lead = lead_of(views[targets.first].output + segment.first,
                                Work == TEAM_REDUCE ? element_bytes(args.type) : 1);
        uint64_t packets = (lead + segment.length + RUN_BYTES - 1) / RUN_BYTES * KERNEL_PACKET_RUN;
#pragma unroll 1
        for (; index < packets; index += packet_step()) {
            piece p = piece_of(index, lead, segment.length);
            if (p.bytes == 0)
                continue;
            if constexpr (Work == TEAM_REDUCE)
                reduce_piece<Capacity>(views, how, targets, segment.first + p.offset, p.bytes);
            else
                copy_piece(views, views[team_party_ranks(&args, args.from, owner).first].input,
                           targets, segment.first + p.offset, p.bytes);
        }
        index -= packets;
    }
}

/* Ranks i and j trade one packet of their blocks for each other. */
GPU_INLINE void trade_packet(const team_args &args, const team_view *views, uint32_t i, uint32_t j,
                             uint64_t index)
{
    const team_view &a = views[i];
    const team_view &b = views[j];
    uint64_t in_a = j * a.stride + args.first;
    uint64_t in_b = i * b.stride + args.first;
    piece p = piece_of(index, lead_of(a.output + in_a, 1), args.length);
    if (p.bytes == 0 || (i == j && a.input == a.output))
        return;
    in_a += p.offset;
    in_b += p.offset;
    packet data[2];
    load_packets(data, {a.input + in_a, b.input + in_b}, i == j ? 1 : 2, p.bytes);
    store_packet(b.output + in_b, data[0], p.bytes);
    if (i != j)
        store_packet(a.output + in_a, data[1], p.bytes);
}

GPU_INLINE void transpose(const team_args &args, const team_view *views)
{
    uint64_t each = team_pair_packets(&args);
    uint64_t packets = team_pairs(&args) * each;
#pragma unroll 1
    for (uint64_t index = first_packet(); index < packets; index += packet_step()) {
        uint32_t number = (uint32_t)(index / each);
        team_pair pair = team_pair_at(&args, number);
        if (pair.trades)
            trade_packet(args, views, pair.first, pair.second, index - number * each);
    }
}

GPU_INLINE void widen(const team_args &args, const team_view &view)
{
    uint32_t size = element_bytes(args.type);
#pragma unroll 1
    for (uint64_t index = first_packet(); index * size < args.length; index += packet_step()) {
        uint32_t bits = size == 2 ? global<const uint16_t>(view.input)[index]
                                  : global<const uint8_t>(view.input)[index];
        global<uint32_t>(view.output)[index] = (uint32_t)widen_scalar(args.type, bits);
    }
}

GPU_INLINE verdict judge_table(const team_args &args, table_copy *copy)
{
    if (fetch_table(args, copy))
        return ROUND_FAILED;
    bool stray = threadIdx.x < args.ranks && is_stray(args, copy->table, threadIdx.x);
    return __syncthreads_or(stray) ? ROUND_HAS_STRAY : ROUND_RUNS;
}

template <team_work Work, int Capacity> GPU_INLINE void run_team(const team_args &args)
{
    __shared__ team_state<Capacity> state;
    if (Work == TEAM_REDUCE && threadIdx.x == TEAM_THREADS - 1)
        state.how = recipe_of(args.type, args.op, args.ranks);
    verdict outcome = args.seated ? judge_table(args, &state.copy) : ROUND_RUNS;
    if (threadIdx.x == 0)
        state.outcome = outcome;
    if constexpr (Work == TEAM_ROUTE) {
        if (outcome == ROUND_RUNS)
            follow_routes(args);
    } else if (outcome == ROUND_RUNS && args.length > 0) {
        if (threadIdx.x < args.ranks)
            state.views[threadIdx.x] = view_of_rank<Work>(args, state.copy.table, threadIdx.x);
        __syncthreads();
        if constexpr (Work == TEAM_TRANSPOSE)
            transpose(args, state.views);
        else if constexpr (Work == TEAM_WIDEN)
            widen(args, state.views[0]);
        else
            run_segments<Work, Capacity>(args, state.views, state.how);
    }
    if (args.seated)
        leave_table(args, state.copy.table, state.outcome);
}

#endif
