/* The connections that a rank makes and takes.
 *
 * Either end of a lane may be the first to need it. If both dial at once, the lower rank declines
 * the other's call, so only one of the two succeeds, unless the lower's breaks first. */
#include <stdio.h>
#include <stdlib.h>

#include "join/net/state.h"

static int sockets_of(const network *net, network_lane lane)
{
    return lane == LANE_NEWS ? 1 : (int)net->directory->sockets;
}

static rdl_status find_contact(network *net, int rank, contact **found)
{
    if (!net->contacts[rank]) {
        contact *c = calloc(1, sizeof *c);
        if (!c)
            return error_no_memory("a connection");
        c->rank = rank;
        c->next = net->contact_list;
        net->contact_list = net->contacts[rank] = c;
    }
    *found = net->contacts[rank];
    return RDL_OK;
}

static rdl_status complete_channel(network *net, contact *c, network_lane lane)
{
    channel *ch = &c->lanes[lane];
    wire *first = ch->sockets[0];
    if (ch->socket_count > 1)
        return stripe_wire_open(ch->sockets, ch->socket_count, &ch->whole);
    if (lane == LANE_NEWS) {
        /* A line closes its wire when it ends, so this one is not kept here. */
        gossip_open(net, c, first, ch->dials[0] != DIAL_ANSWERED);
        ch->sockets[0] = NULL;
        return RDL_OK;
    }
    if (!net->fabric) {
        ch->whole = first;
        return RDL_OK;
    }
    ch->sockets[0] = NULL;
    return fabric_wire_open(net->fabric, c->rank, (int)lane, &c->fabric, first, &ch->whole);
}

/* For a second connection in the place of one that this end has answered. The peer never got that
 * answer, and this end may have sent on that socket since. */
static rdl_status fail_replaced(network *net, int peer)
{
    error_note("a new connection was reset");
    return network_fail_cut(net, peer);
}

/* A greeting's lane is the network's lane and the socket's number in it. */
static rdl_status connect_socket(network *net, contact *c, greeting *g)
{
    network_lane lane = (network_lane)(g->lane / STRIPE_MOST_WIRES);
    channel *ch = &c->lanes[lane];
    if (ch->dials[g->lane % STRIPE_MOST_WIRES] == DIAL_ANSWERED)
        return fail_replaced(net, c->rank);
    c->fabric = g->dialing ? g->said.answer.fabric : g->said.claim.fabric;
    ch->dials[g->lane % STRIPE_MOST_WIRES] = g->dialing ? DIAL_OVER : DIAL_ANSWERED;
    ch->sockets[g->lane % STRIPE_MOST_WIRES] = g->wire;
    g->wire = NULL;
    return ++ch->socket_count == sockets_of(net, lane) ? complete_channel(net, c, lane) : RDL_OK;
}

static rdl_status take_call(network *net, greeting *g)
{
    uint32_t lane = g->lane / STRIPE_MOST_WIRES;
    uint32_t number = g->lane % STRIPE_MOST_WIRES;
    if (g->peer < 0 || g->peer >= net->size || g->peer == net->rank || lane >= NETWORK_LANES ||
        (int)number >= sockets_of(net, (network_lane)lane))
        return RDL_OK;
    contact *c = NULL;
    TRY(find_contact(net, g->peer, &c));
    const channel *ch = &c->lanes[lane];
    if (ch->dials[number] == DIAL_ANSWERED)
        return fail_replaced(net, g->peer);
    bool exists = ch->sockets[number] || ch->socket_count == sockets_of(net, (network_lane)lane);
    bool accepted = !exists && !(ch->dials[number] == DIAL_RINGING && net->rank < g->peer);
    return greeting_answer(g, &net->own, accepted) && accepted ? connect_socket(net, c, g) : RDL_OK;
}

static void end_dial(network *net, contact *c, uint32_t lane, greeting_state state)
{
    dial_state *dial = &c->lanes[lane / STRIPE_MOST_WIRES].dials[lane % STRIPE_MOST_WIRES];
    if (*dial != DIAL_RINGING || state == GREETING_PENDING)
        return;
    /* A peer that declines has its own call on the way, but may die or leave before that is made.
     */
    bool again = state == GREETING_DROPPED || state == GREETING_DECLINED;
    *dial = again ? DIAL_WANTED : DIAL_OVER;
    net->has_wanted_dials |= again;
    if (!again)
        (void)snprintf(c->unreachable, sizeof c->unreachable, "%s", rdl_last_error());
}

static rdl_status place_dials(network *net)
{
    bool wanted = net->has_wanted_dials;
    net->has_wanted_dials = false;
    for (contact *c = wanted ? net->contact_list : NULL; c; c = c->next) {
        for (uint32_t lane = 0; lane < NETWORK_LANES * STRIPE_MOST_WIRES; lane++) {
            dial_state *dial = &c->lanes[lane / STRIPE_MOST_WIRES].dials[lane % STRIPE_MOST_WIRES];
            greeting_state state = GREETING_PENDING;
            if (*dial != DIAL_WANTED)
                continue;
            *dial = DIAL_RINGING;
            TRY(lobby_dial(&net->lobby, &net->directory->ranks[c->rank].listens, c->rank, lane, 0,
                           &state));
            end_dial(net, c, lane, state);
        }
    }
    return RDL_OK;
}

rdl_status switchboard_serve(network *net)
{
    TRY(place_dials(net));
    for (;;) {
        visitor *v = NULL;
        TRY(lobby_next(&net->lobby, &v));
        if (!v)
            return RDL_OK;
        greeting *g = &v->greeting;
        rdl_status status = RDL_OK;
        if (!g->dialing)
            status = take_call(net, g);
        else if (g->state == GREETING_ACCEPTED)
            status = connect_socket(net, net->contacts[g->peer], g);
        else
            end_dial(net, net->contacts[g->peer], g->lane, g->state);
        visitor_free(v);
        TRY(status);
    }
}

void switchboard_close_wires(network *net)
{
    for (contact *c = net->contact_list, *next = NULL; c; c = next) {
        for (channel *ch = c->lanes; ch < c->lanes + NETWORK_LANES; ch++) {
            if (ch->whole)
                ch->whole->ops->close(ch->whole);
            for (int i = 0; i < STRIPE_MOST_WIRES && !ch->whole; i++)
                if (ch->sockets[i])
                    ch->sockets[i]->ops->close(ch->sockets[i]);
        }
        line_close(&c->news);
        next = c->next;
        free(c);
    }
    free(net->contacts);
}

static void want(network *net, contact *c, network_lane lane)
{
    for (int i = 0; i < sockets_of(net, lane); i++) {
        if (c->lanes[lane].dials[i] == DIAL_NONE) {
            c->lanes[lane].dials[i] = DIAL_WANTED;
            net->has_wanted_dials = true;
            operator_wake(net);
        }
    }
}

static rdl_status ask_for(network *net, int peer, network_lane lane, wire **w)
{
    contact *c = NULL;
    TRY(find_contact(net, peer, &c));
    *w = lane == LANE_NEWS ? c->news.wire : c->lanes[lane].whole;
    if (!*w && *c->unreachable)
        return error_set(RDL_PEER_LOST, "%s", c->unreachable);
    want(net, c, lane);
    if (lane == LANE_MESSAGES)
        want(net, c, LANE_NEWS);
    return RDL_OK;
}

rdl_status network_wire(network *net, int peer, network_lane lane, wire **w)
{
    (void)pthread_mutex_lock(&net->lock);
    rdl_status status = ask_for(net, peer, lane, w);
    (void)pthread_mutex_unlock(&net->lock);
    return status;
}
