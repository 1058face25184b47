#include "exec/host/far.h"

#include <stdio.h>
#include <stdlib.h>

/* A peer may hang up because of a failure elsewhere, and the news of that takes a moment. */
#define WAIT_FOR_THE_CAUSE (200 * MILLISECOND)

static outcome lose(host *h, task *t, far_link *link)
{
    roster *r = h->base.roster;
    if (link->broken_at == 0) {
        link->broken_at = clock_now();
        (void)snprintf(link->cause, sizeof link->cause, "%s", rdl_last_error());
    }
    if (roster_state(r, link->rank) == MEMBER_PRESENT &&
        clock_now() - link->broken_at < WAIT_FOR_THE_CAUSE)
        return task_block(t, link->rank);
    error_note("%s", link->cause);
    (void)network_fail_broken(r->network, link->rank);
    return TASK_FAILED;
}

static outcome fail_here(host *h, rdl_status status)
{
    (void)roster_fail_locally(h->base.roster, status);
    return TASK_FAILED;
}

static outcome connect_link(host *h, task *t, int rank, network_lane lane, far_link **found)
{
    far_link **link = &h->peers[rank].far[lane == LANE_MESSAGES];
    if (!*link && !(*link = calloc(1, sizeof **link)))
        return fail_here(h, error_no_memory("a connection"));
    *found = *link;
    if ((*link)->stream.wire)
        return TASK_DONE;
    (*link)->rank = rank;
    (*link)->lane = lane;
    wire *w = NULL;
    rdl_status status = network_wire(h->base.roster->network, rank, lane, &w);
    if (status == RDL_PEER_LOST)
        return lose(h, t, *link);
    if (status == RDL_OK && !w)
        return task_block(t, rank);
    if (status == RDL_OK)
        status = stream_open(&(*link)->stream, w, lane == LANE_MESSAGES ? 0 : h->slot);
    return status == RDL_OK ? TASK_DONE : fail_here(h, status);
}

static outcome settle(host *h, task *t, far_link *link, bool done)
{
    if (link->stream.traffic != link->traffic_seen)
        host_count_move(h);
    link->traffic_seen = link->stream.traffic;
    if (done)
        return TASK_DONE;
    return link->stream.broken ? lose(h, t, link) : task_block(t, link->rank);
}

static outcome settle_read(host *h, task *t, far_link *link, bool done)
{
    h->awaited_socket = done || link->stream.broken ? -1 : link->stream.wire->fd;
    return settle(h, t, link, done);
}

outcome far_peek(host *h, task *t, int rank, network_lane lane, far_link **link)
{
    outcome connected = connect_link(h, t, rank, lane, link);
    if (connected != TASK_DONE)
        return connected;
    return settle_read(h, t, *link, stream_peek(&(*link)->stream) != NULL);
}

outcome far_read(host *h, task *t, far_link *link, void *to)
{
    bool whole = stream_read(&link->stream, to ? to : link->stream.inbox);
    if (whole && to)
        stream_release(&link->stream);
    return settle_read(h, t, link, whole);
}

outcome far_flush(host *h, task *t, far_link *link)
{
    return settle(h, t, link, stream_flush(&link->stream));
}

outcome far_post(host *h, task *t, int rank, network_lane lane, stream_header header,
                 const void *payload, bool stable)
{
    far_link *link = NULL;
    outcome ready = connect_link(h, t, rank, lane, &link);
    if (ready == TASK_DONE)
        ready = far_flush(h, t, link);
    if (ready != TASK_DONE)
        return ready;
    stream_post(&link->stream, header, payload, stable);
    if (lane != LANE_MESSAGES && !link->is_listed && !stream_is_flushed(&link->stream)) {
        link->is_listed = true;
        link->next_unflushed = h->unflushed;
        h->unflushed = link;
    }
    return TASK_DONE;
}

outcome far_flush_collectives(host *h, task *t)
{
    for (far_link **at = &h->unflushed; *at;) {
        far_link *link = *at;
        outcome flushed = far_flush(h, t, link);
        if (flushed == TASK_FAILED)
            return TASK_FAILED;
        link->is_listed = flushed != TASK_DONE;
        if (link->is_listed)
            at = &link->next_unflushed;
        else
            *at = link->next_unflushed;
    }
    return h->unflushed ? TASK_BLOCKED : TASK_DONE;
}

void far_free(host *h)
{
    for (int rank = 0; h->peers && rank < h->choice.size; rank++) {
        for (int lane = 0; lane < 2; lane++) {
            if (h->peers[rank].far[lane])
                stream_free(&h->peers[rank].far[lane]->stream);
            free(h->peers[rank].far[lane]);
        }
    }
}
