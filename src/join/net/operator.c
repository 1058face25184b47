/* The network's thread: it serves the switchboard and the gossip, watches for cut links, and at the
 * end sees the rank's last bytes safely to their hosts. */
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/thread.h"
#include "join/net/state.h"
#include "link/tcp.h"

#define CHECK_SOCKETS_EVERY (500 * MILLISECOND)
#define DIAL_AGAIN_AFTER (5 * MILLISECOND)
#define LONGEST_FAREWELL (3 * SECOND)
#define FAREWELL_AFTER_FAILURE (100 * MILLISECOND)

enum {
    OWN_DESCRIPTORS = 2 /* the alarm and the lobby */
};

static bool is_sending(network *net, int rank, const wire *w)
{
    tcp_health health = w ? tcp_health_of(w->fd, net->own.heartbeat) : TCP_IS_SETTLED;
    if (health == TCP_IS_CUT) {
        error_note("no answer within the setting heartbeat");
        (void)network_fail_cut(net, rank);
    }
    return health == TCP_IS_SENDING;
}

/* Returns a rank whose host has not acknowledged all that it was sent, or -1. While that lasts, the
 * kernel's own probes are off. */
static int check_sockets(network *net, bool news, bool data)
{
    int behind = -1;
    for (const contact *c = net->contact_list; c; c = c->next) {
        bool sending = news && is_sending(net, c->rank, c->news.wire);
        for (const channel *ch = c->lanes; data && ch < c->lanes + NETWORK_LANES; ch++)
            for (int i = 0; i < STRIPE_MOST_WIRES; i++)
                sending |= is_sending(net, c->rank, ch->sockets[i]);
        behind = sending ? c->rank : behind;
    }
    return behind;
}

/* Sleeps, and then hears the lines. Returns whether anything but the clock woke it. */
static bool listen_until(network *net, int64_t until)
{
    struct pollfd *watched = net->watched;
    contact *first = net->contact_list; /* later ones are put before it */
    nfds_t count = OWN_DESCRIPTORS;
    watched[0] = (struct pollfd){.fd = net->alarm, .events = POLLIN};
    watched[1] = (struct pollfd){.fd = net->lobby.own ? net->lobby.fd : -1, .events = POLLIN};
    for (const contact *c = first; c; c = c->next)
        if (c->news.wire)
            watched[count++] = line_interest(&c->news);
    if (net->has_wanted_dials && net->lobby.own)
        until = clock_deadline(DIAL_AGAIN_AFTER);
    (void)pthread_mutex_unlock(&net->lock);
    int ready = poll(watched, count, until == FOREVER ? -1 : socket_poll_timeout(until));
    eventfd_t rings = 0;
    if (watched[0].revents)
        (void)eventfd_read(net->alarm, &rings);
    (void)pthread_mutex_lock(&net->lock);
    count = OWN_DESCRIPTORS;
    for (contact *c = first; c; c = c->next)
        if (c->news.wire && (watched[count++].revents || c->news.ended))
            gossip_hear(net, c);
    return ready > 0;
}

static void serve(network *net)
{
    rdl_status status = net->lobby.own ? switchboard_serve(net) : RDL_OK;
    if (status != RDL_OK) {
        (void)roster_fail_locally(net->roster, status);
        lobby_close(&net->lobby);
    }
    gossip_tell(net);
}

/* A send is complete once the kernel has its bytes. But the host may go when the process does, and
 * the kernel soon gives up on the sockets of one that has gone. */
static void await_delivery(network *net)
{
    int64_t start = clock_now();
    bool warned = false;
    for (int behind = 0; (behind = check_sockets(net, false, true)) >= 0; serve(net)) {
        int64_t waited = clock_now() - start;
        if (roster_has_failed(net->roster) || waited > net->timeout)
            return;
        if (waited > net->warn_after && !warned)
            log_line(net->log, LOG_WARN, net->rank,
                     "still waiting to leave: rank %d has not received all that it was sent",
                     behind);
        warned |= waited > net->warn_after;
        (void)listen_until(net,
                           clock_deadline(waited < SECOND ? MILLISECOND : CHECK_SOCKETS_EVERY));
    }
}

/* Without the farewell, the end of a line is a death. Whoever hears it hangs up. */
static void say_farewell(network *net)
{
    lobby_close(&net->lobby);
    gossip_say_farewell(net);
    int64_t deadline =
        clock_deadline(roster_has_failed(net->roster) ? FAREWELL_AFTER_FAILURE : LONGEST_FAREWELL);
    while (check_sockets(net, true, false) >= 0 && clock_now() < deadline)
        (void)listen_until(net, clock_deadline(MILLISECOND));
}

static void *operate(void *argument)
{
    network *net = argument;
    int64_t check_at = FOREVER;
    (void)pthread_mutex_lock(&net->lock);
    for (serve(net); !atomic_load(&net->stopping); serve(net)) {
        if (clock_now() >= check_at) {
            bool sending = check_sockets(net, true, true) >= 0 && !roster_has_failed(net->roster);
            check_at =
                sending || net->lobby.visitors ? clock_deadline(CHECK_SOCKETS_EVERY) : FOREVER;
            gossip_tell(net);
        }
        if (listen_until(net, check_at) && check_at == FOREVER)
            check_at = clock_deadline(CHECK_SOCKETS_EVERY);
    }
    await_delivery(net);
    say_farewell(net);
    (void)pthread_mutex_unlock(&net->lock);
    return NULL;
}

rdl_status operator_start(network *net)
{
    size_t size = (size_t)net->size;
    net->contacts = calloc(size, sizeof(contact *));
    net->watched = calloc(size + OWN_DESCRIPTORS, sizeof *net->watched);
    net->gossip.counts = calloc(size, sizeof *net->gossip.counts);
    if (!net->contacts || !net->watched || !net->gossip.counts)
        return error_no_memory("a communicator");
    TRY(thread_start(&net->thread, "roundel-net", operate, net));
    net->has_thread = true;
    return RDL_OK;
}

void operator_wake(network *net)
{
    (void)eventfd_write(net->alarm, 1);
}

void operator_stop(network *net)
{
    if (!net->has_thread || atomic_exchange(&net->stopping, true))
        return;
    operator_wake(net);
    (void)pthread_join(net->thread, NULL);
}
