/* The work of TEAM_ROUTE, for GPUs.
 *
 * A route is cut into tiles of one packet a thread, which are dealt out to the blocks in turn. Each
 * route's deal starts at another block. A block first lists the routes in which it has a tile, so
 * that short routes cost the other blocks nothing. */
#ifndef ROUNDEL_DEVICE_KERNELS_ROUTES_CUH
#define ROUNDEL_DEVICE_KERNELS_ROUTES_CUH

#include "device/kernels/packet.cuh"

enum {
    ROUTES_AT_ONCE = 64
};

struct errand {
    uint64_t from;
    uint64_t to;
    uint64_t bytes;
    uint32_t first_tile;
};

struct errand_list {
    errand errands[ROUTES_AT_ONCE];
    uint32_t count;
};

GPU_INLINE route_end read_end(const route_end *end)
{
    packet both = load_whole((uint64_t)end);
    return {(uint64_t)both.words[1] << 32 | both.words[0],
            (uint64_t)both.words[3] << 32 | both.words[2]};
}

GPU_INLINE void list_route(const team_args &args, uint32_t index, uint32_t routes,
                           errand_list &list)
{
    const team_route *shared = global<const team_route>(args.routes) + index;
    team_route route = {read_end(&shared->from), read_end(&shared->to)};
    uint64_t bytes = team_route_bytes(&route);
    uint32_t first_block = index * gridDim.x / routes;
    uint32_t tile = (blockIdx.x + gridDim.x - first_block) % gridDim.x;
    uint64_t start = (uint64_t)tile * TEAM_THREADS * KERNEL_PACKET_BYTES;
    if (bytes > 0 && start < lead_of(route.to.address, 1) + bytes)
        list.errands[atomicAdd(&list.count, 1u)] = {route.from.address, route.to.address, bytes,
                                                    tile};
}

GPU_INLINE void run_errand(const errand &e)
{
    uint32_t lead = lead_of(e.to, 1);
    uint64_t packets = (lead + e.bytes + KERNEL_PACKET_BYTES - 1) / KERNEL_PACKET_BYTES;
#pragma unroll 1
    for (uint64_t index = e.first_tile * TEAM_THREADS + threadIdx.x; index < packets;
         index += gridDim.x * TEAM_THREADS) {
        piece p = piece_of(index, lead, e.bytes);
        if (p.bytes == 0)
            continue;
        packet data[1];
        load_packets(data, {e.from + p.offset}, 1, p.bytes);
        store_packet(e.to + p.offset, data[0], p.bytes);
    }
}

GPU_INLINE void follow_routes(const team_args &args)
{
    __shared__ errand_list list;
    uint32_t routes = args.ranks * args.ranks;
#pragma unroll 1
    for (uint32_t first = 0; first < routes; first += ROUTES_AT_ONCE) {
        if (threadIdx.x == 0)
            list.count = 0;
        __syncthreads();
        if (threadIdx.x < ROUTES_AT_ONCE && first + threadIdx.x < routes)
            list_route(args, first + threadIdx.x, routes, list);
        __syncthreads();
#pragma unroll 1
        for (uint32_t i = 0; i < list.count; i++)
            run_errand(list.errands[i]);
        __syncthreads();
    }
}

#endif
