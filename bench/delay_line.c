/* roundel-delay-line: gives each packet of a TUN interface back to it after a delay. with_delay.sh
 * routes a namespace's traffic through it. */
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/parse.h"
#include "common/clock.h"
#include "common/fail.h"

enum {
    MOST_PACKETS = 2048, /* further ones wait in the interface's own queue */
    PACKET_BYTES = 65536
};

typedef struct packet {
    int64_t due;
    size_t bytes;
    char contents[PACKET_BYTES];
} packet;

typedef struct delay_line {
    int tun;
    int64_t delay;
    packet *ring;
    size_t first;
    size_t count;
} delay_line;

static int attach(const char *interface)
{
    struct ifreq request = {.ifr_flags = IFF_TUN | IFF_NO_PI};
    (void)snprintf(request.ifr_name, sizeof request.ifr_name, "%s", interface);
    int tun = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (tun < 0 || ioctl(tun, TUNSETIFF, &request) != 0)
        fail("cannot attach to %s: %s", interface, strerror(errno));
    return tun;
}

static bool take_packet(delay_line *line)
{
    packet *next = &line->ring[(line->first + line->count) % MOST_PACKETS];
    ssize_t got = line->count < MOST_PACKETS ? read(line->tun, next->contents, PACKET_BYTES) : 0;
    if (got < 0 && errno != EAGAIN)
        fail("cannot read a packet: %s", strerror(errno));
    if (got <= 0)
        return false;
    next->bytes = (size_t)got;
    next->due = now() + line->delay;
    line->count++;
    return true;
}

static bool release_packet(delay_line *line)
{
    const packet *oldest = &line->ring[line->first];
    if (line->count == 0 || oldest->due > now())
        return false;
    if (write(line->tun, oldest->contents, oldest->bytes) < 0)
        fail("cannot write a packet: %s", strerror(errno));
    line->count--;
    /* Going back to the start when it can keeps the packets in the cache. */
    line->first = line->count ? (line->first + 1) % MOST_PACKETS : 0;
    return true;
}

static void await_work(const delay_line *line)
{
    struct pollfd arrival = {line->tun, line->count < MOST_PACKETS ? POLLIN : 0, 0};
    int64_t left = line->count ? line->ring[line->first].due - now() : SECOND;
    if (left > 0)
        ppoll(&arrival, 1, &(struct timespec){left / SECOND, left % SECOND}, NULL);
}

int main(int argc, char **argv)
{
    program_name = "roundel-delay-line";
    delay_line line = {0};
    if (argc < 2 || argc > 3)
        refuse("usage: %s TIME [INTERFACE]; without an interface, it only checks TIME",
               program_name);
    if (!parse_duration(argv[1], &line.delay) || line.delay > 10 * SECOND)
        refuse("the delay is \"%s\", but must be a time up to 10s, such as 1ms", argv[1]);
    if (argc == 2)
        return 0;
    line.tun = attach(argv[2]);
    line.ring = allocate(MOST_PACKETS, sizeof *line.ring);
    /* Ranks that spin on every core must not make the packets late. */
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}) != 0)
        complain("delays may be longer, without real-time priority: %s", strerror(errno));
    prctl(PR_SET_TIMERSLACK, 1);
    for (;;) {
        bool took = take_packet(&line);
        if (!release_packet(&line) && !took)
            await_work(&line);
    }
}
