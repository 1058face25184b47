#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "federated/server/state.h"

/* ---- Going ---------------------------------------------------------------------------------- */

static void withdraw_request(job *j, seat *place)
{
    if (!place->pending)
        return;
    place->pending->job = NULL;
    place->pending = NULL;
    j->arrived--;
    j->news++;
}

/* Ends the seat's calls with `code`. */
static void clear(job *j, seat *place, grpc_code code)
{
    served_call *pending = place->pending;
    withdraw_request(j, place);
    if (pending)
        call_finish(pending, code);
    if (place->join)
        call_finish(place->join, code);
    place->join = NULL;
}

static void note_gone(rdl_server *s, job *j, int rank)
{
    seat *place = &j->seats[rank];
    if (!place->connection)
        return;
    place->connection = NULL;
    place->gone_since = s->now;
    j->news++;
    clear(j, place, grpc_error(GRPC_UNAVAILABLE, "rank %d has dropped its call", rank));
    if (place->state == SEAT_HELD && j->end == GRPC_OK)
        server_log(s, "job %" PRIu64 ": rank %d has disconnected", j->number, rank);
}

void seats_forget_call(rdl_server *s, served_call *call)
{
    job *j = call->job;
    seat *place = &j->seats[call->request.rank];
    bool is_join = place->join == call;
    if (is_join)
        place->join = NULL;
    else
        withdraw_request(j, place);
    if (is_join || !j->started)
        note_gone(s, j, call->request.rank);
}

void seats_forget_connection(rdl_server *s, const connection *c)
{
    for (job *j = s->jobs; j && c->seated; j = j->older)
        for (int rank = 0; rank < s->size; rank++)
            if (j->seats[rank].connection == c)
                note_gone(s, j, rank);
}

/* XGBoost's workers never say that they are done, so a job fails only if it still needs the rank.
 */
void seat_give_up(rdl_server *s, job *j, int rank, bool abrupt)
{
    seat *place = &j->seats[rank];
    place->state = SEAT_LEFT;
    if (j->end == GRPC_OK) {
        j->end = GRPC_UNAVAILABLE;
        j->lost = rank + 1;
        (void)snprintf(j->end_text, sizeof j->end_text, "%s", rdl_last_error());
    }
    if (j->arrived > 0 || !j->started || (abrupt && place->incarnation))
        job_announce_end(s, j);
    clear(j, place, GRPC_OK);
    note_gone(s, j, rank);
}

static grpc_code leave(rdl_server *s, job *j, served_call *call)
{
    const request *q = &call->request;
    if (q->code != GRPC_OK)
        job_fail(s, j, grpc_error(q->code, "%s", q->note));
    else if (!j->failed)
        server_log(s, "job %" PRIu64 ": rank %d has left", j->number, q->rank);
    error_note("rank %d has destroyed its communicator", q->rank);
    seat_give_up(s, j, q->rank, false);
    static const char empty_reply[GRPC_PREFIX_BYTES];
    static const span reply = {empty_reply, sizeof empty_reply};
    channel_reply(&call->connection->channel, &call->rpc, &reply, reply.bytes, false);
    connection_make_due(call->connection);
    return GRPC_OK;
}

/* ---- Coming --------------------------------------------------------------------------------- */

static void sit(rdl_server *s, job *j, const served_call *call)
{
    connection *c = call->connection;
    int rank = call->request.rank;
    seat *place = &j->seats[rank];
    bool is_back = place->state == SEAT_HELD && j->started;
    clear(j, place, grpc_error(GRPC_UNAVAILABLE, "rank %d has connected again", rank));
    *place = (seat){SEAT_HELD, call->rpc.incarnation, c->serial, .connection = c};
    c->seated = true;
    j->news++;
    char awaited[ERROR_TEXT_BYTES] = "; awaiting ";
    bool any = !j->started && job_append_awaited(s, j, awaited, sizeof awaited) > 0;
    server_log(s, "job %" PRIu64 ": rank %d %s from %s%s", j->number, rank,
               is_back ? "is back" : "has joined", c->peer, any ? awaited : "");
}

static void start_if_all_are_there(rdl_server *s, job *j)
{
    for (int rank = 0; rank < s->size; rank++)
        if (!j->seats[rank].connection)
            return;
    j->started = true;
    j->waiting_since = s->now;
    server_log(s, "job %" PRIu64 " has started", j->number);
    round_begin_first(s, j);
}

/* For a call whose connection holds the seat. */
static grpc_code take_part(rdl_server *s, job *j, served_call *call)
{
    if (call->rpc.method == METHOD_JOIN) {
        call->job = j;
        j->seats[call->request.rank].join = call;
    } else {
        round_add(s, j, call);
    }
    bool was_started = j->started;
    if (!j->started && !j->failed)
        start_if_all_are_there(s, j);
    if (j->started && (!was_started || call->rpc.method == METHOD_JOIN))
        job_send_notices(s, j);
    return GRPC_OK;
}

static grpc_code taken(int rank)
{
    return grpc_error(GRPC_ALREADY_EXISTS, "rank %d is taken by another worker", rank);
}

/* gRPC keeps a connection for the next job of the same process. */
static bool is_held_against(const seat *place, const served_call *call)
{
    return place->connection &&
           (place->connection != call->connection || place->pending || place->incarnation);
}

static grpc_code welcome(rdl_server *s, served_call *call)
{
    int rank = call->request.rank;
    job *newest = s->jobs && s->jobs->end == GRPC_OK ? s->jobs : NULL;
    if (newest && is_held_against(&newest->seats[rank], call))
        return taken(rank);
    for (job *j = s->jobs; j; j = j->older) {
        if (j->started && j->seats[rank].state == SEAT_HELD &&
            !is_held_against(&j->seats[rank], call)) {
            error_note("rank %d has started again, as part of a new job", rank);
            seat_give_up(s, j, rank, true);
        }
    }
    /* One that everybody has walked out on is not to be continued. */
    jobs_sweep(s, false);
    job *j = s->jobs && !s->jobs->started && !s->jobs->failed ? s->jobs : job_create(s);
    if (!j)
        return grpc_error(GRPC_RESOURCE_EXHAUSTED, "the server is out of memory");
    sit(s, j, call);
    return take_part(s, j, call);
}

/* ---- Whose call is it? ---------------------------------------------------------------------- */

static job *job_of_holder(const rdl_server *s, const served_call *call)
{
    uint64_t incarnation = call->rpc.incarnation;
    for (job *j = s->jobs; j; j = j->older) {
        const seat *place = &j->seats[call->request.rank];
        if (place->state != SEAT_EMPTY && place->incarnation == incarnation &&
            (incarnation || place->serial == call->connection->serial))
            return j;
    }
    return NULL;
}

static grpc_code join(rdl_server *s, job *j, served_call *call)
{
    const request *q = &call->request;
    if (q->world_size != s->size)
        return grpc_error(GRPC_FAILED_PRECONDITION,
                          "the world size differs: rank %d has %d, but the server has %d", q->rank,
                          q->world_size, s->size);
    if (!(call->notice = call->notice ? call->notice : malloc(sizeof *call->notice)))
        return grpc_error(GRPC_RESOURCE_EXHAUSTED, "the server is out of memory");
    if (!j)
        return welcome(s, call);
    if (j->failed || j->seats[q->rank].state == SEAT_LEFT)
        return job_end(j, call);
    if (j->seats[q->rank].serial > call->connection->serial)
        return grpc_error(GRPC_UNAVAILABLE, "rank %d has a newer connection", q->rank);
    sit(s, j, call);
    return take_part(s, j, call);
}

static grpc_code offer_by_incarnation(rdl_server *s, served_call *call)
{
    int rank = call->request.rank;
    grpc_method method = call->rpc.method;
    job *j = job_of_holder(s, call);
    if (method == METHOD_JOIN && (j || !call->request.resuming))
        return join(s, j, call);
    if (!j)
        return grpc_error(GRPC_UNAVAILABLE,
                          "the server does not know rank %d's job: that has ended, or the server "
                          "was restarted",
                          rank);
    if (method == METHOD_LEAVE)
        return leave(s, j, call);
    if (j->seats[rank].connection == call->connection)
        return take_part(s, j, call);
    return j->end != GRPC_OK ? job_end(j, call)
                             : grpc_error(GRPC_UNAVAILABLE,
                                          "rank %d has not joined on this "
                                          "connection",
                                          rank);
}

static grpc_code offer_by_connection(rdl_server *s, served_call *call)
{
    const request *q = &call->request;
    if (call->rpc.method >= METHOD_JOIN)
        return grpc_error(GRPC_INVALID_ARGUMENT, "the call lacks " GRPC_INCARNATION_KEY);
    if (q->sequence == 0)
        return welcome(s, call);
    job *j = job_of_holder(s, call);
    if (j)
        return j->seats[q->rank].connection ? take_part(s, j, call)
               : j->end != GRPC_OK          ? job_end(j, call)
                                            : grpc_error(GRPC_FAILED_PRECONDITION,
                                                         "rank %d has dropped its first call", q->rank);
    /* gRPC closes an idle connection, and opens another for the next call. */
    for (j = s->jobs; j; j = j->older) {
        const seat *place = &j->seats[q->rank];
        if (!j->started || j->round != q->sequence || place->incarnation)
            continue;
        if (j->end != GRPC_OK)
            return job_end(j, call);
        if (place->connection)
            return taken(q->rank);
        sit(s, j, call);
        return take_part(s, j, call);
    }
    return grpc_error(GRPC_FAILED_PRECONDITION,
                      "the sequence number differs: rank %d sent %" PRIu64
                      ", but it has no part in a job at that round, and a new job begins with 0",
                      q->rank, q->sequence);
}

static grpc_code check_rank(const rdl_server *s, connection *c, int rank)
{
    if (rank < 0 || rank >= s->size)
        return grpc_error(GRPC_INVALID_ARGUMENT, "the rank is %d, but the server's are 0 to %d",
                          rank, s->size - 1);
    if (s->rank_names && c->proven_rank != rank && !tls_wire_peer_is(c->wire, s->rank_names[rank]))
        return grpc_error(GRPC_PERMISSION_DENIED, "the certificate does not bear rank %d's name",
                          rank);
    c->proven_rank = rank;
    return GRPC_OK;
}

grpc_code seats_offer(rdl_server *s, served_call *call)
{
    GRPC_TRY(check_rank(s, call->connection, call->request.rank));
    return call->rpc.incarnation ? offer_by_incarnation(s, call) : offer_by_connection(s, call);
}
