/* What every failure of a communicator must look like, whatever its cause. */
#ifndef ROUNDEL_TESTS_FAILURE_H
#define ROUNDEL_TESTS_FAILURE_H

#include "memory.h"

/* Asks until the communicator holds an error, and returns it. */
rdl_status await_error(rdl_comm *comm);

/* The fault of note_fault() was noticed, and not waited out for a heartbeat or a timeout. The
 * promised second is checked by the simulation, whose clock does not depend on the machine. */
#define CHECK_PROMPT() CHECK_AT_MOST(seconds_since_fault() * 1000, 10000)

/* The communicator holds `status` with `text`, each kind of call returns both without waiting for
 * a peer, and the rank's stream drains. */
void check_stays_failed(const rank *me, rdl_status status, const char *text);

/* A failed call from own_floats() into floats of -1 has brought nothing from another rank. Staging
 * may have passed the rank's own input through. */
void check_nothing_received(const rank *me, const float *recv, size_t count);

/* `me->comm` becomes `next`, and the old one is destroyed. `index` and `size` stay the test's. */
void move_to(rank *me, rdl_comm *next);

/* Like reconfigure(), for a timeout so short that a start-up might not fit into it. */
void use_timeout(rank *me, double seconds);

/* Shrinks, and goes on shrinking until a call works. */
void recover(rank *me);

/* `me->comm` holds the test's ranks whose digits are in `members`, in that order, and works. */
void check_members(rank *me, const char *members);

/* Such as "rank 2". The text lasts until this thread's next call. */
const char *rank_name(int index);

#endif
