/* What the host and the kernels agree on. Plain C, shared by every back end.
 *
 * Addresses are uint64_t, as the launching device sees them. */
#ifndef ROUNDEL_DEVICE_KERNELS_ABI_H
#define ROUNDEL_DEVICE_KERNELS_ABI_H

#include <stdint.h>

enum {
    KERNEL_MAX_RANKS = 64
};

/* ---- Flags ---------------------------------------------------------------------------------- */

/* A word in shared host memory that streams wait on. Streams and kernels write `value`. Only a
 * host writes `aborted`, and never clears it. A wait looks at both halves at once, so an abort
 * frees every wait, later ones included. */
typedef struct kernel_flag {
    uint32_t value;
    uint32_t aborted;
} kernel_flag;

#define KERNEL_FLAG_ABORTED (UINT64_C(1) << 32)

/* ---- The team kernel: one launch does a collective for every rank --------------------------- */

enum {
    SEAT_ARRIVED = 1,  /* written by the rank's stream: its operands are ready */
    SEAT_RELEASED = 2, /* written by the kernel: the rank may go on */
    SEAT_STAGED = 4,   /* with SEAT_ARRIVED: the rank's data is in its staging slot */
    SEAT_OFFERING = 8, /* before or with SEAT_ARRIVED: the buffers of its routes are ready */
    SEAT_TAG_SHIFT = 4 /* the bits from here up hold a hash of the call */
};

/* A rank's buffers, biased so that byte b of the whole vector is at input + b and output + b. (A
 * rank that holds just its own block gives its address less that block's offset.) For a staged
 * rank both are the slot, which holds the round alone: byte b is at
 * input + staged_shift + b - first. */
typedef struct team_operands {
    uint64_t input;
    uint64_t output;
    uint64_t scalar; /* pre-multiplied sums: an element of the call's type, in the low bytes */
} team_operands;

/* Where the stream of a rank in another process tells the kernel about its call. */
typedef struct team_seat {
    kernel_flag flag;
    team_operands operands;
} team_seat;

/* How a launch stands. The cpu kernel says so, as its thread can be kept from its core for long,
 * and so do launches between GPUs. */
typedef enum team_conduct {
    TEAM_UNTOLD,
    TEAM_WORKING,
    TEAM_HALTED /* it has seen `failed`, so it is done with every buffer for good */
} team_conduct;

/* In shared host memory, one for each leader. */
typedef struct team_table {
    uint64_t completed; /* the `call` of the latest launch that had `last_round` */
    uint32_t stray;     /* 1 + a rank that arrived with another tag, or 0 */
    uint32_t failed;    /* set by a host before it aborts any flag */
    uint64_t rounds;    /* counts launches that worked on seats, as a sign of life */
    uint64_t conduct;   /* team_conduct */
    team_seat seats[KERNEL_MAX_RANKS];
} team_table;

/* Who gives, and who gets, each byte of the whole vector. The owner of byte b is the rank r with
 * members[r - 1].end <= b < members[r].end. */
typedef enum team_party {
    TEAM_ALL,
    TEAM_ROOT,
    TEAM_OWNER
} team_party;

typedef enum team_work {
    TEAM_REDUCE, /* from every rank, to `to` */
    TEAM_COPY,   /* from `from` (root or owner) to `to`, skipping a target that is the source */
    /* All-to-all. `first` and `length` select a range of each block. Block j of a rank starts at
     * j * block_bytes, or in a staged slot at j * staged_stride. In-place ranks are allowed. */
    TEAM_TRANSPOSE,
    /* One rank, without a seat: `length` bytes of a narrow float type at its input become float32
     * at its output. Both are aligned to their elements, and do not overlap. */
    TEAM_WIDEN,
    /* All-to-all-v. The team_routes say what is copied, and `length` is 0. Every rank's flag is
     * cleared before any is released, so that none finds SEAT_OFFERING left from this call. */
    TEAM_ROUTE
} team_work;

typedef struct route_end {
    uint64_t address;
    uint64_t bytes;
} route_end;

/* In the leader's device memory, at sender * ranks + receiver. Each rank's stream writes its own
 * ends before it arrives. The lesser count of bytes is copied, so either end can opt out.
 *
 * A stream that an abort has freed may write its next call's ends under a late kernel. So an end is
 * aligned to 16 bytes and read in one piece, and after each write it lies within some buffer. */
typedef struct team_route {
    route_end from;
    route_end to;
} team_route;

/* What a launch is for. All but the first are between GPUs, and peers.h describes them. */
typedef enum team_role {
    TEAM_ALONE,
    TEAM_SHARE,
    TEAM_OPEN,
    TEAM_CLOSE,
    TEAM_ONE_SHOT
} team_role;

typedef struct team_member {
    team_operands operands; /* unused for a seated rank */
    uint64_t end;
} team_member;

/* One round: bytes first to first + length of the whole vector. A barrier has length 0.
 *
 * If `seated` is not 0, the kernel first reads the table. Should it say `failed`, the kernel
 * touches nothing. Should a seat's tag differ from `tag`, it sets `stray` and nothing else.
 * Otherwise it does the work, and once all of that is visible to the whole system it writes
 * `rounds`, `completed`, and last SEAT_RELEASED to each seat that is staged, or in the last round
 * to all seated ranks. With `seated` 0 it never touches the table, and a share only reads it. */
typedef struct team_args {
    uint64_t table;
    uint64_t counter; /* a uint32_t of device memory, zero between launches */
    uint64_t seated;  /* bit r: rank r's operands are in its seat */
    uint64_t staged;  /* bit r: rank r is not seated, and is staged */
    uint64_t
        scalar_indirect; /* bit r: rank r is not seated, and `scalar` is the scalar's address */
    uint64_t call;       /* 0 leaves `completed` alone, as a replayed graph must */
    uint64_t first;
    uint64_t length;
    uint64_t block_bytes;
    uint64_t staged_stride;
    uint64_t staged_shift;
    uint64_t hub;    /* this GPU's peer_hub */
    uint64_t own;    /* bit r: rank r is on this GPU */
    uint64_t routes; /* team_route[ranks * ranks] */
    uint32_t tag;    /* compared with flag.value >> SEAT_TAG_SHIFT */
    uint8_t work;    /* team_work */
    uint8_t from;    /* team_party */
    uint8_t to;      /* team_party */
    uint8_t type;    /* rdl_type */
    uint8_t op;      /* rdl_op, or REDUCE_PREMUL_SUM */
    uint8_t ranks;
    uint8_t root;
    uint8_t last_round;
    uint16_t max_blocks; /* 0 leaves the grid to the back end */
    uint8_t role;        /* team_role */
    team_member members[KERNEL_MAX_RANKS];
} team_args;

#endif
