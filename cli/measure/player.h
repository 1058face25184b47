/* One rank as a benchmark sees it: its communicator, and the device and stream that it uses. */
#ifndef ROUNDEL_CLI_PLAYER_H
#define ROUNDEL_CLI_PLAYER_H

#include "measure/cuda_driver.h"
#include "measure/plan.h"
#include "measure/team.h"

typedef struct player {
    int rank;
    rdl_comm *comm;
    rdl_device *device; /* NULL on the host */
    rdl_stream stream;
    bool borrows_stream;
    cuda_gpu gpu; /* on CUDA only */
} player;

/* One thread's part in a benchmark. It has one player, unless it drives all ranks as a group. */
typedef struct bench {
    const plan *wanted;
    team members;
    player *players;
    int player_count;
} bench;

/* Fails, with one message for the whole team, unless the devices that the plan needs are there. */
void player_require_devices(const plan *wanted, team *members);

int player_ordinal(const plan *wanted, int rank);

/* NULL on the host. */
rdl_device *player_device(const plan *wanted, int rank);

/* Gives a player that has its rank and device the rest: it shares `lender`'s stream, if any. */
void player_equip(player *self, const plan *wanted, const player *lender);

/* Makes the communicator of a team of processes. Returns the nanoseconds that this rank took. */
int64_t player_connect(player *self, team *members);

/* Waits for the stream, and fails if the communicator has. */
void player_synchronize(const player *self);

void player_retire(player *self);

#endif
