/* Large all-reduces, reduce-scatters and all-gathers go in two tiers, so that a rank moves only its
 * share of the data through host memory. A rail is the ranks with one seat, one on each host.
 *
 *   stream   pack, widen, reduce-scatter in the host                all-gather in the host, unpack
 *   worker                       reduce-scatter on the rail, finish, all-gather on the rail
 *
 * A reduce-scatter is the left half of that, and an all-gather the right. A round has a piece for
 * each rank: by seat and then by host in the scratch on the device, and the rail's in the slot.
 *
 * Every host holds the same power of two of consecutive ranks. Each is thus a subtree of the one
 * reduction order, and the order among the hosts is the rest of that tree.
 *
 * These are pure functions, on which all streams and workers agree. */
#ifndef ROUNDEL_EXEC_BRIDGE_TIERS_H
#define ROUNDEL_EXEC_BRIDGE_TIERS_H

#include "algo/call.h"
#include "base/settings.h"
#include "join/roster.h"

typedef struct tiers {
    int hosts; /* 0 if the job has no tiers */
    int seats;
    size_t slot_bytes;
    size_t scratch_bytes;
    size_t least_bytes; /* of a call's whole vector */
} tiers;

tiers tiers_of(const settings *resolved, const placement *where, size_t slot_bytes);

/* How many rounds the call takes in tiers, or 0 if it does not go that way. */
uint64_t tiers_rounds(const tiers *t, const call *c);

typedef struct tier_round {
    size_t first;  /* in each rank's block, or in an all-reduce's vector */
    size_t length; /* of a piece; an all-reduce's last pieces may reach past its end */
    bool reduces;
    bool gathers;
    /* Partial results lie at the start of the scratch and of the slot. Elements of the call's own
     * type lie there too, unless they are narrower: then they follow. */
    rdl_type partial_type;
    rdl_op partial_op;
    size_t partial_piece_bytes;
    size_t piece_bytes;
    size_t elements_in_scratch;
    size_t elements_in_slot;
} tier_round;

tier_round tiers_round(const tiers *t, const call *c, uint64_t round);

#endif
