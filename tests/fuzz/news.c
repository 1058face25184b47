/* A running rank's network: the greetings of the calls that it makes and takes, and the gossip on
 * its lines. This stands in for the operator's thread, so that an input always runs the same. */
#include <stdlib.h>

#include "join/journal.h"
#include "join/net/state.h"
#include "lone_rank.h"
#include "scripted_peers.h"

enum {
    MOST_TURNS = 16,
    OWN_CALLS = 3
};

static const call sum = {RDL_ALL_REDUCE, RDL_FLOAT32, .count = 100};

static network *open_network(const settings *resolved, roster *r, int sockets)
{
    address own = scripted_job.hosts[0];
    bool taken = false;
    network *net = calloc(1, sizeof *net);
    CHECK(net);
    *net = (network){.rank = r->rank,
                     .size = r->size,
                     .roster = r,
                     .alarm = -1,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .directory = calloc(1, directory_bytes(r->size)),
                     .contacts = calloc(LONE_RANK_SIZE, sizeof(contact *)),
                     .gossip.counts = calloc(LONE_RANK_SIZE, sizeof(uint64_t))};
    CHECK(net->directory && net->contacts && net->gossip.counts);
    net->directory->sockets = sockets;
    CHECK(credentials_create(&scripted_job, resolved, r->rank, &net->own) == RDL_OK);
    CHECK(lobby_open(&net->lobby, &net->own) == RDL_OK);
    CHECK(lobby_listen(&net->lobby, &own, &taken) == RDL_OK);
    return net;
}

static void serve(network *net)
{
    (void)is_ok(switchboard_serve(net));
    for (contact *c = net->contact_list; c; c = c->next)
        if (c->news.wire)
            gossip_hear(net, c);
    gossip_tell(net);
}

/* The first byte says which lanes to the next rank this one dials, and on how many sockets. */
void fuzz_one(input in)
{
    settings resolved = quiet_settings();
    unsigned mode = take_byte(&in);
    roster r;
    lone_rank_open(&resolved, &r);
    peers_begin(in, 0);
    network *net = r.network = open_network(&resolved, &r, mode & 0x80 ? 2 : 1);
    for (int i = 0; i < OWN_CALLS; i++)
        (void)journal_note(&r, &sum);
    for (network_lane lane = LANE_NEWS; lane < NETWORK_LANES; lane++)
        if (mode >> lane & 1)
            CHECK(network_wire(net, LONE_RANK + 1, lane, &(wire *){NULL}) == RDL_OK);
    serve(net);
    for (int turn = 0; turn < MOST_TURNS && peers_go_on(); turn++)
        serve(net);
    if (is_ok(journal_check(&r)) && journal_calls(&r, LONE_RANK + 1) == OWN_CALLS)
        fuzz_succeeded();
    gossip_say_farewell(net);
    network_close(net);
    peers_end();
    roster_close(&r);
}

static void seed_calls(const call *last)
{
    settings resolved = quiet_settings();
    journal_line lines[OWN_CALLS];
    roster r;
    lone_rank_open(&resolved, &r);
    for (int i = 0; i < OWN_CALLS; i++)
        CHECK(journal_read(r.self, journal_note(&r, i + 1 < OWN_CALLS ? &sum : last).number,
                           &lines[i]));
    roster_close(&r);
    seed_frame(FRAME_JOURNAL, lines, sizeof lines);
}

void fuzz_seeds(void)
{
    const uint64_t calls = OWN_CALLS;
    const uint64_t head_count[] = {3, OWN_CALLS};
    seed_byte(1 << LANE_NEWS);
    seed_byte(PEER_HANGS_UP);
    seed_answer();
    seed_calls(&sum);
    seed_frame(FRAME_ROLL_CALL, &calls, sizeof calls);
    seed_frame(FRAME_COUNT, head_count, sizeof head_count);
    seed_text(NEXT_TURN);
    seed_frame(FRAME_LEFT, &calls, sizeof calls);
    seed_end(true);

    seed_byte(0);
    seed_byte(PEER_TRICKLES);
    seed_claim(LONE_RANK + 1, LONE_RANK, LANE_NEWS);
    seed_calls(&(call){RDL_REDUCE, RDL_INT32, RDL_MAX, .root = 2, .count = 7});
    seed_end(false);

    seed_byte(0x80);
    for (uint32_t socket = 0; socket < 2; socket++) {
        seed_byte(0);
        seed_claim(0, LONE_RANK, LANE_COLLECTIVES * STRIPE_MOST_WIRES + socket);
        seed_text(NEXT_PART);
    }
    seed_byte(0);
    seed_claim(0, LONE_RANK, LANE_NEWS);
    seed_frame(FRAME_VERDICT, &(verdict){RDL_PEER_LOST, .lost = 3, .text = "lost"},
               sizeof(verdict));
    seed_end(false);
}
