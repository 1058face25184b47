/* A running rank's network: the greetings of the calls that it makes and takes, the gossip on its
 * lines, and the stances of a shrink. This stands in for the operator's thread, so that an input
 * always runs the same. */
#include <stdlib.h>

#include "join/council.h"
#include "join/journal.h"
#include "join/net/state.h"
#include "lone_rank.h"
#include "scripted_peers.h"

enum {
    MOST_TURNS = 16,
    OWN_CALLS = 3,
    MOST_STEPS = 40,
    CANDIDATE = 77,
    SHRINKS = 0x40,
    STRIPES = 0x80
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

/* The low bits of `mode` are the lanes to the next rank that this one dials. */
static bool trade_news(network *net, unsigned mode)
{
    roster *r = net->roster;
    for (int i = 0; i < OWN_CALLS; i++)
        (void)journal_note(r, &sum);
    for (network_lane lane = LANE_NEWS; lane < NETWORK_LANES; lane++)
        if (mode >> lane & 1)
            CHECK(network_wire(net, LONE_RANK + 1, lane, &(wire *){NULL}) == RDL_OK);
    serve(net);
    for (int turn = 0; turn < MOST_TURNS && peers_go_on(); turn++)
        serve(net);
    CHECK(roster_lost(r) < r->size);
    bool agree = is_ok(journal_check(r)) && journal_calls(r, LONE_RANK + 1) == OWN_CALLS;
    gossip_say_farewell(net);
    return agree;
}

/* The input has those who call at this rank's door, and then those whom it calls. */
static bool hold_council(network *net, settings resolved, input in)
{
    council c;
    council_order order = COUNCIL_WAIT;
    door *d = NULL;
    resolved.shrink_timeout = 300 * MILLISECOND;
    peers_begin(take_until(&in, NEXT_MESSAGE), 0);
    CHECK(door_open(scripted_job.hosts[0], &d) == RDL_OK);
    CHECK(council_open(&c, net->roster, d, 0, 0, &resolved) == RDL_OK);
    (void)is_ok(doorstep_serve(c.doorstep));
    peers_begin(in, 0);
    for (int step = 0;
         step < MOST_STEPS && is_ok(council_step(&c, &order)) && order <= COUNCIL_BUILD; step++) {
        CHECK(!rank_set_has(&c.own.out, LONE_RANK) && c.own.out_count < LONE_RANK_SIZE);
        if (order == COUNCIL_BUILD)
            council_report(&c, CANDIDATE);
        council_wait(&c);
    }
    council_close(&c);
    door_release(d);
    return order == COUNCIL_ADOPT && c.own.out_count == 0;
}

void fuzz_one(input in)
{
    settings resolved = quiet_settings();
    unsigned mode = take_byte(&in);
    roster r;
    lone_rank_open(&resolved, &r);
    peers_begin(in, 0);
    network *net = r.network = open_network(&resolved, &r, mode & STRIPES ? 2 : 1);
    if (mode & SHRINKS ? hold_council(net, resolved, in) : trade_news(net, mode))
        fuzz_succeeded();
    network_close(net);
    peers_end();
    roster_close(&r);
}

/* A peer that goes through a shrink, with or without rank 0. */
static void seed_stances(bool without_0)
{
    static const stance_stage stages[] = {STANCE_WAITING, STANCE_BUILDING, STANCE_BUILT,
                                          STANCE_MOVED_ON};
    seed_byte(0);
    seed_answer();
    for (int i = 0; i < 4 - without_0; i++) {
        stance said = {stages[i], without_0, .successor = CANDIDATE, .out.words[0] = without_0};
        seed_frame(FRAME_STANCE, &said, sizeof said);
        seed_text(NEXT_TURN);
    }
    seed_text(NEXT_PART);
}

static void seed_shrinks(void)
{
    for (int without_0 = 0; without_0 < 2; without_0++) {
        seed_byte(SHRINKS);
        seed_byte(0);
        seed_claim(2, LONE_RANK, DOOR_LANE);
        seed_text(NEXT_MESSAGE);
        if (without_0) {
            seed_byte(PEER_REFUSES);
            seed_text(NEXT_PART);
            seed_stances(true);
        }
        seed_stances(without_0);
        seed_end(!without_0);
    }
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
    seed_shrinks();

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

    seed_byte(STRIPES);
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
