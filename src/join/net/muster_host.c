/* The muster as rank 0 sees it. */
#include <stdlib.h>
#include <string.h>

#include "join/net/state.h"
#include "link/tcp.h"

enum {
    /* One TCP connection rarely carries more, and clouds often cap it there. */
    MEGABITS_A_SOCKET = 25000,
    MOST_AUTOMATIC_SOCKETS = 4
};

static void turn_away(muster *m, line *l)
{
    verdict v = verdict_of(attendance_result(&m->roll));
    line_send(l, FRAME_VERDICT, &v, sizeof v);
    line_close(l);
}

static void hear_caller(network *net, line *l)
{
    muster *m = &net->muster;
    application guest = {.machine = 0};
    frame f;
    if (!line_receive(l, &f)) {
        attendance_fail(&m->roll, line_trouble(l));
        if (l->ended)
            line_close(l);
        return;
    }
    bool whole = frame_is(&f, FRAME_APPLICATION, &guest, sizeof guest);
    if (!attendance_admit(&m->roll, &guest.hello, whole)) {
        turn_away(m, l);
        return;
    }
    m->applications[guest.hello.rank] = guest;
    m->lines[guest.hello.rank] = *l;
    *l = (line){.wire = NULL};
}

static void hear_rank(muster *m, int rank)
{
    line *l = &m->lines[rank];
    int pid = m->applications[rank].hello.identity.pid;
    verdict v;
    frame f;
    (void)line_flush(l);
    while (line_receive(l, &f))
        attendance_hear(&m->roll, rank, pid, frame_is(&f, FRAME_VERDICT, &v, sizeof v) ? &v : NULL);
    attendance_fail(&m->roll, line_trouble(l));
    if (l->ended)
        attendance_fail(
            &m->roll, error_set(RDL_PEER_LOST,
                                "rank %d (process %d) died, gave up or was cut off during start-up",
                                rank, pid));
}

static rdl_status seat_callers(network *net)
{
    muster *m = &net->muster;
    for (visitor *v = NULL;; visitor_free(v)) {
        TRY(lobby_next(&m->hall, &v));
        if (!v)
            return RDL_OK;
        int place = net->size;
        while (place < m->line_count && m->lines[place].wire)
            place++;
        if (!v->greeting.dialing && v->greeting.lane == MUSTER_LANE && place < m->line_count &&
            greeting_answer(&v->greeting, &net->own, true)) {
            m->lines[place].wire = v->greeting.wire;
            v->greeting.wire = NULL;
        }
    }
}

/* poll() refuses more entries than the process may have descriptors, so only open lines count. */
static void serve(network *net, int64_t until)
{
    muster *m = &net->muster;
    bool listening = m->hall.own != NULL;
    nfds_t count = 0;
    for (int i = 0; i < m->line_count; i++)
        if (m->lines[i].wire)
            m->watched[count++] = line_interest(&m->lines[i]);
    m->watched[count] = (struct pollfd){.fd = listening ? m->hall.fd : -1, .events = POLLIN};
    int64_t soon = clock_deadline(SECOND);
    (void)poll(m->watched, count + 1, socket_poll_timeout(until < soon ? until : soon));
    count = 0;
    for (int i = 0; i < m->line_count; i++) {
        if (!m->lines[i].wire || !m->watched[count++].revents)
            continue;
        if (i < net->size)
            hear_rank(m, i);
        else
            hear_caller(net, &m->lines[i]);
    }
    rdl_status status = listening ? seat_callers(net) : RDL_OK;
    attendance_fail(&m->roll, status);
    if (status != RDL_OK)
        m->time.deadline = 0;
    for (int rank = 1; rank < net->size && m->roll.failure != RDL_OK; rank++)
        turn_away(m, &m->lines[rank]);
}

static rdl_status end_round(network *net)
{
    muster *m = &net->muster;
    for (int64_t until = 0; attendance_goes_on(&m->roll, m->hall.own != NULL, &until);)
        serve(net, until);
    for (int i = 1; i < m->line_count && m->roll.failure != RDL_OK; i++)
        turn_away(m, &m->lines[i]);
    return attendance_result(&m->roll);
}

rdl_status muster_listen(lobby *hall, address where, uint16_t port, int *taken)
{
    for (*taken = 0; *taken < MUSTER_PORTS; ++*taken) {
        where.port = (uint16_t)(port + 1 + *taken);
        bool in_use = false;
        TRY(lobby_listen(hall, &where, &in_use));
        if (!in_use)
            return RDL_OK;
    }
    return error_set(RDL_SYSTEM_ERROR,
                     "cannot listen for other ranks: ports %d to %d are all in use (MASTER_PORT "
                     "and ROUNDEL_RENDEZVOUS are the environment variables that bear on it)",
                     port + 1, port + MUSTER_PORTS);
}

/* Where the other hosts have found this one. */
static address own_address(const network *net)
{
    const muster *m = &net->muster;
    address found = lobby_local_address(m->lines[1].wire);
    for (int rank = 2; rank < net->size && address_is_loopback(&found); rank++)
        found = lobby_local_address(m->lines[rank].wire);
    return found;
}

static bool machine_is_crowded(const network *net, int first)
{
    const application *all = net->muster.applications;
    cpu_set_t cores = all[first].hello.cores;
    int ranks = 0;
    for (int rank = first; rank < net->size; rank++) {
        if (all[rank].machine == all[first].machine) {
            CPU_OR(&cores, &cores, &all[rank].hello.cores);
            ranks++;
        }
    }
    return CPU_COUNT(&cores) < ranks;
}

static listing list_rank(const network *net, int rank, const address *here, int *hosts)
{
    const application *all = net->muster.applications;
    const listing *listed = net->directory->ranks;
    listing l = {
        .listens = all[rank].listens, .door = all[rank].door, .pid = all[rank].hello.identity.pid};
    /* A rank beside rank 0 has seen only loopback. It listens on every interface unless told. */
    if (address_is_any(&l.listens) ||
        (address_is_loopback(&l.listens) && !*net->muster.request->settings->interface))
        memcpy(l.listens.ip, here->ip, sizeof here->ip);
    int on_host = 0;
    int on_machine = 0;
    while (all[on_host].host != all[rank].host)
        on_host++;
    while (all[on_machine].machine != all[rank].machine)
        on_machine++;
    l.host = on_host < rank ? listed[on_host].host : (*hosts)++;
    l.crowded = on_machine < rank ? listed[on_machine].crowded : machine_is_crowded(net, rank);
    return l;
}

static void write_directory(network *net)
{
    muster *m = &net->muster;
    directory *d = net->directory;
    address here = own_address(net);
    int hosts = 0;
    for (int rank = 0; rank < net->size; rank++) {
        d->ranks[rank] = list_rank(net, rank, &here, &hosts);
        int64_t latency = rank > 0 ? tcp_round_trip(m->lines[rank].wire->fd) / 2 : 0;
        d->latency = latency > d->latency ? latency : d->latency;
    }
    const settings *s = m->request->settings;
    int64_t sockets = hosts > 1 ? address_megabits(&d->ranks[0].listens) / MEGABITS_A_SOCKET : 1;
    sockets = sockets < MOST_AUTOMATIC_SOCKETS ? sockets : MOST_AUTOMATIC_SOCKETS;
    sockets = s->sockets ? s->sockets : sockets;
    d->sockets = sockets < 1 || s->transport == TRANSPORT_FABRIC ? 1 : sockets;
}

/* In the next round, a second caller for some rank would pass for that rank. */
static void turn_away_latecomers(network *net)
{
    muster *m = &net->muster;
    verdict v = verdict_of(
        error_set(RDL_MISMATCH, "all ranks have joined already: each needs a number of its own"));
    for (int i = net->size; i < m->line_count; i++) {
        line_send(&m->lines[i], FRAME_VERDICT, &v, sizeof v);
        line_close(&m->lines[i]);
    }
}

rdl_status muster_as_host(network *net)
{
    muster *m = &net->muster;
    int taken = 0;
    const invitation *job = &m->request->invitation;
    TRY(muster_listen(&m->hall, job->exact ? job->hosts[0] : (address){.port = 0}, job->port,
                      &taken));
    /* If another rank 0 of this job has an earlier port, calling in there tells both of the clash.
     * Nobody dials this one's port meanwhile without being answered later. */
    if (taken > 0) {
        lobby own = m->hall;
        lobby for_dials;
        TRY(lobby_open(&for_dials, &net->own));
        m->hall = for_dials;
        (void)muster_call(m, taken, true);
        lobby_close(m->lines[0].wire ? &own : &m->hall);
        if (m->lines[0].wire)
            return muster_as_guest(net);
        m->hall = own;
    }
    m->applications[0] = m->own;
    attendance_begin_round(&m->roll);
    TRY(end_round(net));
    lobby_close(&m->hall);
    turn_away_latecomers(net);
    write_directory(net);
    attendance_begin_round(&m->roll);
    for (int rank = 1; rank < net->size; rank++)
        line_send(&m->lines[rank], FRAME_DIRECTORY, net->directory, directory_bytes(net->size));
    return RDL_OK;
}

rdl_status muster_host_news(network *net)
{
    serve(net, 0);
    return attendance_result(&net->muster.roll);
}

rdl_status muster_host_finish(network *net, rdl_status so_far)
{
    muster *m = &net->muster;
    verdict own = verdict_of(so_far);
    serve(net, 0); /* a death elsewhere may be the cause */
    attendance_fail(&m->roll, verdict_status(&own));
    TRY(end_round(net));
    for (int rank = 1; rank < net->size; rank++)
        turn_away(m, &m->lines[rank]);
    return RDL_OK;
}
