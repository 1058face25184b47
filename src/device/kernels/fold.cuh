/* Reducing one packet of every rank, in the one reduction order.
 *
 * Loads and stores know nothing of types. Only the arithmetic between them is compiled for each
 * format and fold, and is chosen for each packet by branches that all threads take alike. Memory
 * is slow enough to hide those, and the kernels stay quick to compile.
 *
 * Ranks come in groups of `Width`, a power of two, whose loads are in flight together. Since the
 * order splits at powers of two, each group is a subtree, and the groups combine in that order
 * again. */
#ifndef ROUNDEL_DEVICE_KERNELS_FOLD_CUH
#define ROUNDEL_DEVICE_KERNELS_FOLD_CUH

#include "device/kernels/packet.cuh"
#include "device/kernels/recipe.cuh"

template <class Wide, int Count> struct lanes {
    Wide values[Count];
};

/* A packet's elements, widened. */
template <class Format> using partial = lanes<typename Format::wide, 128 / Format::BITS>;

/* Those of one word. A tree over these needs fewer registers than one over whole packets. */
template <class Format>
using slice = lanes < typename Format::wide,
      Format::BITS<32 ? 32 / Format::BITS : 1>;

/* Finished subtrees that wait for their right halves: level k is one of 2^k groups. */
struct backlog {
    alignas(16) unsigned char levels[4][sizeof(partial<e4m3_format>)];
};

template <int Width, bool Alone> struct group {
    static constexpr int WIDTH = Width;
    static constexpr bool ALONE = Alone; /* there is no other group, and no backlog */
    packet inputs[Width];
    const team_view *views;
    uint32_t count;
    uint32_t index;
    bool last;
    backlog *earlier;
};

template <class Wide> GPU_INLINE Wide lesser(Wide a, Wide b)
{
    return b < a ? b : a;
}

/* Equal floats differ at most in the sign of a zero. */
GPU_INLINE float lesser(float a, float b)
{
    return (a != a) | (b < a) | ((b == a) & (__float_as_int(b) < 0)) ? b : a;
}

GPU_INLINE double lesser(double a, double b)
{
    return (a != a) | (b < a) | ((b == a) & (__double_as_longlong(b) < 0)) ? b : a;
}

template <fold_kind Fold, class Wide, int Count>
GPU_INLINE lanes<Wide, Count> combine(lanes<Wide, Count> left, const lanes<Wide, Count> &right)
{
#pragma unroll
    for (int i = 0; i < Count; i++) {
        Wide &value = left.values[i];
        if constexpr (Fold == FOLD_PRODUCT)
            value *= right.values[i];
        else if constexpr (Fold == FOLD_MIN)
            value = lesser(value, right.values[i]);
        else if constexpr (Fold == FOLD_AND)
            value &= right.values[i];
        else if constexpr (Fold == FOLD_XOR)
            value ^= right.values[i];
        else
            value += right.values[i];
    }
    return left;
}

GPU_INLINE packet flipped(packet data, uint64_t flip)
{
#pragma unroll
    for (int i = 0; i < PACKET_WORDS; i++)
        data.words[i] ^= (uint32_t)(flip >> i % 2 * 32);
    return data;
}

template <int Bits> GPU_INLINE auto element_at(const packet &data, int index)
{
    if constexpr (Bits == 64)
        return (uint64_t)data.words[2 * index + 1] << 32 | data.words[2 * index];
    else
        return data.words[index * Bits / 32] >> index * Bits % 32 & ~0u >> (32 - Bits);
}

/* One rank's elements from `first` on, ready to be combined. */
template <class Format, fold_kind Fold>
GPU_INLINE slice<Format> leaf(packet input, const team_view &view, uint64_t flip, int first)
{
    if (Fold == FOLD_MIN || Fold == FOLD_AND)
        input = flipped(input, flip);
    typename Format::wide scalar;
    if (Fold == FOLD_SCALED_SUM)
        memcpy(&scalar, &view.scalar, sizeof scalar);
    slice<Format> part;
#pragma unroll
    for (int i = 0; i < sizeof part / sizeof scalar; i++) {
        part.values[i] = Format::widen(element_at<Format::BITS>(input, first + i));
        if (Fold == FOLD_SCALED_SUM)
            part.values[i] *= scalar;
    }
    return part;
}

/* The group's ranks from `Low` up to `Low + Span`, or as many of those as it has. */
template <class Format, fold_kind Fold, int Low, int Span, class Group>
GPU_INLINE slice<Format> subtree(const Group &g, uint64_t flip, int first)
{
    if constexpr (Span == 1) {
        return leaf<Format, Fold>(g.inputs[Low], g.views[Low], flip, first);
    } else {
        constexpr int HALF = Span / 2;
        slice<Format> left = subtree<Format, Fold, Low, HALF>(g, flip, first);
        if (g.count <= Low + HALF)
            return left;
        return combine<Fold>(left, subtree<Format, Fold, Low + HALF, HALF>(g, flip, first));
    }
}

/* Counting in binary: a group takes in the subtrees that it carries over, the last one all. */
template <class Format, fold_kind Fold, class Group>
GPU_INLINE partial<Format> join_backlog(const Group &g, partial<Format> total)
{
    static_assert(Group::WIDTH << sizeof(backlog) / sizeof g.earlier->levels[0] >= KERNEL_MAX_RANKS,
                  "the backlog has a level for each bit of a group's index");
    uint32_t carried = g.last ? g.index : g.index & ~(g.index + 1);
    uint32_t level = 0;
#pragma unroll 1
    for (; carried >> level; level++)
        if (carried >> level & 1)
            total = combine<Fold>(*(partial<Format> *)g.earlier->levels[level], total);
    if (!g.last)
        *(partial<Format> *)g.earlier->levels[level] = total;
    return total;
}

template <class Format, fold_kind Fold, class Group>
GPU_INLINE partial<Format> fold_group(const Group &g, uint64_t flip)
{
    constexpr int STEP = sizeof(slice<Format>) / sizeof(typename Format::wide);
    partial<Format> total;
#pragma unroll
    for (int first = 0; first < 128 / Format::BITS; first += STEP) {
        slice<Format> part = subtree<Format, Fold, 0, Group::WIDTH>(g, flip, first);
#pragma unroll
        for (int i = 0; i < STEP; i++)
            total.values[first + i] = part.values[i];
    }
    if constexpr (Group::ALONE)
        return total;
    else
        return join_backlog<Format, Fold>(g, total);
}

template <class Format> GPU_INLINE packet finish(partial<Format> total, const recipe &how)
{
    constexpr int COUNT = 128 / Format::BITS;
    if (how.averages) {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            total.values[i] =
                Format::divide(total.values[i], how.ranks, is_signed_integer(how.type));
    }
    packet result = {};
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        uint64_t bits = Format::round(total.values[i]);
        result.words[i * Format::BITS / 32] |= (uint32_t)bits << i * Format::BITS % 32;
        if constexpr (Format::BITS == 64)
            result.words[2 * i + 1] = (uint32_t)(bits >> 32);
    }
    return result;
}

template <class Format, class Group> GPU_INLINE packet reduce_as(const Group &g, const recipe &how)
{
    partial<Format> total;
    if (how.fold == FOLD_SUM)
        total = fold_group<Format, FOLD_SUM>(g, 0);
    else if (how.fold == FOLD_MIN)
        total = fold_group<Format, FOLD_MIN>(g, how.flip);
    else if (how.fold == FOLD_PRODUCT)
        total = fold_group<Format, FOLD_PRODUCT>(g, 0);
    else
        total = fold_group<Format, FOLD_SCALED_SUM>(g, 0);
    return g.last ? finish<Format>(total, how) : packet{};
}

/* The result, still flipped. It means something only for the last group. */
template <class Group> GPU_INLINE packet reduce_group(const Group &g, const recipe &how)
{
    using word_format = integer_format<32, uint32_t>;
    switch (how.type) {
    case RDL_FLOAT32:
        return reduce_as<float32_format>(g, how);
    case RDL_BFLOAT16:
        return reduce_as<bfloat16_format>(g, how);
    case RDL_FLOAT16:
        return reduce_as<float16_format>(g, how);
    case RDL_FLOAT64:
        return reduce_as<float64_format>(g, how);
    case RDL_FLOAT8_E4M3:
        return reduce_as<e4m3_format>(g, how);
    case RDL_FLOAT8_E5M2:
        return reduce_as<e5m2_format>(g, how);
    case RDL_INT8:
    case RDL_UINT8:
        return reduce_as<integer_format<8, uint32_t>>(g, how);
    case RDL_INT16:
    case RDL_UINT16:
        return reduce_as<integer_format<16, uint32_t>>(g, how);
    case RDL_INT64:
    case RDL_UINT64:
        return reduce_as<integer_format<64, uint64_t>>(g, how);
    default:
        if (how.fold == FOLD_AND)
            return finish<word_format>(fold_group<word_format, FOLD_AND>(g, how.flip), {});
        if (how.fold == FOLD_XOR)
            return finish<word_format>(fold_group<word_format, FOLD_XOR>(g, 0), {});
        return reduce_as<word_format>(g, how);
    }
}

/* `bytes` bytes from byte `at` of the whole vector, over at most `Capacity` ranks. */
template <int Capacity>
GPU_INLINE packet reduce_packet(const team_view *views, const recipe &how, uint64_t at,
                                uint32_t bytes)
{
    constexpr bool ALONE = Capacity <= 8;
    constexpr int WIDTH = ALONE ? Capacity : 4;
    backlog earlier;
    group<WIDTH, ALONE> g;
    g.earlier = &earlier;
    for (g.index = 0;; g.index++) {
        g.views = views + g.index * WIDTH;
        g.count = how.ranks - g.index * WIDTH;
        g.last = ALONE || g.count <= WIDTH;
        uint64_t addresses[WIDTH];
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            addresses[i] = g.views[i].input + at;
        load_packets(g.inputs, addresses, g.count, bytes);
        packet result = reduce_group(g, how);
        if (g.last)
            return flipped(result, how.flip);
    }
}

#endif
