#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "federated/server/state.h"

#define FIRST_LOG_OF_A_WAIT (5 * SECOND)
#define LOG_A_WAIT_EVERY (60 * SECOND)

enum {
    MOST_JOBS = 16
};

job *job_create(rdl_server *s)
{
    job *j = calloc(1, sizeof *j + (size_t)s->size * sizeof(seat));
    if (!j)
        return NULL;
    j->number = ++s->jobs_made;
    j->waiting_since = s->now;
    j->older = s->jobs;
    s->jobs = j;
    return j;
}

grpc_code job_end(const job *j, served_call *call)
{
    call->rpc.lost = j->lost;
    return grpc_error(j->end, "%s", j->end_text);
}

void job_fail(rdl_server *s, job *j, grpc_code code)
{
    if (j->failed)
        return;
    j->end = code;
    j->lost = 0;
    (void)snprintf(j->end_text, sizeof j->end_text, "%s", rdl_last_error());
    job_announce_end(s, j);
}

void job_announce_end(rdl_server *s, job *j)
{
    if (j->failed)
        return;
    j->failed = true;
    bool was_needed = !s->stopping || j->arrived > 0 || !j->started;
    for (seat *place = j->seats; place < j->seats + s->size; place++) {
        if (place->pending)
            call_finish(place->pending, job_end(j, place->pending));
        if (place->join)
            call_finish(place->join, job_end(j, place->join));
        place->pending = place->join = NULL;
    }
    j->arrived = 0;
    answer_release(s, j->last);
    j->last = NULL;
    if (was_needed)
        server_log(s, "job %" PRIu64 " has failed: %s", j->number, j->end_text);
}

static bool is_waiting(const job *j)
{
    return !j->failed && (!j->started || j->arrived > 0);
}

static void list_awaited(const rdl_server *s, const job *j, bool *awaited)
{
    for (int rank = 0; rank < s->size; rank++)
        awaited[rank] = j->started ? !j->seats[rank].pending : !j->seats[rank].connection;
}

int job_append_awaited(const rdl_server *s, const job *j, char *text, size_t capacity)
{
    bool awaited[FEDERATED_MAX_RANKS];
    list_awaited(s, j, awaited);
    return text_append_ranks(text, capacity, awaited, s->size);
}

/* A worker that is slow to read misses some, and gets the latest. */
void job_send_notices(rdl_server *s, job *j)
{
    notice n = {j->started, j->round, s->grace, s->max_payload, {false}};
    bool is_overdue = is_waiting(j) && s->now - j->waiting_since >= SERVER_TICK;
    if (is_overdue)
        list_awaited(s, j, n.awaited);
    for (int rank = 0; rank < s->size; rank++) {
        served_call *call = j->seats[rank].join;
        if (!call || call->rpc.unsent > 0 ||
            (call->knows_of_start == j->started && !(is_overdue && call->news_heard != j->news)))
            continue;
        call->knows_of_start = j->started;
        call->news_heard = is_overdue ? j->news : 0;
        message_encode_notice(&n, call->notice);
        call->notice_span = (span){(const char *)call->notice->bytes, call->notice->length};
        channel_reply(&call->connection->channel, &call->rpc, &call->notice_span,
                      call->notice->length, true);
        connection_make_due(call->connection);
    }
}

static void describe_wait(const rdl_server *s, const job *j, int64_t waited,
                          char text[ERROR_TEXT_BYTES])
{
    if (j->started)
        text_append(text, ERROR_TEXT_BYTES, "round %" PRIu64 " has waited ", j->round);
    else
        text_append(text, ERROR_TEXT_BYTES, "the start has waited ");
    text_append_duration(text, ERROR_TEXT_BYTES, waited);
    text_append(text, ERROR_TEXT_BYTES, " for ");
    (void)job_append_awaited(s, j, text, ERROR_TEXT_BYTES);
}

static void mind_the_wait(rdl_server *s, job *j)
{
    char text[ERROR_TEXT_BYTES] = "";
    int64_t waited = s->now - j->waiting_since;
    if (waited >= s->timeout) {
        describe_wait(s, j, s->timeout, text);
        job_fail(s, j, grpc_error(GRPC_DEADLINE_EXCEEDED, "timed out: %s", text));
    } else if (waited >= FIRST_LOG_OF_A_WAIT && s->now >= j->next_log) {
        describe_wait(s, j, waited / SECOND * SECOND, text);
        server_log(s, "job %" PRIu64 ": %s", j->number, text);
        j->next_log = s->now + LOG_A_WAIT_EVERY;
    }
}

static void mind_the_absent(rdl_server *s, job *j)
{
    for (int rank = 0; rank < s->size; rank++) {
        const seat *place = &j->seats[rank];
        if (place->state != SEAT_HELD || place->connection || s->now - place->gone_since < s->grace)
            continue;
        char grace[32] = "";
        text_append_duration(grace, sizeof grace, s->grace);
        error_note("rank %d is lost: its connection to the server has been gone for %s", rank,
                   grace);
        seat_give_up(s, j, rank, true);
    }
}

static bool is_over(const rdl_server *s, const job *j)
{
    for (const seat *place = j->seats; place < j->seats + s->size; place++)
        if (place->connection || (place->state == SEAT_HELD && (j->started || j->failed)))
            return false;
    return true;
}

static void free_job(rdl_server *s, job *j)
{
    if (j->started)
        server_log(s, "job %" PRIu64 " has ended after %" PRIu64 " rounds", j->number, j->round);
    for (int rank = 0; rank < s->size; rank++)
        if (j->seats[rank].pending || j->seats[rank].join)
            job_fail(s, j, grpc_error(GRPC_UNAVAILABLE, "newer jobs have taken this one's place"));
    answer_release(s, j->last);
    free(j);
}

void jobs_sweep(rdl_server *s, bool all)
{
    int kept = 0;
    for (job **at = &s->jobs; *at;) {
        job *j = *at;
        if (all || kept == MOST_JOBS || is_over(s, j)) {
            *at = j->older;
            free_job(s, j);
        } else {
            kept++;
            at = &j->older;
        }
    }
}

void jobs_tick(rdl_server *s)
{
    jobs_sweep(s, false);
    for (job *j = s->jobs; j; j = j->older) {
        mind_the_absent(s, j);
        if (is_waiting(j))
            mind_the_wait(s, j);
        job_send_notices(s, j);
    }
}
