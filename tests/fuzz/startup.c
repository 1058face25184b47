/* Start-up, as rank 0 and as another, on one host and across hosts: hellos, verdicts and the files
 * that come with them, greetings, the frames of a line, applications and the directory. Also
 * the two ends of a newcomer's petition. */
#include <stdlib.h>
#include <string.h>

#include "algo/algorithm.h"
#include "join/net/reception.h"
#include "join/net/state.h"
#include "scripted_peers.h"

enum {
    SIZE = 3,
    AS_GUEST = 1,
    ACROSS_HOSTS = 2,
    LATER = 4
};

static rdl_status take_no_place(void *context)
{
    (void)context;
    return RDL_OK;
}

static rendezvous_request request_of(int rank)
{
    static settings resolved;
    resolved = quiet_settings();
    resolved.timeout = 2 * SECOND;
    resolved.warn_after = SECOND;
    return (rendezvous_request){.invitation = scripted_job,
                                .rank = rank,
                                .size = SIZE,
                                .settings = &resolved,
                                .take_place = take_no_place};
}

/* Whatever a rank is told of its peers, it must be able to name them. */
static bool join_on_host(const rendezvous_request *request)
{
    roster r;
    bool joined = is_ok(rendezvous_join(request, &r));
    if (joined && request->rank == 0)
        CHECK(roster_fail_lost(&r, 1) == RDL_PEER_LOST);
    roster_close(&r);
    return joined;
}

static void use_placement(const placement *p)
{
    CHECK(p->hosts >= 1 && p->hosts <= SIZE && p->most_on_a_host * p->hosts >= SIZE);
    for (int rank = 0; p->host_of && rank < SIZE; rank++)
        CHECK(p->host_of[rank] >= 0 && p->host_of[rank] < p->hosts);
    algorithm_context choice = {.size = SIZE,
                                .hosts = p->hosts,
                                .host_of = p->host_of,
                                .slot = 1 << 19,
                                .latency = p->latency};
    CHECK(algorithm_choose(&choice, &(call){RDL_ALL_REDUCE, RDL_FLOAT32, .count = 1 << 24}));
}

static bool join_across_hosts(const rendezvous_request *request)
{
    network *net = NULL;
    bool joined = is_ok(network_muster(request, &net));
    if (joined) {
        use_placement(&network_map_of(net)->placement);
        joined = is_ok(request->rank == 0 ? muster_host_finish(net, RDL_OK)
                                          : muster_guest_finish(net, RDL_OK));
    }
    network_close(net);
    return joined;
}

static bool admit_newcomers(const rendezvous_request *request)
{
    reception *r = NULL;
    int32_t keys[RECEPTION_MOST_WAITING];
    int count = 0;
    CHECK(reception_open(&scripted_job, request->settings, scripted_job.hosts, true, &r) == RDL_OK);
    bool admitted = is_ok(reception_poll(r, MILLISECOND, keys, &count)) && count > 0;
    for (int i = 0; i < count; i++)
        reception_admit(r, i, &(admission){.size = SIZE + count, .rank = SIZE + i});
    (void)peers_go_on();
    admitted &= is_ok(reception_check(r));
    reception_confirm(r);
    reception_close(r);
    return admitted;
}

static bool join_later(const rendezvous_request *request)
{
    petition *p = NULL;
    admission a;
    invitation grown;
    bool joined = is_ok(petition_open(request, 0, &p, &a));
    CHECK(!joined || (a.rank > 0 && a.rank < a.size && a.size <= ROSTER_MAX_RANKS));
    joined = joined &&
             is_ok(invitation_derive(&scripted_job, a.salt, a.rank_0, request->settings, false,
                                     &grown)) &&
             is_ok(petition_check(p)) && is_ok(petition_await_verdict(p));
    petition_close(p);
    return joined;
}

void fuzz_one(input in)
{
    unsigned mode = take_byte(&in);
    rendezvous_request request = request_of(mode & AS_GUEST ? 1 : 0);
    peers_begin(in, roster_bytes(SIZE));
    bool (*const later)(const rendezvous_request *) =
        mode & AS_GUEST ? join_later : admit_newcomers;
    if ((mode & LATER ? later : mode & ACROSS_HOSTS ? join_across_hosts : join_on_host)(&request))
        fuzz_succeeded();
    peers_end();
}

static void seed_message(int files, const void *message, size_t bytes)
{
    seed_byte((unsigned)files);
    seed_add(message, bytes);
    seed_text(NEXT_MESSAGE);
}

static application application_of(int rank)
{
    rendezvous_request request = request_of(rank);
    application a = {.machine = 1, .host = (uint64_t)rank, .listens = scripted_job.hosts[0]};
    protocol_write_hello(&request, &a.hello);
    a.hello.identity.process = (uint64_t)rank;
    return a;
}

static void seed_on_host(const verdict *last)
{
    seed_byte(0);
    for (int rank = 1; rank < SIZE; rank++) {
        application a = application_of(rank);
        seed_byte(0);
        seed_message(1, &a.hello, sizeof a.hello);
        seed_text(NEXT_TURN);
        seed_message(0, last, sizeof *last);
        seed_text(NEXT_PART);
    }
    seed_end(last->status == RDL_OK);

    seed_byte(AS_GUEST);
    seed_byte(0);
    seed_message(1 + SIZE, &(verdict){.status = RDL_OK}, sizeof(verdict));
    seed_message(0, last, sizeof *last);
    seed_end(last->status == RDL_OK);
}

static void seed_across_hosts(const verdict *last)
{
    directory *d = calloc(1, directory_bytes(SIZE));
    CHECK(d);
    d->sockets = 1;
    seed_byte(ACROSS_HOSTS);
    for (int rank = 1; rank < SIZE; rank++) {
        application a = application_of(rank);
        d->ranks[rank] = (listing){.listens = a.listens, .host = rank};
        seed_byte(0);
        seed_claim(rank, 0, MUSTER_LANE);
        seed_frame(FRAME_APPLICATION, &a, sizeof a);
        seed_text(NEXT_TURN);
        seed_frame(FRAME_VERDICT, last, sizeof *last);
        seed_text(NEXT_PART);
    }
    application twin = application_of(1); /* it applies only in the second round */
    seed_byte(0);
    seed_claim(1, 0, MUSTER_LANE);
    seed_text(NEXT_TURN);
    seed_frame(FRAME_APPLICATION, &twin, sizeof twin);
    seed_end(last->status == RDL_OK);

    seed_byte(ACROSS_HOSTS | AS_GUEST);
    seed_byte(PEER_TRICKLES);
    seed_answer();
    seed_frame(FRAME_DIRECTORY, d, directory_bytes(SIZE));
    seed_frame(FRAME_VERDICT, last, sizeof *last);
    seed_end(last->status == RDL_OK);
    free(d);
}

static void seed_newcomers(const verdict *last)
{
    seed_byte(LATER);
    for (int32_t key = 0; key < 2; key++) {
        seed_byte(0);
        seed_claim(-1, 0, MUSTER_LANE);
        seed_frame(FRAME_PETITION, &key, sizeof key);
        seed_text(NEXT_PART);
    }
    seed_end(true);

    seed_byte(LATER | AS_GUEST);
    seed_byte(0);
    seed_answer();
    seed_frame(FRAME_ADMISSION, &(admission){.size = SIZE, .rank = SIZE - 1}, sizeof(admission));
    seed_text(NEXT_TURN);
    seed_frame(FRAME_VERDICT, last, sizeof *last);
    seed_end(last->status == RDL_OK);
}

void fuzz_seeds(void)
{
    static const verdict endings[] = {
        {.status = RDL_OK}, {RDL_OUT_OF_MEMORY, .text = "no"}, {.status = RDL_ABORTED}};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        seed_on_host(&endings[i]);
        seed_across_hosts(&endings[i]);
        seed_newcomers(&endings[i]);
    }
}
