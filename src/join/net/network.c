#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "join/journal.h"
#include "join/net/door.h"
#include "join/net/state.h"

const char *network_absence(void)
{
    return NULL;
}

static uint64_t machine_key(void)
{
    char boot[64] = "";
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, boot, sizeof boot - 1) < 0)
        boot[0] = 0;
    if (fd >= 0)
        (void)close(fd);
    return hash_add_text(0, boot);
}

/* Ranks can share memory if they can reach each other's abstract sockets, which belong to a network
 * namespace. Machines cloned from one snapshot may have the same boot id, but rarely one name. */
static uint64_t host_key(const rendezvous_request *request, uint64_t machine)
{
    char name[256] = "";
    struct stat namespace = {.st_ino = 0};
    (void)gethostname(name, sizeof name - 1);
    (void)stat("/proc/thread-self/ns/net", &namespace);
    uint64_t key = hash_add(hash_add(hash_add_text(machine, name), namespace.st_ino), geteuid());
    return request->settings->transport >= TRANSPORT_TCP ? hash_add(key, (uint64_t)request->rank)
                                                         : key;
}

static rdl_status listen_for_peers(network *net, const rendezvous_request *request, address *where)
{
    const invitation *job = &request->invitation;
    bool taken = false;
    if (*request->settings->interface)
        TRY(address_choose(request->settings->interface, where));
    else if (job->exact && address_is_loopback(&job->hosts[0]))
        *where = job->hosts[0];
    where->port = 0;
    TRY(lobby_open(&net->lobby, &net->own));
    return lobby_listen(&net->lobby, where, &taken);
}

static rdl_status prepare_muster(network *net, const rendezvous_request *request)
{
    muster *m = &net->muster;
    size_t size = (size_t)net->size;
    bool hosts = net->rank == 0;
    m->request = request;
    m->time = protocol_patience(request);
    m->roll = (attendance){.request = request, .own = &m->own.hello, .time = &m->time};
    protocol_write_hello(request, &m->own.hello);
    memset(m->own.hello.secret, 0, sizeof m->own.hello.secret);
    m->own.machine = machine_key();
    m->own.host = host_key(request, m->own.machine);
    net->directory = calloc(1, directory_bytes(net->size));
    net->host_of = calloc(size, sizeof *net->host_of);
    m->lines = calloc(hosts ? 2 * size : 1, sizeof *m->lines);
    if (hosts) {
        m->roll.missing = calloc(size, sizeof *m->roll.missing);
        m->applications = calloc(size, sizeof *m->applications);
        m->watched = calloc(2 * size + 1, sizeof *m->watched);
    }
    if (!net->directory || !net->host_of || !m->lines ||
        (hosts && (!m->roll.missing || !m->applications || !m->watched)))
        return error_no_memory("start-up");
    m->line_count = hosts ? 2 * net->size : 1;
    TRY(listen_for_peers(net, request, &m->own.listens));
    if (request->door && !*request->door)
        TRY(door_open(m->own.listens, request->door));
    m->own.door = request->door ? door_port(*request->door) : 0;
    return lobby_open(&m->hall, &net->own);
}

void muster_close(muster *m)
{
    lobby_close(&m->hall);
    for (int i = 0; i < m->line_count; i++)
        line_close(&m->lines[i]);
    free(m->lines);
    free(m->roll.missing);
    free(m->applications);
    free(m->watched);
    *m = (muster){.request = NULL};
}

static rdl_status read_directory(network *net)
{
    const directory *d = net->directory;
    placement *p = &net->map.placement;
    uint16_t ranks_on[ROSTER_MAX_RANKS] = {0};
    bool sound = d->sockets >= 1 && d->sockets <= STRIPE_MOST_WIRES && d->latency >= 0;
    for (int rank = 0; rank < net->size && sound; rank++) {
        int host = net->host_of[rank] = d->ranks[rank].host;
        sound = host >= 0 && host <= p->hosts;
        net->map.run = hash_add(hash_add(net->map.run, d->ranks[rank].listens.port),
                                (uint64_t)d->ranks[rank].pid);
        p->hosts += host == p->hosts;
        if (sound && ++ranks_on[host] > p->most_on_a_host)
            p->most_on_a_host = ranks_on[host];
    }
    if (!sound)
        return error_set(RDL_MISMATCH, "rank 0 has sent a directory that makes no sense");
    p->host_of = p->hosts > 1 ? net->host_of : NULL;
    p->ranks = net->size;
    p->latency = d->latency;
    net->map.crowded = d->ranks[net->rank].crowded;
    net->map.own = d->ranks[net->rank].listens;
    return RDL_OK;
}

rdl_status network_muster(const rendezvous_request *request, network **made)
{
    network *net = *made = calloc(1, sizeof *net);
    if (!net)
        return error_no_memory("a communicator");
    *net = (network){.rank = request->rank,
                     .size = request->size,
                     .warn_after = request->settings->warn_after,
                     .log = (log_level)request->settings->log,
                     .timeout = request->settings->timeout,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (net->alarm < 0)
        return error_from_errno("cannot make an eventfd");
    if (request->settings->transport == TRANSPORT_FABRIC && fabric_absence())
        return error_set(RDL_UNSUPPORTED, "the transport fabric is missing: %s", fabric_absence());
    TRY(credentials_create(&request->invitation, request->settings, net->rank, &net->own));
    TRY(prepare_muster(net, request));
    TRY(net->rank == 0 ? muster_as_host(net) : muster_as_guest(net));
    return read_directory(net);
}

const network_map *network_map_of(const network *net)
{
    return &net->map;
}

address network_address_of(const network *net, int rank)
{
    address a = net->directory->ranks[rank].listens;
    a.port = 0;
    return a;
}

rdl_status network_interruption(network *net)
{
    return net->rank == 0 ? muster_host_news(net) : muster_guest_news(net);
}

static rdl_status unreachable(const network *net, int peer, rdl_status status, const char *how)
{
    const listing *l = &net->directory->ranks[peer];
    char host[ADDRESS_TEXT_BYTES];
    address_format(&l->listens, host);
    return error_set(status, "rank %d (process %d on %s, port %d) %s rank %d: %s", peer, l->pid,
                     host, l->listens.port, how, net->rank, rdl_last_error());
}

/* Each rank dials those after it, all at once, and is dialled by those before. */
static rdl_status reach_neighbours(network *net)
{
    for (waiter patient = waiter_start(NULL, true);; waiter_pause(&patient)) {
        int awaited = -1;
        for (int distance = 1; distance < net->size; distance *= GOSSIP_STRIDE) {
            int peer = (net->rank + distance) % net->size;
            wire *w = NULL;
            if (network_wire(net, peer, LANE_NEWS, &w) != RDL_OK)
                return unreachable(net, peer, RDL_SYSTEM_ERROR, "is unreachable from");
            /* A line that was reset is not dialled again, and the muster does not show it. */
            if (roster_state(net->roster, peer) == MEMBER_DEAD) {
                error_note("the connection ended during start-up");
                return unreachable(net, peer, RDL_PEER_LOST, "died, gave up or is cut off from");
            }
            awaited = w ? awaited : peer;
        }
        if (awaited < 0)
            return RDL_OK;
        TRY(protocol_interruption(net->muster.request));
        TRY(network_interruption(net));
        TRY(roster_error(net->roster));
        if (clock_now() > net->muster.time.deadline)
            return error_set(RDL_TIMEOUT, "start-up timed out: rank %d does not answer", awaited);
    }
}

static rdl_status connect_news(network *net, roster *r)
{
    net->roster = r;
    if (net->muster.request->settings->transport == TRANSPORT_FABRIC) {
        char local[ADDRESS_TEXT_BYTES];
        address_format(&net->map.own, local);
        TRY(fabric_open(local, net->rank, net->own.fabric_key, &net->fabric, &net->own.fabric));
    }
    TRY(operator_start(net));
    return reach_neighbours(net);
}

rdl_status network_start(network *net, roster *r, rdl_status so_far)
{
    if (so_far == RDL_OK && net->map.placement.hosts > 1)
        so_far = connect_news(net, r);
    rdl_status status =
        net->rank == 0 ? muster_host_finish(net, so_far) : muster_guest_finish(net, so_far);
    muster_close(&net->muster);
    return status;
}

void network_identify(network *net, int rank)
{
    const listing *l = &net->directory->ranks[rank];
    member_identity *who = &net->roster->members[rank]->identity;
    char host[ADDRESS_TEXT_BYTES];
    address_format(&l->listens, host);
    who->pid = l->pid;
    memcpy(who->host, host, strnlen(host, sizeof who->host - 1));
}

rdl_status network_fail_cut(network *net, int peer)
{
    return roster_fail_naming(net->roster, unreachable(net, peer, RDL_PEER_LOST, "is cut off from"),
                              peer);
}

rdl_status network_fail_broken(network *net, int peer)
{
    roster *r = net->roster;
    if (roster_state(r, peer) != MEMBER_PRESENT || roster_find_dead(r) >= 0)
        return journal_fail_lost(r, peer);
    return roster_fail_naming(
        r, unreachable(net, peer, RDL_PEER_LOST, "died, left or is cut off from"), peer);
}

void network_spread(network *net, uint64_t roll_call)
{
    if (roll_call > 0)
        atomic_store(&net->roll_call, roll_call);
    operator_wake(net);
}

void network_leave(network *net)
{
    operator_stop(net);
}

void network_close(network *net)
{
    operator_stop(net);
    muster_close(&net->muster);
    lobby_close(&net->lobby);
    switchboard_close_wires(net);
    if (net->fabric)
        fabric_close(net->fabric);
    credentials_destroy(&net->own);
    if (net->alarm >= 0)
        (void)close(net->alarm);
    (void)pthread_mutex_destroy(&net->lock);
    free(net->directory);
    free(net->host_of);
    free(net->watched);
    free(net->gossip.counts);
    free(net);
}
