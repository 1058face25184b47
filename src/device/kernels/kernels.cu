/* Every GPU kernel of the collectives: the one file that nvcc or clang compiles. */
#include "device/kernels/lane.cuh"
#include "device/kernels/peers.cuh"

#ifdef __HIP__
#include "device/kernels/signal.cuh"
#endif

/* The start of a team_args or an exchange_args. Nothing reads past the members in use. */
template <size_t Bytes> struct leading_bytes {
    uint64_t words[Bytes / sizeof(uint64_t)];
};

template <int Capacity>
using team_parameter = leading_bytes<offsetof(team_args, members) + Capacity * sizeof(team_member)>;

template <int Capacity>
using exchange_parameter =
    leading_bytes<offsetof(exchange_args, messages) + Capacity * sizeof(exchange_message)>;

#define DEFINE_TEAM_ENTRY(name, work, capacity, blocks)                                            \
    GPU_KERNEL(TEAM_THREADS, blocks) name(GPU_PARAMETER team_parameter<capacity> args)             \
    {                                                                                              \
        run_team<work, capacity>(*(const team_args *)&args);                                       \
    }

#define DEFINE_PEER_ENTRY(name, run, capacity, one_shot)                                           \
    GPU_KERNEL(TEAM_THREADS, 1) name(GPU_PARAMETER team_parameter<capacity> args)                  \
    {                                                                                              \
        run(*(const team_args *)&args);                                                            \
    }

#define DEFINE_EXCHANGE_ENTRY(name, capacity)                                                      \
    GPU_KERNEL(EXCHANGE_THREADS, 1) name(GPU_PARAMETER exchange_parameter<capacity> args)          \
    {                                                                                              \
        run_lane<capacity>(*(const exchange_args *)&args);                                         \
    }

EACH_TEAM_ENTRY(DEFINE_TEAM_ENTRY)
EACH_PEER_ENTRY(DEFINE_PEER_ENTRY)
EACH_EXCHANGE_ENTRY(DEFINE_EXCHANGE_ENTRY)
