/* What a seed stands for: who runs where, what they call, and what goes wrong. A rank is a
 * `player`, whose number stays the same in all of its communicators. */
#ifndef ROUNDEL_SIMULATION_PLAN_H
#define ROUNDEL_SIMULATION_PLAN_H

#include "../kernel/kernel.h"

#define HEARTBEAT (5 * SECOND)
#define LONGEST_STOP (6 * SECOND)
/* A newcomer may have to sit out a stop, and then a growth that gives up after the heartbeat. */
#define TIMEOUT (LONGEST_STOP + HEARTBEAT + SECOND)
#define SHRINK_TIMEOUT (4 * SECOND)
#define LONGEST_WORK (200 * MILLISECOND) /* between two calls */

#define BIT(n) (1U << (n))

enum {
    MOST_PLAYERS = MOST_PROCESSES,
    MOST_STAGES = 11,
    MOST_FAULTS = 4
};

typedef enum stage_kind {
    STAGE_JOIN,
    STAGE_CALL,
    STAGE_GROUP,
    STAGE_REQUEST,
    STAGE_SPLIT,
    STAGE_MISMATCH, /* the deviant makes another call than the rest */
    STAGE_BARRIER,
    STAGE_LEAVE,
    STAGE_GROW,
    STAGE_SHRINK /* comes after the others in a plan, but is entered on an error */
} stage_kind;

typedef enum fault_kind {
    FAULT_KILL,
    FAULT_ABORT,
    FAULT_CUT,   /* the network splits in two, for good or for `duration` */
    FAULT_CRASH, /* a host loses power */
    FAULT_RESET,
    FAULT_MISMATCH, /* not a fault of the plan, but what STAGE_MISMATCH amounts to */
    FAULT_STOP,     /* this one and the next must do no harm */
    FAULT_HICCUP,   /* a short cut */
    FAULT_KINDS
} fault_kind;

/* It strikes once the player has first begun the stage, its process has taken so many more steps,
 * and the delay has passed. That may be never. */
typedef struct fault {
    fault_kind kind;
    int player;
    int stage;
    uint64_t steps;
    bool new_sites; /* see kernel_after_steps() */
    int64_t delay;
    int64_t duration;
    unsigned hosts; /* on one side of a cut */
} fault;

typedef struct plan {
    uint64_t seed;
    weather weather;
    int players;
    int founders;        /* all, or all but one newcomer */
    int least_newcomers; /* that the first growth waits for */
    bool recovers;       /* after an error, players shrink and go through the stages again */
    int hosts;
    int process_of[MOST_PLAYERS]; /* the first player of that process */
    int host_of[MOST_PLAYERS];
    const char *transport;
    const char *algorithm;
    const char *slot;
    const char *sockets;
    size_t most_bytes;
    stage_kind stages[MOST_STAGES];
    int leave_stage; /* the shrink is the next */
    int deviant;
    fault faults[MOST_FAULTS];
    int fault_count;
} plan;

extern const char *const stage_names[];
extern const char *const fault_names[];

plan plan_draw(uint64_t seed);
void plan_print(const plan *p);

#endif
