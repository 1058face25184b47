#include "comm/group.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "comm/handle.h"

enum {
    MOST_CALLS = 1 << 22,
    MOST_DEPTH = 1 << 16
};

typedef struct noted_call {
    task task;
    size_t party;
    size_t *tables; /* the call's own copy of its counts and offsets */
} noted_call;

/* A communicator that has calls in the group. */
typedef struct party {
    rdl_comm *handle;
    communicator *comm; /* while it is entered or visited; else NULL */
    task *first;
    ptrdiff_t own_sends_unmatched;
} party;

struct rdl_request {
    int depth;
    noted_call *calls;
    size_t call_count;
    party *parties;
    executor **executors; /* room for one a party */
    size_t party_count;
    batch batch; /* before the start, it holds the first refusal */
};

_Thread_local rdl_request *group_open;

/* Makes room for one more entry. The capacity is the count's next power of two, and at least 4. */
static bool make_room(void *table, size_t count, size_t entry_bytes)
{
    if (count > 0 && (count < 4 || (count & (count - 1)) != 0))
        return true;
    void *entries = NULL;
    memcpy(&entries, table, sizeof entries);
    entries = realloc(entries, (count ? 2 * count : 4) * entry_bytes);
    if (entries)
        memcpy(table, &entries, sizeof entries);
    return entries != NULL;
}

static void group_free(rdl_request *g)
{
    for (size_t i = 0; i < g->call_count; i++)
        free(g->calls[i].tables);
    free(g->calls);
    free(g->parties);
    free(g->executors);
    free(g);
}

static bool find_party(rdl_request *g, rdl_comm *handle, size_t *index)
{
    for (*index = g->party_count; *index > 0;)
        if (g->parties[--*index].handle == handle)
            return true;
    if (!make_room(&g->parties, g->party_count, sizeof(party)) ||
        !make_room(&g->executors, g->party_count, sizeof(executor *)))
        return false;
    *index = g->party_count++;
    g->parties[*index] = (party){.handle = handle};
    return true;
}

static bool keep_tables(noted_call *noted, int size)
{
    call *c = &noted->task.call;
    noted->tables = malloc(call_table_entries(c, size) * sizeof(size_t));
    if (noted->tables)
        call_move_tables(c, size, noted->tables);
    return noted->tables != NULL;
}

rdl_status group_note(rdl_comm *handle, const communicator *comm, const call *c)
{
    rdl_request *g = group_open;
    if (g->call_count == MOST_CALLS)
        return error_set(RDL_INVALID_USAGE, "a group holds at most %d calls", MOST_CALLS);
    noted_call noted = {.task = {.call = *c, .batch = &g->batch}};
    if (!make_room(&g->calls, g->call_count, sizeof noted) ||
        !find_party(g, handle, &noted.party) ||
        (c->recv_offsets && !keep_tables(&noted, comm->roster.size)))
        return error_no_memory("a group");
    if (call_is_message(c) && c->root == comm->roster.rank)
        g->parties[noted.party].own_sends_unmatched += c->kind == RDL_SEND ? 1 : -1;
    g->calls[g->call_count++] = noted;
    return RDL_OK;
}

rdl_status group_refuse(rdl_status status)
{
    batch_fail(&group_open->batch, status);
    return status;
}

rdl_status group_forbid(const char *function)
{
    if (group_open)
        return group_refuse(error_set(RDL_INVALID_USAGE, "%s cannot be part of a group", function));
    return RDL_OK;
}

rdl_status rdl_group_start(void)
{
    if (!group_open && !(group_open = calloc(1, sizeof *group_open)))
        return error_no_memory("a group");
    if (group_open->depth == MOST_DEPTH)
        return error_set(RDL_INVALID_USAGE, "groups nest at most %d deep", MOST_DEPTH);
    group_open->depth++;
    return RDL_OK;
}

static rdl_status enter_parties(rdl_request *g, bool in_background)
{
    TRY(batch_result(&g->batch));
    for (size_t i = 0; i < g->party_count; i++) {
        party *p = &g->parties[i];
        TRY(handle_enter(p->handle, &p->comm));
        TRY(roster_error(&p->comm->roster));
        g->executors[i] = p->comm->executor;
        if (p->own_sends_unmatched != 0)
            return error_set(
                RDL_INVALID_USAGE, "rank %d %s in the same group", p->comm->roster.rank,
                p->own_sends_unmatched > 0 ? "sends to itself, and does not receive that"
                                           : "receives from itself, and does not send that");
        if (in_background && !p->comm->executor->ops->hand_off)
            return error_set(RDL_INVALID_USAGE,
                             "requests are for host communicators: on a device, rdl_group_end() "
                             "does not wait either");
    }
    return RDL_OK;
}

static rdl_status exit_parties(rdl_request *g, rdl_status status)
{
    for (size_t i = 0; i < g->party_count && g->parties[i].comm; i++) {
        (void)handle_exit(g->parties[i].handle, status);
        g->parties[i].comm = NULL;
    }
    return status;
}

static void start_calls(rdl_request *g)
{
    atomic_store_explicit(&g->batch.open, g->call_count, memory_order_relaxed);
    for (size_t i = g->call_count; i > 0; i--) {
        noted_call *noted = &g->calls[i - 1];
        noted->task.next = g->parties[noted->party].first;
        g->parties[noted->party].first = &noted->task;
    }
    for (size_t i = 0; i < g->party_count; i++)
        g->executors[i]->ops->submit(g->executors[i], g->parties[i].first);
}

rdl_status rdl_group_end(void)
{
    rdl_request *g = group_open;
    if (!g)
        return error_set(RDL_INVALID_USAGE, "rdl_group_end: this thread has no open group");
    if (--g->depth > 0)
        return RDL_OK;
    group_open = NULL;
    rdl_status status = enter_parties(g, false);
    if (status == RDL_OK) {
        start_calls(g);
        status = batch_wait(&g->batch, g->executors, g->party_count);
    }
    (void)exit_parties(g, status);
    group_free(g);
    return status;
}

rdl_status rdl_group_submit(rdl_request **request)
{
    rdl_request *g = group_open;
    REQUIRE(request, "rdl_group_submit: `request` is NULL");
    *request = NULL;
    if (!g || g->depth > 1)
        return error_set(RDL_INVALID_USAGE, "rdl_group_submit: %s",
                         g ? "an inner group is still open" : "this thread has no open group");
    group_open = NULL;
    rdl_status status = enter_parties(g, true);
    if (status != RDL_OK) {
        (void)exit_parties(g, status);
        group_free(g);
        return status;
    }
    start_calls(g);
    for (size_t i = 0; i < g->party_count; i++) {
        (void)g->executors[i]->ops->poll(g->executors[i]);
        g->executors[i]->ops->hand_off(g->executors[i]);
    }
    *request = g;
    return exit_parties(g, RDL_OK);
}

/* Fills `executors`, and returns how many there are. A communicator that was destroyed meanwhile
 * has finished its calls. */
static size_t visit_parties(rdl_request *g)
{
    size_t count = 0;
    for (size_t i = 0; i < g->party_count; i++)
        if (handle_visit(g->parties[i].handle, &g->parties[i].comm) == RDL_OK)
            g->executors[count++] = g->parties[i].comm->executor;
    return count;
}

static rdl_status end_visits(rdl_request *g, rdl_status status)
{
    for (size_t i = 0; i < g->party_count; i++) {
        party *p = &g->parties[i];
        if (p->comm) {
            (void)communicator_tell(p->comm, status);
            handle_end_visit(p->handle);
            p->comm = NULL;
        }
    }
    return status;
}

rdl_status rdl_request_test(rdl_request *request, bool *done)
{
    REQUIRE(request && done, "rdl_request_test: `%s` is NULL", request ? "done" : "request");
    size_t count = visit_parties(request);
    for (size_t i = 0; i < count; i++)
        (void)request->executors[i]->ops->poll(request->executors[i]);
    *done = batch_is_done(&request->batch);
    return end_visits(request, *done ? batch_result(&request->batch) : RDL_OK);
}

rdl_status rdl_request_wait(rdl_request *request)
{
    REQUIRE(request, "rdl_request_wait: `request` is NULL");
    size_t count = visit_parties(request);
    rdl_status status =
        count > 0 || batch_is_done(&request->batch)
            ? end_visits(request, batch_wait(&request->batch, request->executors, count))
            : error_set(RDL_INVALID_USAGE, "the request belongs to a parent process");
    group_free(request);
    return status;
}
