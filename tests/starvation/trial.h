/* One job in processes of its own: it starts, makes a first call, and ends. */
#ifndef ROUNDEL_TESTS_TRIAL_H
#define ROUNDEL_TESTS_TRIAL_H

#include <roundel/roundel.h>

#include "faults.h"

typedef enum layout {
    PROCESSES,
    THREADS,
    ALL_AT_ONCE /* rdl_comm_create_all(), whose caller is the victim */
} layout;

typedef struct setup {
    const char *transport;
    layout layout;
    int victim;
    bool on_device;
    bool tls;
    bool splits; /* then the victim's calls fail in the split, and not before */
} setup;

enum {
    MOST_KEPT = 16
};

/* In shared memory. */
typedef struct trial {
    setup setup;
    fault_plan plan;
    /* Places whose memory the library keeps for good. A trial without a fault finds them. */
    _Atomic uintptr_t kept[MOST_KEPT];
    _Atomic bool ended_in_error;
} trial;

/* Returns whether all went as it should. If not, it has said why. */
bool trial_run(trial *t);

#endif
