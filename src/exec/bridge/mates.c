/* Mates are the other ranks of the communicator in this process. Their streams may share a hardware
 * queue with this rank's, or be the same stream. So a wait for a round is enqueued only once every
 * mate has raised that round: nothing that it needs can then be behind it.
 *
 * They are found among the gate's members, as they need not be on one host for the network. */
#include "exec/bridge/state.h"

typedef struct question {
    const bridge *asker;
    uint64_t number;
    uint64_t raised;
} question;

static bool is_no_laggard(const gate_member *m, const void *context)
{
    const question *q = context;
    const bridge *other = m->owner;
    if (m->is_quiet != bridge_is_quiet || other == q->asker || other->key != q->asker->key)
        return true;
    /* If the rounds are a later call's, the mate has raised all of this one's. */
    uint64_t latest = atomic_load(&other->raised_call);
    return latest > q->number ||
           (latest == q->number && atomic_load(&other->raised_rounds) >= q->raised);
}

bool mates_have_raised(const bridge *b, uint64_t number, uint64_t raised)
{
    return gate_all(is_no_laggard, &(question){b, number, raised});
}

/* Every rank has made its executor before any can make a call. */
bool mates_exist(bridge *b)
{
    if (!b->knows_mates)
        b->has_mates = !mates_have_raised(b, UINT64_MAX, 0);
    b->knows_mates = true;
    return b->has_mates;
}

/* In this order, the rounds of the call before are never taken for this one's. */
void mates_tell(bridge *b, uint64_t number, uint64_t raised)
{
    atomic_store(&b->raised_rounds, raised);
    atomic_store(&b->raised_call, number);
}
