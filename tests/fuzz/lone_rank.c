#include "lone_rank.h"

#include "fuzz.h"

static rdl_status do_nothing(void *context)
{
    (void)context;
    return RDL_OK;
}

void lone_rank_open(const settings *resolved, roster *r)
{
    static const int host_of[LONE_RANK_SIZE] = {0, 1, 2, 3};
    const placement where = {
        .ranks = LONE_RANK_SIZE, .hosts = LONE_RANK_SIZE, .host_of = host_of, .most_on_a_host = 1};
    executor_space space = host_executor_space(resolved, &where, 1);
    rendezvous_request alone = {.size = 1,
                                .settings = resolved,
                                .payload_bytes = space.shared_bytes,
                                .local_bytes = space.local_bytes,
                                .take_place = do_nothing};
    CHECK(rendezvous_join(&alone, r) == RDL_OK);
    CHECK(roster_widen(r, LONE_RANK, LONE_RANK_SIZE, &where) == RDL_OK);
    r->crowded = true;
}
