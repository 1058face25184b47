/* Packets: the 16 bytes that a thread moves at once, from and to any address. */
#ifndef ROUNDEL_DEVICE_KERNELS_PACKET_CUH
#define ROUNDEL_DEVICE_KERNELS_PACKET_CUH

#include "device/kernels/gpu.cuh"

enum {
    PACKET_WORDS = KERNEL_PACKET_BYTES / 4
};

struct packet {
    uint32_t words[PACKET_WORDS];
};

GPU_INLINE bool is_whole(uint64_t address, uint32_t bytes)
{
    return address % KERNEL_PACKET_BYTES == 0 && bytes == KERNEL_PACKET_BYTES;
}

GPU_INLINE packet load_whole(uint64_t address)
{
    uint4 vector = load_vector(address);
    return {{vector.x, vector.y, vector.z, vector.w}};
}

GPU_INLINE void store_whole(uint64_t address, const packet &data)
{
    store_vector(address, make_uint4(data.words[0], data.words[1], data.words[2], data.words[3]));
}

/* Reads the aligned words that hold the bytes, which never reach into another page. What the
 * packet holds beyond `bytes` means nothing. */
GPU_INLINE packet load_ragged(uint64_t address, uint32_t bytes)
{
    uint32_t skipped = address % 4;
    uint32_t words[PACKET_WORDS + 1];
#pragma unroll
    for (uint32_t i = 0; i <= PACKET_WORDS; i++)
        words[i] = 4 * i < skipped + bytes ? global<const uint32_t>(address - skipped)[i] : 0;
    packet data;
#pragma unroll
    for (uint32_t i = 0; i < PACKET_WORDS; i++)
        data.words[i] = __funnelshift_r(words[i], words[i + 1], 8 * skipped);
    return data;
}

/* Decides once for all `count` addresses, at least one, so that their loads overlap. */
template <int Width>
GPU_INLINE void load_packets(packet (&data)[Width], const uint64_t (&addresses)[Width],
                             uint32_t count, uint32_t bytes)
{
    uint64_t any = 0;
#pragma unroll
    for (uint32_t i = 0; i < Width; i++)
        any |= i == 0 || i < count ? addresses[i] : 0;
    if (is_whole(any, bytes)) {
#pragma unroll
        for (uint32_t i = 0; i < Width; i++)
            data[i] = i == 0 || i < count ? load_whole(addresses[i]) : packet{};
    } else {
#pragma unroll
        for (uint32_t i = 0; i < Width; i++)
            data[i] = i == 0 || i < count ? load_ragged(addresses[i], bytes) : packet{};
    }
}

template <class Grain>
GPU_INLINE void store_grains(uint64_t address, const packet &data, uint32_t bytes)
{
#pragma unroll
    for (uint32_t at = 0; at < KERNEL_PACKET_BYTES; at += sizeof(Grain))
        if (at < bytes)
            *global<Grain>(address + at) = (Grain)(data.words[at / 4] >> at % 4 * 8);
}

GPU_INLINE void store_packet(uint64_t address, const packet &data, uint32_t bytes)
{
    if (is_whole(address, bytes))
        store_whole(address, data);
    else if ((address | bytes) % 4 == 0)
        store_grains<uint32_t>(address, data, bytes);
    else if ((address | bytes) % 2 == 0)
        store_grains<uint16_t>(address, data, bytes);
    else
        store_grains<uint8_t>(address, data, bytes);
}

/* A range of bytes is cut into packets as if it began `lead` bytes earlier, at the start of its
 * target's cache line. Every buffer that is aligned as the target is then gets whole packets.
 *
 *     packet     0       1       2       3       4
 *            |.......|....###|#######|#######|##.....|
 *            '--- lead ---''------ length ------'
 */
struct piece {
    uint64_t offset; /* from the start of the range */
    uint32_t bytes;  /* 0 outside the range */
};

/* A packet never splits an element, even where the target's own address does. */
GPU_INLINE uint32_t lead_of(uint64_t target, uint32_t element_bytes)
{
    return (uint32_t)target % KERNEL_LINE_BYTES & ~(element_bytes - 1);
}

GPU_INLINE piece piece_of(uint64_t index, uint32_t lead, uint64_t length)
{
    int64_t start = (int64_t)(index * KERNEL_PACKET_BYTES - lead);
    int64_t end = start + KERNEL_PACKET_BYTES;
    start = start < 0 ? 0 : start;
    end = end > (int64_t)length ? (int64_t)length : end;
    return {(uint64_t)start, end > start ? (uint32_t)(end - start) : 0};
}

#endif
