/* One launch of the team kernel, with every rank in this process, and a model of what it does.
 * The model follows the text of abi.h, and shares no code with the kernels. */
#ifndef ROUNDEL_TESTS_DEVICE_ROUND_H
#define ROUNDEL_TESTS_DEVICE_ROUND_H

#include "rig.h"

/* Offsets in the field of the round's first byte (in a transpose, that of block 0). */
typedef struct round_rank {
    size_t input;
    size_t output;
    size_t stride;
    uint64_t scalar;
    bool staged;
} round_rank;

typedef struct team_round {
    field memory;
    pinned table_memory;
    team_table *table;
    void *counter; /* never cleared, since each launch must leave it zero */

    team_args args;
    round_rank ranks[KERNEL_MAX_RANKS];
} team_round;

/* cmocka fixtures, whose state is a team_round. */
int round_create(void **state);
int round_destroy(void **state);

/* `shape` gives work, from, to, type, op, ranks, length, seated and max_blocks. The rest is
 * random: buffers and their alignment, staging, the root, the owners, and the round's place. */
void round_arrange(team_round *r, const team_args *shape);

/* Uploads the field, and has the stream fill the seats. */
void round_arrive(team_round *r);

/* Launches the kernel, and checks the field and the table against the model. */
void round_expect_work(team_round *r);

/* Launches the kernel, and checks that only the table's `stray` changes, to this value. */
void round_expect_no_work(team_round *r, uint32_t stray);

#endif
