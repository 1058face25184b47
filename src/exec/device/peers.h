/* Collectives between the GPUs of a host: the host's side of device/kernels/peers.h.
 *
 * The first rank on each GPU leads the others there. Every leader maps every rank's workspace at
 * start-up, and its buffers as calls use them (exports.h). If a leader cannot, or if a trial of the
 * kernels fails, rank 0 leads everybody, and ranks on other GPUs go through host memory. */
#ifndef ROUNDEL_EXEC_DEVICE_PEERS_H
#define ROUNDEL_EXEC_DEVICE_PEERS_H

#include "algo/call.h"
#include "base/settings.h"
#include "device/device.h"
#include "device/kernels/peers.h"

struct device_executor;

/* The same on every rank. GPUs are numbered by their first ranks. */
typedef struct gpu_map {
    int count;
    uint8_t gpu_of[KERNEL_MAX_RANKS];
    uint64_t ranks_on[KERNEL_MAX_RANKS];
    uint64_t leaders;
    uint64_t leader_sites; /* the ranks that share a process with their GPU's first */
} gpu_map;

typedef struct peer_state {
    bool wanted; /* there are several GPUs, and the settings allow this */
    bool possible;
    bool active; /* settled by peers_connect() */
    bool always_two_shot;
    uint64_t views_address; /* 0 unless this rank has pinned its GPU's views */
} peer_state;

/* peer_start.c */
void peers_survey(struct device_executor *x, const settings *resolved);
rdl_status peers_connect(struct device_executor *x);

/* For a leader with a call in hand: fails if a peer has left without making it. */
rdl_status peers_check_presence(struct device_executor *x, uint64_t number);

/* Once this rank's own kernels are done for good: whether no peer's can touch its workspace. */
bool peers_let_go(struct device_executor *x);

/* peer_trial.c: runs the kernels on every rank's staging slot. An error need not be the
 * communicator's, and then the kernels have ended. */
rdl_status peers_try(struct device_executor *x);

/* peer_round.c */
bool peers_use_one_shot(const struct device_executor *x, const call *c);

/* Once the process's ranks have all come to the call: fails if its kernels, on `stream`, would be
 * in the way of a peer's. */
rdl_status peers_check_stream(const struct device_executor *x, rdl_stream stream);

/* A kernel that spins for a peer can hold up the driver calls of its whole process: a copy of
 * pageable memory, whatever shares its hardware queue or finds that full. So the leaders of a
 * process go stride by stride, and a launch that waits is a stride of its own. No other call then
 * comes between such a launch and those that it waits for. */
bool peers_are_abreast(const struct device_executor *x);
void peers_count_stride(struct device_executor *x);

void peers_begin_round(const struct device_executor *x, team_args *round, bool one_shot);

/* Launches the round's `role`, and moves that on to the next, which is TEAM_ALONE after the last.
 * With `by_block`, the round is a stretch of each rank's block. */
rdl_status peers_launch(struct device_executor *x, team_args *round, bool by_block,
                        rdl_stream stream);

#endif
