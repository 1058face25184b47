#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "federated/elements.h"
#include "federated/server/state.h"

typedef enum aspect {
    ASPECT_METHOD,
    ASPECT_TYPE,
    ASPECT_OPERATOR,
    ASPECT_ROOT,
    ASPECT_SIZE,
    ASPECT_CALL, /* of two Roundel clients, which may differ where their requests do not */
    ASPECT_NONE
} aspect;

static aspect first_difference(const served_call *a, const served_call *b)
{
    grpc_method method = a->rpc.method;
    const request *p = &a->request;
    const request *q = &b->request;
    if (method != b->rpc.method)
        return ASPECT_METHOD;
    if (method == METHOD_ALL_REDUCE && p->type_or_root != q->type_or_root)
        return ASPECT_TYPE;
    if (method == METHOD_ALL_REDUCE && p->op != q->op)
        return ASPECT_OPERATOR;
    if (method == METHOD_BROADCAST && p->type_or_root != q->type_or_root)
        return ASPECT_ROOT;
    if ((method == METHOD_ALL_REDUCE || method == METHOD_ALL_GATHER) &&
        p->payload_bytes != q->payload_bytes)
        return ASPECT_SIZE;
    return a->rpc.incarnation && b->rpc.incarnation && p->signature != q->signature ? ASPECT_CALL
                                                                                    : ASPECT_NONE;
}

enum {
    SIDE_BYTES = 200
};

static void describe_side(const served_call *call, aspect what, char text[SIDE_BYTES])
{
    const request *q = &call->request;
    char value[32];
    if (what == ASPECT_ROOT)
        (void)snprintf(value, sizeof value, "root %d", q->type_or_root);
    else if (what == ASPECT_SIZE)
        (void)snprintf(value, sizeof value, "%zu bytes", q->payload_bytes);
    else
        (void)snprintf(value, sizeof value, "%s",
                       what == ASPECT_TYPE       ? elements_type_name(q->type_or_root)
                       : what == ASPECT_OPERATOR ? elements_op_name(q->op)
                                                 : grpc_method_name(call->rpc.method));
    (void)snprintf(text, SIDE_BYTES, "rank %d sent %s%s%.120s", q->rank, value,
                   *q->note ? " for " : "", q->note);
}

static grpc_code compare(const served_call *a, const served_call *b)
{
    static const char *const names[] = {"method", "type", "operator", "root", "size", "call"};
    aspect what = first_difference(a, b);
    if (what == ASPECT_NONE)
        return GRPC_OK;
    char sides[2][SIDE_BYTES];
    bool in_order = a->request.rank < b->request.rank;
    describe_side(a, what, sides[!in_order]);
    describe_side(b, what, sides[in_order]);
    return grpc_error(GRPC_FAILED_PRECONDITION, "the %s differs in round %" PRIu64 ": %s, but %s",
                      names[what], a->request.sequence, sides[0], sides[1]);
}

/* With one that has come before, and if possible one that can show a signature. */
static grpc_code compare_with_others(const rdl_server *s, const job *j, const served_call *call)
{
    const served_call *other = NULL;
    for (int rank = 0; rank < s->size && !(other && other->rpc.incarnation); rank++)
        if (j->seats[rank].pending && j->seats[rank].pending != call)
            other = j->seats[rank].pending;
    return other ? compare(call, other) : GRPC_OK;
}

static grpc_code check_alone(const rdl_server *s, const served_call *call)
{
    const request *q = &call->request;
    grpc_code code = GRPC_OK;
    if (call->rpc.method == METHOD_ALL_REDUCE)
        code = elements_check(q->type_or_root, q->op, q->payload_bytes);
    if (call->rpc.method == METHOD_BROADCAST && (uint32_t)q->type_or_root >= (uint32_t)s->size)
        code = grpc_error(GRPC_INVALID_ARGUMENT, "the root is %d, but the ranks are 0 to %d",
                          q->type_or_root, s->size - 1);
    if (code != GRPC_OK)
        error_note("rank %d, in round %" PRIu64 ": %s", q->rank, q->sequence, rdl_last_error());
    return code;
}

/* The result takes the place of rank 0's input. */
static void reduce(const rdl_server *s, const job *j)
{
    reduce_source sources[FEDERATED_MAX_RANKS];
    const request *first = &j->seats[0].pending->request;
    for (int rank = 0; rank < s->size; rank++) {
        const request *q = &j->seats[rank].pending->request;
        sources[rank] = (reduce_source){q->payload, q->scalar, false};
    }
    if (first->payload_bytes > 0)
        elements_reduce(first->type_or_root, first->op, sources, s->size, first->payload_bytes,
                        (char *)first->payload);
}

/* Takes over the memory of the `count` requests from rank `first` on, whose payloads it is. */
static grpc_code make_answer(job *j, int first, int count, answer **made)
{
    size_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += j->seats[first + i].pending->request.payload_bytes;
    if (bytes > MESSAGE_MOST_PAYLOAD_BYTES)
        return grpc_error(GRPC_RESOURCE_EXHAUSTED,
                          "the answer to round %" PRIu64 " has %zu bytes, over gRPC's limit of %d",
                          j->round, bytes, MESSAGE_MOST_PAYLOAD_BYTES);
    answer *a = malloc(sizeof *a + sizeof(span) + (size_t)count * (sizeof(span) + sizeof(block)));
    if (!a)
        return grpc_error(GRPC_RESOURCE_EXHAUSTED, "the server is out of memory");
    message_encode_reply(bytes, &a->head);
    a->users = 1;
    a->block_count = count;
    a->bytes = a->head.length + bytes;
    a->blocks = (block *)(a->spans + 1 + count);
    a->spans[0] = (span){(const char *)a->head.bytes, a->head.length};
    for (int i = 0; i < count; i++) {
        served_call *call = j->seats[first + i].pending;
        a->spans[1 + i] = (span){call->request.payload, call->request.payload_bytes};
        a->blocks[i] = call->message;
        call->message = (block){NULL, 0};
    }
    *made = a;
    return GRPC_OK;
}

static grpc_code complete_if_full(rdl_server *s, job *j)
{
    const served_call *first = j->seats[0].pending;
    for (int rank = 0; rank < s->size; rank++)
        if (!first || !j->seats[rank].pending)
            return GRPC_OK;
    grpc_method method = first->rpc.method;
    if (method == METHOD_ALL_REDUCE)
        reduce(s, j);
    answer *a = NULL;
    GRPC_TRY(make_answer(j, method == METHOD_BROADCAST ? first->request.type_or_root : 0,
                         method == METHOD_BROADCAST || method == METHOD_ALL_REDUCE ? 1 : s->size,
                         &a));
    bool may_be_asked_again = false;
    for (seat *place = j->seats; place < j->seats + s->size; place++) {
        call_answer(place->pending, a);
        place->pending = NULL;
        may_be_asked_again |= place->incarnation != 0;
    }
    answer_release(s, j->last);
    j->last = may_be_asked_again ? a : NULL;
    if (!may_be_asked_again)
        answer_release(s, a);
    j->round++;
    j->arrived = 0;
    return GRPC_OK;
}

static grpc_code check_turn(const job *j, served_call *call)
{
    const request *q = &call->request;
    if (j->end != GRPC_OK)
        return job_end(j, call);
    if (q->sequence != j->round)
        return grpc_error(GRPC_FAILED_PRECONDITION,
                          "the sequence number differs: rank %d sent %" PRIu64
                          ", but the job is at %" PRIu64,
                          q->rank, q->sequence, j->round);
    if (j->seats[q->rank].pending && !call->rpc.incarnation)
        return grpc_error(GRPC_FAILED_PRECONDITION, "rank %d sent two requests for round %" PRIu64,
                          q->rank, q->sequence);
    return GRPC_OK;
}

static void place_request(rdl_server *s, job *j, served_call *call)
{
    seat *place = &j->seats[call->request.rank];
    if (j->started && j->arrived == 0)
        j->waiting_since = s->now;
    if (place->pending)
        call_finish(place->pending, grpc_error(GRPC_ABORTED, "the request was sent again"));
    else
        j->arrived++;
    j->news++;
    place->pending = call;
    call->job = j;
    call_discharge(call);
}

static grpc_code check_and_complete(rdl_server *s, job *j, const served_call *call)
{
    GRPC_TRY(check_alone(s, call));
    GRPC_TRY(compare_with_others(s, j, call));
    return complete_if_full(s, j);
}

void round_add(rdl_server *s, job *j, served_call *call)
{
    if (call->rpc.incarnation && j->last && call->request.sequence + 1 == j->round) {
        call_answer(call, j->last);
        return;
    }
    grpc_code code = check_turn(j, call);
    if (code != GRPC_OK) {
        call_finish(call, code);
    } else {
        place_request(s, j, call);
        /* A job that failed before all had come could not tell a latecomer from the next job's. */
        code = j->started ? check_and_complete(s, j, call) : GRPC_OK;
    }
    if (code != GRPC_OK && j->end != GRPC_OK)
        job_announce_end(s, j);
    else if (code != GRPC_OK)
        job_fail(s, j, code);
}

static grpc_code check_first(rdl_server *s, job *j)
{
    const request *terms = NULL;
    for (const seat *place = j->seats; place < j->seats + s->size; place++) {
        const request *q = place->join ? &place->join->request : NULL;
        if (q && terms && q->signature != terms->signature)
            return grpc_error(GRPC_FAILED_PRECONDITION,
                              "the settings differ: rank %d has %.120s, but rank %d has %.120s",
                              terms->rank, terms->note, q->rank, q->note);
        terms = terms ? terms : q;
        if (place->pending)
            GRPC_TRY(check_alone(s, place->pending));
    }
    for (const seat *place = j->seats; place < j->seats + s->size; place++)
        if (place->pending)
            GRPC_TRY(compare_with_others(s, j, place->pending));
    return complete_if_full(s, j);
}

void round_begin_first(rdl_server *s, job *j)
{
    grpc_code code = check_first(s, j);
    if (code != GRPC_OK)
        job_fail(s, j, code);
}
