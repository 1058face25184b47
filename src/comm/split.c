/* The collective calls that trade a few words on the host, whatever the communicator's kind. */
#include <stdlib.h>

#include "comm/backend.h"
#include "comm/group.h"
#include "comm/handle.h"
#include "join/net/network.h"

static rdl_status discover_offsets(communicator *comm, size_t count, size_t *offsets)
{
    REQUIRE(offsets, "rdl_all_gather_offsets: `offsets` is NULL");
    TRY(communicator_gather(comm, CALL_FOR_OFFSETS, &count, offsets + 1, sizeof count));
    offsets[0] = 0;
    for (int r = 0; r < comm->roster.size; r++)
        REQUIRE(!__builtin_add_overflow(offsets[r], offsets[r + 1], &offsets[r + 1]),
                "the counts of ranks 0 to %d overflow a size_t", r);
    return RDL_OK;
}

rdl_status rdl_all_gather_offsets(rdl_comm *comm, size_t count, size_t *offsets)
{
    communicator *self = NULL;
    TRY(group_forbid(__func__));
    TRY(handle_enter(comm, &self));
    return handle_exit(comm, discover_offsets(self, count, offsets));
}

/* Every rank proposes an id, and each part takes that of its first rank. */
typedef struct wish {
    int color;
    int key;
    rdl_unique_id id;
} wish;

static rdl_status place_in_part(const wish *wishes, const roster *r, communicator_request *request)
{
    const wish *own = &wishes[r->rank];
    const wish *first = NULL;
    bool one_host = true;
    for (const wish *other = wishes; other < wishes + r->size; other++) {
        if (other->color != own->color)
            continue;
        request->size++;
        one_host &= roster_is_near(r, (int)(other - wishes));
        request->rank += other->key < own->key || (other->key == own->key && other < own);
        first = !first || other->key < first->key ? other : first;
    }
    return invitation_from_id(first ? &first->id : NULL, request->settings, one_host,
                              &request->invitation);
}

static rdl_status error_of_parent(void *parent)
{
    return roster_error(parent);
}

static rdl_status split(communicator *comm, wish own, const rdl_config *config, rdl_comm **part)
{
    TRY(backend_require_peers(comm, "split a communicator"));
    REQUIRE(own.color >= 0 || own.color == RDL_NO_COLOR,
            "the color is %d, but must be RDL_NO_COLOR or at least 0", own.color);
    settings resolved;
    TRY(communicator_inherit_settings(comm, config, &resolved));
    network *net = comm->roster.network;
    TRY(invitation_make_id(net ? &network_map_of(net)->own : NULL, &own.id));
    wish *wishes = calloc((size_t)comm->roster.size, sizeof *wishes);
    if (!wishes)
        return error_no_memory("a split");
    communicator_request request = {
        .device = comm->device, .settings = &resolved, .start_timeout = resolved.timeout};
    rdl_status status = communicator_gather(comm, CALL_FOR_SPLIT, &own, wishes, sizeof own);
    if (status == RDL_OK)
        status = place_in_part(wishes, &comm->roster, &request);
    free(wishes);
    if (status != RDL_OK || own.color == RDL_NO_COLOR)
        return status;
    request.parent = request.context = &comm->roster;
    request.interrupted = error_of_parent;
    request.heritage = lineage_share_with_part(&comm->lineage);
    status = communicator_create(&request, part);
    if (status == RDL_OK)
        return RDL_OK;
    /* The rest of the part may be waiting for this rank, and they watch the parent. The start-up
     * numbers ranks as the part does, so it cannot name a dead one as the caller knows it. */
    int dead = roster_find_dead(&comm->roster);
    return dead >= 0 ? roster_fail_lost(&comm->roster, dead)
                     : roster_fail_locally(&comm->roster, status);
}

rdl_status rdl_comm_split(rdl_comm *comm, int color, int key, const rdl_config *config,
                          rdl_comm **part)
{
    communicator *self = NULL;
    REQUIRE(part, "rdl_comm_split: `part` is NULL");
    *part = NULL;
    TRY(group_forbid(__func__));
    TRY(handle_enter(comm, &self));
    return handle_exit(comm, split(self, (wish){.color = color, .key = key}, config, part));
}
