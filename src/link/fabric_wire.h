/* A byte stream as tagged messages. Each direction is a ring of segments:
 *
 *   sender     filled >= posted >= sent         segment n travels with the tag of n % SEGMENTS,
 *   receiver   offered >= consumed              into the buffer of that number
 *
 * The receiver tells how many receives it has offered, and the sender posts no further. Only the
 * first round needs no such credit, so at most one ring's worth ever arrives unexpected. */
#ifndef ROUNDEL_LINK_FABRIC_WIRE_H
#define ROUNDEL_LINK_FABRIC_WIRE_H

#include "link/fabric_state.h"

enum {
    SEGMENTS = 8,
    SEGMENT_BYTES = 32 << 10
};

typedef struct transfer {
    struct fi_context2
        context; /* the provider's while it is posted; first, as completions name it */
    fabric_wire *owner;
    bool posted;
    int error; /* positive */
    size_t bytes;
    fabric_pin *pin; /* with the next two, for a send from the caller's memory */
    const char *source;
    uint64_t position; /* in the stream */
} transfer;

/* Registered as one region. */
typedef struct wire_buffers {
    char out[SEGMENTS][SEGMENT_BYTES];
    char in[SEGMENTS][SEGMENT_BYTES];
    uint64_t credit_out, credit_in;
} wire_buffers;

struct fabric_wire {
    wire base;
    wire *socket; /* NULL once closed */
    fabric *fabric;
    fabric_wire *next;
    int peer, lane;
    fabric_name name;
    fi_addr_t destination;
    wire_buffers *buffers; /* NULL until first use */
    struct fid_mr *region;
    transfer out[SEGMENTS], in[SEGMENTS], credit_out, credit_in;

    uint64_t filled, posted, sent, allowed; /* segments */
    uint64_t taken, reported;               /* bytes put into segments; told to the caller */
    uint64_t offered, consumed, announced;  /* segments */
    size_t read_bytes;                      /* of the segment being consumed */

    int error; /* positive; nothing more is posted, but what has arrived can be read */
    int64_t next_look;
    int64_t ended_at; /* when the socket's end or the error was first seen */
};

/* Takes buffers and offers them. False, with the error text, if that fails. */
bool traffic_start(fabric_wire *w);

/* Posts what the wire has ready and the peer has room for. */
void traffic_post(fabric_wire *w);

/* Runs the provider, for all wires. Returns whether anything completed. */
bool traffic_poll(fabric *f);

#endif
