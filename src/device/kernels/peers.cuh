/* The launches of peers.h that wait for other GPUs. Each is one block. */
#ifndef ROUNDEL_DEVICE_KERNELS_PEERS_CUH
#define ROUNDEL_DEVICE_KERNELS_PEERS_CUH

#include "device/kernels/peers.h"
#include "device/kernels/team.cuh"

enum {
    SPINS_FOR_A_LOOK = 256 /* at the host's table, which is a round trip over the bus away */
};

/* A block's shared memory. */
struct peer_state {
    peer_directory directory;
    uint32_t meeting;
};

/* Returns false if the hub has halted. */
GPU_INLINE bool enter_hub(const team_args &args, peer_state &state)
{
    constexpr uint32_t WORDS = sizeof(peer_directory) / sizeof(uint64_t);
    peer_hub *hub = global<peer_hub>(args.hub);
    if (threadIdx.x < WORDS)
        ((uint64_t *)&state.directory)[threadIdx.x] = ((uint64_t *)&hub->directory)[threadIdx.x];
    if (threadIdx.x == WORDS)
        state.meeting = ++hub->meetings;
    return !__syncthreads_or(threadIdx.x == WORDS + 1 && hub->table.failed);
}

GPU_INLINE void halt(const team_args &args)
{
    team_table *table = global<team_table>(args.table);
    __syncthreads();
    if (threadIdx.x != 0)
        return;
    global<peer_hub>(args.hub)->table.failed = 1;
    __threadfence_system();
    poke(&table->conduct, TEAM_HALTED);
    while (!peek(&table->seats[0].flag.aborted))
        pause_briefly();
}

/* Returns whether the call may go on. */
GPU_INLINE bool admit_seats(const team_args &args, table_copy *copy)
{
    verdict outcome = args.seated ? judge_table(args, copy) : ROUND_RUNS;
    if (outcome == ROUND_HAS_STRAY && threadIdx.x == 0)
        report_stray(args, copy->table);
    return outcome == ROUND_RUNS;
}

GPU_INLINE bool await_peer(const team_args &args, const peer_state &state, uint32_t peer)
{
    const peer_directory &directory = state.directory;
    team_table *table = global<team_table>(args.table);
    uint64_t *flag = &peer_inbox_of(&directory, directory.gpu, state.meeting)->flags[peer];
    uint64_t seen;
    for (uint32_t spins = 1; (uint32_t)(seen = load_acquire((uint64_t)flag)) != state.meeting;)
        if (spins++ % SPINS_FOR_A_LOOK == 0 && peek(&table->failed))
            return false;
    if (seen != peer_flag(&args, state.meeting))
        poke(&table->stray, directory.leaders[peer] + 1u);
    return seen == peer_flag(&args, state.meeting);
}

/* Returns whether every peer came, and for the same call. Each then sees what the stream and this
 * block have written so far. A thread for each peer posts, and only then do any wait. */
GPU_INLINE bool meet_peers(const team_args &args, const peer_state &state)
{
    const peer_directory &directory = state.directory;
    uint32_t peer = threadIdx.x;
    bool attends = peer < directory.gpus && peer != directory.gpu;
    __syncthreads();
    if (attends) {
        __threadfence_system();
        poke(&peer_inbox_of(&directory, peer, state.meeting)->flags[directory.gpu],
             peer_flag(&args, state.meeting));
    }
    __syncthreads();
    return !__syncthreads_or(attends && !await_peer(args, state, peer));
}

/* Without seats nobody waits for these words, so they need no fence. */
GPU_INLINE void end_round(const team_args &args, team_table &copy, uint32_t meeting)
{
    team_table *table = global<team_table>(args.table);
    __syncthreads();
    if (threadIdx.x != 0)
        return;
    if (args.seated) {
        copy.rounds = meeting;
        release_seats(args, copy);
        return;
    }
    poke(&table->rounds, meeting);
    if (args.last_round && args.call)
        poke(&table->completed, args.call);
}

/* ---- TEAM_OPEN and TEAM_CLOSE --------------------------------------------------------------- */

GPU_INLINE void post_seat(const team_args &args, const peer_state &state, const team_table &copy,
                          uint32_t rank)
{
    team_seat seat = seat_of_rank(args, copy, rank, args.op == REDUCE_PREMUL_SUM);
#pragma unroll 1
    for (uint32_t gpu = 0; gpu < state.directory.gpus; gpu++)
        peer_inbox_of(&state.directory, gpu, state.meeting)->seats[rank] = seat;
}

/* The host's `failed` is read after `conduct` is written, and the host does the reverse. So either
 * no share starts, or the host waits for it. Returns whether the shares may start. */
GPU_INLINE bool seat_everyone(const team_args &args, const peer_state &state)
{
    const peer_directory &directory = state.directory;
    team_table *table = global<team_table>(args.table);
    uint32_t rank = threadIdx.x;
    bool failed = false;
    if (rank == TEAM_THREADS - 1) {
        poke(&table->conduct, TEAM_WORKING);
        __threadfence_system();
        failed = peek(&table->failed);
    } else if (rank < args.ranks) {
        team_seat seat = peer_inbox_of(&directory, directory.gpu, state.meeting)->seats[rank];
        team_operands &places = seat.operands;
        uint64_t input = peek(peer_view_of(&directory, rank, places.input));
        uint64_t output = peek(peer_view_of(&directory, rank, places.output));
        places.input = peer_address_of(input, places.input);
        places.output = peer_address_of(output, places.output);
        global<peer_hub>(args.hub)->table.seats[rank] = seat;
    }
    return !__syncthreads_or(failed);
}

GPU_INLINE bool open_round(const team_args &args, const peer_state &state)
{
    __shared__ table_copy copy;
    if (!admit_seats(args, &copy))
        return false;
    if (threadIdx.x < args.ranks && team_has_rank(args.own, threadIdx.x))
        post_seat(args, state, copy.table, threadIdx.x);
    return meet_peers(args, state) && seat_everyone(args, state);
}

GPU_INLINE bool close_round(const team_args &args, const peer_state &state)
{
    if (threadIdx.x == TEAM_THREADS - 1)
        poke(&global<team_table>(args.table)->conduct, TEAM_UNTOLD);
    if (!meet_peers(args, state))
        return false;
    end_round(args, global<peer_hub>(args.hub)->table, state.meeting);
    return true;
}

GPU_INLINE void run_meeting(const team_args &args)
{
    __shared__ peer_state state;
    if (enter_hub(args, state) &&
        !(args.role == TEAM_OPEN ? open_round(args, state) : close_round(args, state)))
        halt(args);
}

/* ---- TEAM_ONE_SHOT -------------------------------------------------------------------------- */

GPU_INLINE void push_packet(const peer_state &state, uint32_t rank, uint64_t from, uint64_t at,
                            uint32_t bytes)
{
    const peer_directory &directory = state.directory;
    packet data[1];
    load_packets(data, {from}, 1, bytes);
#pragma unroll 1
    for (uint32_t gpu = 0; gpu < directory.gpus; gpu++)
        if (gpu != directory.gpu)
            store_packet((uint64_t)peer_inbox_of(&directory, gpu, state.meeting)->cells[rank] + at,
                         data[0], bytes);
}

GPU_INLINE void push_input(const team_args &args, const peer_state &state, const team_view &view,
                           uint32_t rank)
{
    team_segment gift = one_shot_gift(&args, rank);
    uint32_t each = (uint32_t)(gift.length + KERNEL_PACKET_BYTES - 1) / KERNEL_PACKET_BYTES;
#pragma unroll 1
    for (uint32_t index = threadIdx.x; index < each * one_shot_blocks(&args);
         index += TEAM_THREADS) {
        uint32_t block = index / each;
        piece p = piece_of(index - block * each, 0, gift.length);
        uint64_t at = gift.first + p.offset;
        push_packet(state, rank, view.input + block * view.stride + at, block * args.length + at,
                    p.bytes);
    }
    if (threadIdx.x < state.directory.gpus && args.op == REDUCE_PREMUL_SUM)
        peer_inbox_of(&state.directory, threadIdx.x, state.meeting)->seats[rank].operands.scalar =
            view.scalar;
}

GPU_INLINE bool shoot(const team_args &args, const peer_state &state)
{
    __shared__ team_state<ONE_SHOT_RANKS> team;
    uint32_t rank = threadIdx.x;
    if (threadIdx.x == TEAM_THREADS - 1)
        team.how = recipe_of(args.type, args.op, args.ranks);
    if (!admit_seats(args, &team.copy))
        return false;
    if (rank < args.ranks && team_has_rank(args.own, rank) && args.length > 0)
        team.views[rank] = view_of_rank<TEAM_REDUCE>(args, team.copy.table, rank);
    __syncthreads();
#pragma unroll 1
    for (uint32_t r = 0; r < args.ranks && args.length > 0; r++)
        if (team_has_rank(args.own, r))
            push_input(args, state, team.views[r], r);
    if (!meet_peers(args, state))
        return false;
    if (rank < args.ranks && !team_has_rank(args.own, rank)) {
        peer_inbox *inbox = peer_inbox_of(&state.directory, state.directory.gpu, state.meeting);
        bool scaled = args.op == REDUCE_PREMUL_SUM;
        team.views[rank] =
            one_shot_view(&args, inbox, rank, scaled ? inbox->seats[rank].operands.scalar : 0);
    }
    __syncthreads();
    if (args.work == TEAM_REDUCE)
        run_segments<TEAM_REDUCE, ONE_SHOT_RANKS>(args, team.views, team.how);
    else if (args.work == TEAM_COPY)
        run_segments<TEAM_COPY, ONE_SHOT_RANKS>(args, team.views, team.how);
    else
        transpose(args, team.views);
    end_round(args, team.copy.table, state.meeting);
    return true;
}

GPU_INLINE void run_one_shot(const team_args &args)
{
    __shared__ peer_state state;
    if (enter_hub(args, state) && !shoot(args, state))
        halt(args);
}

#endif
