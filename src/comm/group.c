#include "comm/group.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "comm/handle.h"

enum {
    MOST_CALLS = 1 << 22,
    MOST_DEPTH = 1 << 16,
    FIRST_CALLS = 2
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
    /* The tables start here, so that a send and a receive take one small allocation. */
    noted_call first_calls[FIRST_CALLS];
    party first_party;
    executor *first_executor;
    batch batch; /* before the start, it holds the first refusal */
};

_Thread_local rdl_request *group_open;

/* Makes room for one more entry in a table that starts with room for `least`, a power of two. */
static bool make_room(void *table, size_t count, size_t least, size_t entry_bytes)
{
    if (count < least || (count & (count - 1)) != 0)
        return true;
    void *entries = NULL;
    memcpy(&entries, table, sizeof entries);
    void *grown = realloc(count == least ? NULL : entries, 2 * count * entry_bytes);
    if (grown && count == least)
        memcpy(grown, entries, count * entry_bytes);
    if (grown)
        memcpy(table, &grown, sizeof grown);
    return grown != NULL;
}

static rdl_request *group_create(void)
{
    rdl_request *g = malloc(sizeof *g);
    if (!g)
        return NULL;
    g->depth = 0;
    g->call_count = g->party_count = 0;
    g->calls = g->first_calls;
    g->parties = &g->first_party;
    g->executors = &g->first_executor;
    atomic_init(&g->batch.open, 0);
    atomic_init(&g->batch.status, RDL_OK);
    return g;
}

static void group_free(rdl_request *g)
{
    for (size_t i = 0; i < g->call_count; i++)
        if (g->calls[i].tables)
            free(g->calls[i].tables);
    if (g->calls != g->first_calls)
        free(g->calls);
    if (g->parties != &g->first_party)
        free(g->parties);
    if (g->executors != &g->first_executor)
        free(g->executors);
    free(g);
}

static bool find_party(rdl_request *g, rdl_comm *handle, size_t *index)
{
    for (*index = g->party_count; *index > 0;)
        if (g->parties[--*index].handle == handle)
            return true;
    if (!make_room(&g->parties, g->party_count, 1, sizeof(party)) ||
        !make_room(&g->executors, g->party_count, 1, sizeof(executor *)))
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
    if (!make_room(&g->calls, g->call_count, FIRST_CALLS, sizeof(noted_call)))
        return error_no_memory("a group");
    noted_call *noted = &g->calls[g->call_count];
    *noted = (noted_call){.task = {.call = *c, .batch = &g->batch}};
    if (!find_party(g, handle, &noted->party) ||
        (c->recv_offsets && !keep_tables(noted, comm->roster.size)))
        return error_no_memory("a group");
    if (call_is_message(c) && c->root == comm->roster.rank)
        g->parties[noted->party].own_sends_unmatched += c->kind == RDL_SEND ? 1 : -1;
    g->call_count++;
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
    if (!group_open && !(group_open = group_create()))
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

static void link_calls(rdl_request *g)
{
    for (size_t i = g->call_count; i > 0; i--) {
        noted_call *noted = &g->calls[i - 1];
        noted->task.next = g->parties[noted->party].first;
        g->parties[noted->party].first = &noted->task;
    }
}

static void submit_calls(rdl_request *g)
{
    atomic_store_explicit(&g->batch.open, g->call_count, memory_order_relaxed);
    for (size_t i = 0; i < g->party_count; i++)
        g->executors[i]->ops->submit(g->executors[i], g->parties[i].first);
}

static rdl_status run_calls(rdl_request *g)
{
    rdl_status status = RDL_OK;
    executor *only = g->party_count == 1 ? g->executors[0] : NULL;
    link_calls(g);
    if (only && only->ops->run_few && only->ops->run_few(only, g->parties[0].first, &status))
        return status;
    submit_calls(g);
    return batch_wait(&g->batch, g->executors, g->party_count);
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
    if (status == RDL_OK)
        status = run_calls(g);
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
    link_calls(g);
    submit_calls(g);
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
