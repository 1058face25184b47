#include "join/net/door.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "base/hash.h"
#include "join/net/state.h"
#include "link/tcp.h"

#define CALL_AGAIN_AFTER (5 * MILLISECOND)
#define CALL_A_STRAGGLER_AFTER (50 * MILLISECOND)

struct door {
    _Atomic int users;
    int listener;
    uint16_t port;
};

rdl_status door_open(address where, door **opened)
{
    bool taken = false;
    int listener = -1;
    where.port = 0;
    TRY(lobby_bind(&where, &listener, &taken));
    *opened = malloc(sizeof **opened);
    if (!*opened) {
        tcp_close(listener);
        return error_no_memory("a communicator");
    }
    **opened = (door){1, listener, where.port};
    return RDL_OK;
}

uint16_t door_port(const door *d)
{
    return d->port;
}

door *door_share(door *d)
{
    if (d)
        atomic_fetch_add(&d->users, 1);
    return d;
}

void door_release(door *d)
{
    if (!d || atomic_fetch_sub(&d->users, 1) > 1)
        return;
    tcp_close(d->listener);
    free(d);
}

void door_shut(door *d)
{
    if (d)
        (void)shutdown(d->listener, SHUT_RDWR);
}

typedef struct neighbour {
    line asks; /* its call to this rank */
    line says; /* this rank's call to it */
    bool wanted;
    bool ringing;
    int64_t call_at;
    sighting sighting;
    stance stance;
} neighbour;

struct doorstep {
    network *net;
    uint64_t predecessor;
    lobby lobby;
    stance own;
    int64_t next_call;
    struct pollfd *watched;
    neighbour neighbours[];
};

static bool is_settled(const neighbour *n)
{
    return n->sighting == SIGHTING_GONE || n->sighting == SIGHTING_UNREACHABLE ||
           (n->sighting == SIGHTING_STANCE && n->stance.stage >= STANCE_CLOSED);
}

/* The banner names the communicator that the rank is shrinking now. Anything else on the port may
 * have got it from a dead rank, but proves nothing. */
static void hear_banner(const doorstep *s, neighbour *n, const greeting *g)
{
    uint64_t key = hash_add(g->said.banner.job[0], g->said.banner.job[1]);
    if (key == s->predecessor) {
        n->call_at = clock_deadline(CALL_A_STRAGGLER_AFTER);
        return;
    }
    n->sighting = SIGHTING_STANCE;
    n->stance = (stance){.stage = STANCE_MOVED_ON, .successor = key};
}

/* `g` is NULL if the call ended at once. */
static void end_call(const doorstep *s, neighbour *n, greeting_state state, greeting *g)
{
    n->ringing = state == GREETING_PENDING;
    n->call_at = clock_deadline(CALL_AGAIN_AFTER);
    if (state == GREETING_ACCEPTED && g) {
        n->says.wire = g->wire;
        g->wire = NULL;
    } else if (state == GREETING_ABSENT && g && g->done > 0) {
        hear_banner(s, n, g);
    } else if (state == GREETING_ABSENT) {
        n->sighting = SIGHTING_GONE;
    } else if (state == GREETING_UNREACHABLE || state == GREETING_FAILED) {
        n->sighting = SIGHTING_UNREACHABLE;
    }
}

static void answer(doorstep *s, greeting *g)
{
    if (g->lane != DOOR_LANE || g->peer < 0 || g->peer >= s->net->size ||
        !greeting_answer(g, &s->net->own, true))
        return;
    line *asks = &s->neighbours[g->peer].asks;
    line_close(asks);
    asks->wire = g->wire;
    g->wire = NULL;
    line_send(asks, FRAME_STANCE, &s->own, sizeof s->own);
}

static bool is_sound(const stance *said, int size)
{
    uint32_t count = 0;
    for (int rank = 0; rank < size; rank++)
        count += rank_set_has(&said->out, rank);
    uint32_t all = 0;
    for (int word = 0; word < RANK_SET_WORDS; word++)
        all += (uint32_t)__builtin_popcountll(said->out.words[word]);
    return said->stage > STANCE_ABSENT && said->stage < STANCE_STAGES && said->doubt <= 1 &&
           said->retries <= STANCE_MOST_RETRIES && count == all && count == said->out_count;
}

/* A line that ends proves nothing, but the next call will. */
static void hear(const doorstep *s, neighbour *n)
{
    frame f;
    while (!is_settled(n) && line_receive(&n->says, &f)) {
        bool sound = frame_is(&f, FRAME_STANCE, &n->stance, sizeof n->stance) &&
                     is_sound(&n->stance, s->net->size);
        n->sighting = sound ? SIGHTING_STANCE : SIGHTING_UNREACHABLE;
    }
    if (!is_settled(n) && n->says.ended && greeting_state_of(n->says.cause) != GREETING_DROPPED)
        n->sighting = SIGHTING_UNREACHABLE;
    if (n->says.ended || is_settled(n))
        line_close(&n->says);
}

static rdl_status call_if_due(doorstep *s, int rank)
{
    neighbour *n = &s->neighbours[rank];
    if (!n->wanted || n->ringing || n->says.wire || is_settled(n))
        return RDL_OK;
    if (clock_now() >= n->call_at) {
        const listing *l = &s->net->directory->ranks[rank];
        address at = l->listens;
        greeting_state state = GREETING_PENDING;
        at.port = l->door;
        TRY(lobby_dial(&s->lobby, &at, rank, DOOR_LANE, 0, &state));
        end_call(s, n, state, NULL);
    }
    /* If the call has ended already, there is news to look at. */
    int64_t due = is_settled(n) ? 0 : n->ringing ? FOREVER : n->call_at;
    s->next_call = due < s->next_call ? due : s->next_call;
    return RDL_OK;
}

rdl_status doorstep_serve(doorstep *s)
{
    for (visitor *v = NULL;; visitor_free(v)) {
        TRY(lobby_next(&s->lobby, &v));
        if (!v)
            break;
        greeting *g = &v->greeting;
        if (g->dialing)
            end_call(s, &s->neighbours[g->peer], g->state, g);
        else
            answer(s, g);
    }
    s->next_call = FOREVER;
    for (int rank = 0; rank < s->net->size; rank++) {
        neighbour *n = &s->neighbours[rank];
        if (n->asks.wire)
            (void)line_flush(&n->asks);
        if (n->says.wire)
            hear(s, n);
        TRY(call_if_due(s, rank));
    }
    return RDL_OK;
}

sighting doorstep_look(doorstep *s, int rank, stance *seen)
{
    neighbour *n = &s->neighbours[rank];
    if (!n->wanted)
        s->next_call = 0;
    n->wanted = true;
    *seen = n->stance;
    return n->sighting;
}

bool doorstep_hears(const doorstep *s, int rank)
{
    return s->neighbours[rank].says.wire != NULL;
}

void doorstep_publish(doorstep *s, const stance *own)
{
    s->own = *own;
    for (int rank = 0; rank < s->net->size; rank++)
        line_send(&s->neighbours[rank].asks, FRAME_STANCE, own, sizeof *own);
}

void doorstep_wait(doorstep *s, int64_t duration)
{
    nfds_t count = 0;
    s->watched[count++] = (struct pollfd){.fd = s->lobby.fd, .events = POLLIN};
    for (int rank = 0; rank < s->net->size; rank++)
        if (s->neighbours[rank].says.wire)
            s->watched[count++] = line_interest(&s->neighbours[rank].says);
    int64_t until = clock_deadline(duration);
    (void)poll(s->watched, count, socket_poll_timeout(until < s->next_call ? until : s->next_call));
}

rdl_status doorstep_open(network *net, door *d, uint64_t predecessor, doorstep **opened)
{
    doorstep *s = *opened = calloc(1, sizeof *s + (size_t)net->size * sizeof *s->neighbours);
    if (!s)
        return error_no_memory("a shrink");
    s->net = net;
    s->predecessor = predecessor;
    s->watched = calloc((size_t)net->size + 1, sizeof *s->watched);
    if (!s->watched)
        return error_no_memory("a shrink");
    TRY(lobby_open(&s->lobby, &net->own));
    return lobby_borrow(&s->lobby, d->listener);
}

void doorstep_close(doorstep *s)
{
    lobby_close(&s->lobby);
    for (int rank = 0; rank < s->net->size; rank++) {
        line_close(&s->neighbours[rank].asks);
        line_close(&s->neighbours[rank].says);
    }
    free(s->watched);
    free(s);
}
