#include "failure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

rdl_status await_error(rdl_comm *comm)
{
    while (rdl_comm_error(comm) == RDL_OK)
        sleep_seconds(0.001);
    return rdl_comm_error(comm);
}

/* The unrelated error in between shows that each call sets the text anew. */
static void check_reported(rdl_status actual, rdl_status status, const char *text)
{
    CHECK_STATUS(actual, status);
    CHECK_ERROR_SAYS(text);
    CHECK_REFUSED(rdl_config_create(NULL));
}

void check_stays_failed(const rank *me, rdl_status status, const char *text)
{
    float send[MOST_RANKS] = {0};
    float recv[MOST_RANKS];
    size_t offsets[MOST_RANKS + 1];
    rdl_comm *part = NULL;
    int size = 0;
    set_context("after the failure");
    check_reported(rdl_comm_error(me->comm), status, text);
    for (rdl_collective kind = RDL_ALL_REDUCE; kind <= RDL_RECV; kind++) {
        call c = {kind, 1, RDL_FLOAT32, .root = next_rank(me)};
        set_context("%s after the failure", rdl_collective_name(kind));
        check_reported(make_call(me, c, send, recv), status, text);
    }
    set_context("other calls after the failure");
    check_reported(shift_floats(me, send, recv, 1), status, text);
    check_reported(rdl_all_gather_offsets(me->comm, 1, offsets), status, text);
    check_reported(rdl_comm_split(me->comm, 0, 0, NULL, &part), status, text);
    check_reported(rdl_comm_synchronize(me->comm), status, text);
    CHECK_OK(rdl_comm_size(me->comm, &size));
    CHECK_EQUAL(size, me->size);
    if (me->device)
        CHECK_OK(rdl_stream_synchronize(me->device, me->stream));
    set_context("done with the failure");
}

void check_nothing_received(const rank *me, const float *recv, size_t count)
{
    float *seen = malloc(count * sizeof *seen);
    CHECK(seen);
    transfer(me, seen, recv, count * sizeof *seen);
    for (size_t i = 0; i < count; i++)
        if (seen[i] != -1 && seen[i] != (float)(me->index + 1))
            FAIL("a failed call left %g in element %zu", seen[i], i);
    free(seen);
}

const char *rank_name(int index)
{
    static _Thread_local char name[24];
    (void)snprintf(name, sizeof name, "rank %d", index);
    return name;
}

void move_to(rank *me, rdl_comm *next)
{
    CHECK(next);
    CHECK_OK(rdl_comm_destroy(me->comm));
    me->comm = next;
}

/* A shrink starts its communicator under a limit of its own. */
void use_timeout(rank *me, double seconds)
{
    char settings[64];
    rdl_comm *next = NULL;
    (void)snprintf(settings, sizeof settings, "timeout=%.0fms shrink_timeout=30min", seconds * 1e3);
    rdl_config *config = config_from(settings);
    meet(me);
    CHECK_OK(rdl_comm_shrink(me->comm, config, &next));
    rdl_config_destroy(config);
    move_to(me, next);
}

void recover(rank *me)
{
    do {
        rdl_comm *rest = NULL;
        CHECK_OK(rdl_comm_shrink(me->comm, NULL, &rest));
        move_to(me, rest);
    } while (settle(me, rdl_barrier(me->comm, me->stream)) != RDL_OK);
}

void check_members(rank *me, const char *members)
{
    int size = 0;
    char digit = (char)('0' + me->index);
    CHECK_OK(rdl_comm_size(me->comm, &size));
    CHECK_EQUAL(size, strlen(members));
    char *all = allocate(me, (size_t)size);
    CHECK_OK(settle(
        me, rdl_all_gather(me->comm, allocate_copy(me, &digit, 1), all, 1, RDL_UINT8, me->stream)));
    CHECK_HOLDS(me, all, members, (size_t)size);
    CHECK_WORKS(me, me->comm);
}
