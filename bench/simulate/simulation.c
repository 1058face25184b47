#include "simulation.h"

#include <stdlib.h>

#include "agenda.h"
#include "algo/cost.h"
#include "common/fail.h"
#include "reduce/reduce.h"

typedef struct letter {
    struct letter *next;
    int from;
    int64_t arrival;
} letter;

typedef struct actor {
    shape shape;
    int64_t clock;
    int number; /* of the step */
    int index;  /* among its sources, and then its sends */
    int awaited;
    size_t sent;
    letter *inbox; /* in the order of sending */
} actor;

/* A host's network card, and when each direction is next free. */
typedef struct card {
    int64_t out;
    int64_t in;
    size_t sent;
} card;

typedef struct cluster {
    const algorithm_context *job;
    const algorithm *algorithm;
    actor *actors;
    card *cards;
    agenda agenda;
    step step;
    int finished;
} cluster;

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static size_t bytes_of(const actor *a, span whole)
{
    const reduce_type_info *type = &reduce_types[a->shape.call->type];
    return algorithm_cut(&a->shape, whole).count *
           (whole.buffer == SPAN_PARTIAL ? type->partial_size : type->size);
}

static bool is_remote(const cluster *c, const actor *a, int peer)
{
    return c->job->host_of[peer] != c->job->host_of[a->shape.rank];
}

/* Returns false if the message has not been sent yet. */
static bool take_source(const cluster *c, actor *a, const transfer *from)
{
    if (from->peer != a->shape.rank) {
        letter **at = &a->inbox;
        while (*at && (*at)->from != from->peer)
            at = &(*at)->next;
        letter *found = *at;
        a->awaited = found ? -1 : from->peer;
        if (!found)
            return false;
        a->clock =
            later(a->clock, found->arrival) + (is_remote(c, a, from->peer) ? COST_MESSAGE_NS : 0);
        *at = found->next;
        free(found);
    }
    a->clock += cost_memory((int64_t)bytes_of(a, from->span));
    return true;
}

/* The sender waits until its card has taken the message. Returns when it has all arrived. */
static int64_t transmit(cluster *c, actor *a, int peer, size_t bytes)
{
    card *from = &c->cards[c->job->host_of[a->shape.rank]];
    card *to = &c->cards[c->job->host_of[peer]];
    int64_t duration = cost_network((int64_t)bytes);
    int64_t start = later(a->clock + COST_MESSAGE_NS, from->out);
    from->sent += bytes;
    a->clock = from->out = start + duration;
    to->in = later(start + c->job->latency, to->in) + duration;
    return to->in;
}

static void post(cluster *c, actor *a, const transfer *to)
{
    size_t bytes = bytes_of(a, to->span);
    actor *peer = &c->actors[to->peer];
    letter *sent = allocate(1, sizeof *sent);
    sent->from = a->shape.rank;
    a->sent += bytes;
    if (is_remote(c, a, to->peer)) {
        sent->arrival = transmit(c, a, to->peer, bytes);
    } else {
        a->clock += cost_memory((int64_t)bytes);
        sent->arrival = a->clock + COST_SHARED_LATENCY_NS;
    }
    letter **end = &peer->inbox;
    while (*end)
        end = &(*end)->next;
    *end = sent;
    if (peer->awaited == a->shape.rank) {
        peer->awaited = -1;
        agenda_add(&c->agenda, (appointment){later(peer->clock, sent->arrival), to->peer});
    }
}

/* Returns false if the rank must wait: for a message, or so that cards are booked in time order. */
static bool run_step(cluster *c, actor *a)
{
    const step *s = &c->step;
    for (; a->index < s->source_count; a->index++)
        if (!take_source(c, a, &s->sources[a->index]))
            return false;
    for (; a->index < s->source_count + s->send_count; a->index++) {
        const transfer *to = &s->sends[a->index - s->source_count];
        if (is_remote(c, a, to->peer) && c->agenda.count > 0 && c->agenda.heap[0].time < a->clock) {
            agenda_add(&c->agenda, (appointment){a->clock, a->shape.rank});
            return false;
        }
        post(c, a, to);
    }
    return true;
}

static void run_actor(cluster *c, actor *a)
{
    do {
        for (;; a->number++, a->index = 0) {
            c->step = (step){.sources = c->step.sources, .sends = c->step.sends};
            if (!c->algorithm->step(&a->shape, a->number, &c->step))
                break;
            if (!run_step(c, a))
                return;
        }
        a->number = 0;
    } while (algorithm_next_slice(&a->shape));
    c->finished++;
}

static forecast sum_up(const cluster *c)
{
    forecast f = {.choice = c->algorithm->choice};
    for (int r = 0; r < c->job->size; r++) {
        size_t from_host = c->cards[c->job->host_of[r]].sent;
        f.nanoseconds = later(f.nanoseconds, c->actors[r].clock);
        f.rank_bytes = c->actors[r].sent > f.rank_bytes ? c->actors[r].sent : f.rank_bytes;
        f.host_bytes = from_host > f.host_bytes ? from_host : f.host_bytes;
    }
    return f;
}

forecast simulate(const algorithm_context *job, const call *timed)
{
    size_t size = (size_t)job->size;
    cluster c = {
        .job = job,
        .algorithm = algorithm_choose(job, timed),
        .actors = allocate(size, sizeof(actor)),
        .cards = allocate(size, sizeof(card)),
        .agenda.heap = allocate(size, sizeof(appointment)),
        .step = {.sources = allocate(size, sizeof(transfer)),
                 .sends = allocate(size, sizeof(transfer))},
    };
    for (int r = 0; r < job->size; r++) {
        c.actors[r] = (actor){
            .shape = {.context = job, .call = timed, .rank = r, .size = job->size}, .awaited = -1};
        algorithm_begin(c.algorithm, &c.actors[r].shape);
        agenda_add(&c.agenda, (appointment){0, r});
    }
    while (c.agenda.count > 0)
        run_actor(&c, &c.actors[agenda_take(&c.agenda)]);
    if (c.finished < job->size)
        fail("%d ranks never finish", job->size - c.finished);
    forecast f = sum_up(&c);
    free(c.actors);
    free(c.cards);
    free(c.agenda.heap);
    free(c.step.sources);
    free(c.step.sends);
    return f;
}
