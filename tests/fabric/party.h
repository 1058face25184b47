/* Processes that are joined by fabric wires on loopback, and streams of known bytes among them. */
#ifndef ROUNDEL_TESTS_FABRIC_PARTY_H
#define ROUNDEL_TESTS_FABRIC_PARTY_H

#include <stdint.h>

#include "link/fabric.h"

enum {
    MOST_RANKS = 3,
    LANES = 2
};

/* Ends the rank's process, which fails the test. */
#define EXPECT(condition) ((condition) ? (void)0 : party_fail(#condition, __FILE__, __LINE__))
_Noreturn void party_fail(const char *condition, const char *file, int line);

typedef struct member {
    int rank, size;
    fabric *fabric;
    fabric_address address;
    wire *wires[MOST_RANKS][LANES]; /* whoever closes one sets it to NULL */
} member;

/* Runs `play` in a process for each rank. Returns how many did not end well. */
int party_run(int size, void (*play)(member *));

/* A wire that can only read, and owns `fd`. */
wire *party_socket(int fd);

/* Steps are counted for the whole party, outside the wires. */
void party_step(void);
bool party_reached(int steps);

/* One direction of a wire. Its bytes depend on the two ranks, the lane and the position. */
typedef struct flow {
    wire *wire;
    uint64_t seed, dice;
    size_t done, total;
    size_t most;           /* bytes in one call */
    unsigned char *buffer; /* rdl_alloc() memory, of `most` bytes */
    size_t at, end;        /* what is left over in it */
    bool stable;
} flow;

flow flow_open(const member *m, int from, int to, int lane, size_t total, size_t most);
void flow_close(flow *f);

/* One call of a random size. They return what the wire does. */
ssize_t flow_write(flow *f);
ssize_t flow_read(flow *f);

/* Until the flow is complete, and flushed. */
void flow_write_all(flow *f);
void flow_read_all(flow *f);

#endif
