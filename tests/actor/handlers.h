/* What the tests and their handlers agree on. */
#ifndef ROUNDEL_TESTS_ACTOR_HANDLERS_H
#define ROUNDEL_TESTS_ACTOR_HANDLERS_H

#include <stdint.h>

/* The tags that `probe` obeys. */
enum {
    ECHO,
    COUNT,       /* adds the message's word to the state's first, and replies with the sum */
    FORWARD,     /* on port 0, as ECHO */
    SHAPE,       /* replies with a struct shape */
    DOUBLE,      /* each word of a reference, and replies with it */
    RETURN_CODE, /* in the last thread */
    REPLY_TWICE,
    REPLY_TOO_MUCH,
    REFER_TO_STATE,
    WAIT_FOR_WORD, /* of a reference, to be set */
    FAULT
};

typedef struct shape {
    uint32_t blocks, threads, queue_capacity, shared_bytes, message_bytes;
    uint32_t witnesses; /* threads that saw what a neighbour wrote all over the shared memory */
} shape;

enum {
    ALL_REDUCE,
    BROADCAST,
    NO_CALL
};

/* The head of a reference to `member`; the elements follow. */
typedef struct team_call {
    uint32_t kind, count, type, op_or_root;
} team_call;

enum {
    SENDERS = 4
};

/* For `stage`, which passes a parcel on, or replies at the end of the chain. */
typedef struct parcel {
    uint32_t sender, number, hops;
} parcel;

typedef struct stage_state {
    uint32_t expected[SENDERS];
    uint32_t is_last;
} stage_state;

#endif
