/* One random call, as all ranks agree on it, and what it means for each of them. */
#ifndef ROUNDEL_TESTS_TRIAL_H
#define ROUNDEL_TESTS_TRIAL_H

#include "../harness/calls.h"
#include "oracle.h"

/* Operations are the values of rdl_collective, two of which stand for several calls. */
#define ONE_MESSAGE RDL_SEND /* from the root to the next rank */
#define SHIFT RDL_RECV       /* a group in which every rank sends `root` places on */

enum {
    OPERATION_COUNT = RDL_RECV + 1,
    TYPE_COUNT = RDL_FLOAT8_E5M2 + 1,
    PREMUL_HOST = RDL_XOR + 1, /* operators are the values of rdl_op, and these two */
    PREMUL_DEVICE,
    OPERATOR_COUNT,
    COMBINATION_LIMIT = OPERATION_COUNT * TYPE_COUNT * OPERATOR_COUNT,
    FROM_ALL_RANKS = -1
};

#define SMALL_TRIAL_BYTES (320 * KIB)
#define LARGE_TRIAL_BYTES (3 * MIB)

typedef struct trial {
    uint64_t seed;
    rdl_collective operation;
    rdl_type type;
    int op;
    int size;
    int root;
    size_t count;   /* in the v forms, the most that a rank gives another */
    bool symmetric; /* all-to-all-v counts that allow a call in place */
    oracle_order order;
} trial;

/* Elements `at` to `at + count` of a receive buffer come from a send buffer, at `from`. */
typedef struct piece {
    size_t at;
    size_t count;
    int source; /* a rank, or FROM_ALL_RANKS for a reduction */
    size_t from;
} piece;

/* One rank's side of a trial, in elements. */
typedef struct role {
    size_t send_count; /* the length of each buffer: 0 if it is not used */
    size_t recv_count;
    bool may_be_in_place;
    size_t send_within; /* in place, where each buffer starts within the longer one */
    size_t recv_within;
    piece pieces[MOST_RANKS];
    int piece_count;
    call_blocks blocks;
} role;

/* Sets the operation, type and operator from a number below COMBINATION_LIMIT. Returns false if
 * they make no call, or the same call as a lower number does. */
bool trial_set_combination(trial *t, int combination);

/* Draws the rest from the seed. No buffer is longer than about `most_bytes`. */
void trial_draw_shape(trial *t, size_t most_bytes);

bool trial_reduces(const trial *t);
uint64_t trial_scalar(const trial *t, int index);
role trial_role(const trial *t, int index);
const char *trial_operator_name(const trial *t);

/* Writes what a piece holds. With a rank as its source, that is the rank's input. */
void trial_write_piece(const trial *t, const piece *p, unsigned char *buffer);

#endif
