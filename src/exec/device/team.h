/* Collectives. The ranks of a site meet on the host, and the last to come enqueues for them all.
 * A leader's site launches the kernels, and every other site only raises flags and waits. */
#ifndef ROUNDEL_EXEC_DEVICE_TEAM_H
#define ROUNDEL_EXEC_DEVICE_TEAM_H

#include "exec/device/geometry.h"
#include "exec/device/order.h"

struct device_executor;
struct signal_list;

typedef struct site {
    /* The number of meetings so far, above the count of ranks that have come to the next. */
    alignas(CACHE_LINE) _Atomic uint64_t meeting;
    bool failed; /* the latest one did */
    _Atomic int users;
    _Atomic(device_event *) done;
} site;

/* A rank's side of the running collective. */
typedef struct part {
    const task *task;
    team_operands operands; /* as the leader's kernel sees them, or as places for TEAM_OPEN */
    uint64_t staging;       /* the rank's own address of its slot, or 0 if it is not staged */
    bool placed;            /* every GPU works on the buffers */
    bool pageable;
    bool scalar_indirect; /* `operands.scalar` is the scalar's address */
} part;

typedef enum team_phase {
    TEAM_PREPARE,
    TEAM_WAIT, /* for the site's other ranks, and for whichever of them enqueues */
    TEAM_BEGIN,
    TEAM_STAGE_IN,
    TEAM_LAUNCH, /* only among peers */
    TEAM_STAGE_OUT,
    TEAM_END
} team_phase;

typedef struct team_state {
    team_phase phase;
    part part;
    uint64_t meeting;
    team_operands in_seat; /* what the rank's stream last wrote there */
    /* While this rank enqueues for its site. */
    geometry geometry;
    rdl_stream stream;
    uint64_t staged;
    bool pageable;
    bool by_block; /* see geometry_stretch() */
    uint64_t span; /* the bytes that the rounds divide */
    uint64_t round_bytes;
    team_args args;
} team_state;

/* Fills in the rank's part. It may wait a moment for the leader to map a new buffer. */
rdl_status part_prepare(struct device_executor *x, const task *t, part *p);

/* The copies of a staged rank before and after the round that `driver` is enqueueing. */
rdl_status part_stage(struct device_executor *x, const team_state *driver, bool inward);

/* Tells the watch that the rank's stream is about to wait for this call's last round. */
void round_expect(struct device_executor *x, const task *t);

/* Fills in what every kind of work has in its first round's `args`, once `staged` is known. */
void round_describe(struct device_executor *x, const task *t);

/* Enqueues `list`, and then the site's side of a round: the leader's launch, or the others' flags.
 * Among peers, it leaves the launches to peers_launch(). */
rdl_status round_enqueue(struct device_executor *x, struct signal_list *list);

rdl_status team_advance(struct device_executor *x, const task *t, advance *result);

#endif
