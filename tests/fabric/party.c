#include "party.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/wait.h"

enum {
    PATIENCE_SECONDS = 120,
    KEY = 0x5eed
};

static struct {
    fabric_address addresses[MOST_RANKS];
    atomic_int present, steps;
} * board;

static int sockets[MOST_RANKS][MOST_RANKS][LANES]; /* by owner and peer */

void party_fail(const char *condition, const char *file, int line)
{
    (void)fprintf(stderr, "%s:%d: not %s (last error: %s)\n", file, line, condition,
                  rdl_last_error());
    _exit(1);
}

void party_step(void)
{
    board->steps++;
}

bool party_reached(int steps)
{
    (void)sched_yield();
    return board->steps >= steps;
}

static ssize_t socket_read(wire *w, void *to, size_t bytes)
{
    ssize_t got = recv(w->fd, to, bytes, MSG_DONTWAIT);
    return got > 0 ? got : got < 0 && errno == EAGAIN ? 0 : WIRE_CLOSED;
}

static void socket_close(wire *w)
{
    (void)close(w->fd);
    free(w);
}

wire *party_socket(int fd)
{
    static const wire_ops ops = {.read = socket_read, .close = socket_close};
    wire *w = malloc(sizeof *w);
    EXPECT(w);
    *w = (wire){&ops, fd};
    return w;
}

static void close_sockets_but(int rank, int size)
{
    for (int owner = 0; owner < size; owner++)
        for (int peer = 0; peer < size; peer++)
            for (int lane = 0; lane < LANES && owner != rank && peer != owner; lane++)
                (void)close(sockets[owner][peer][lane]);
}

static void take_part(int rank, int size, void (*play)(member *))
{
    member m = {.rank = rank, .size = size};
    (void)alarm(PATIENCE_SECONDS);
    close_sockets_but(rank, size);
    EXPECT(fabric_open("127.0.0.1", rank, KEY, &m.fabric, &m.address) == RDL_OK);
    board->addresses[rank] = m.address;
    for (board->present++; board->present < size;)
        clock_sleep(MILLISECOND);
    for (int peer = 0; peer < size; peer++)
        for (int lane = 0; lane < LANES && peer != rank; lane++)
            EXPECT(fabric_wire_open(m.fabric, peer, lane, &board->addresses[peer],
                                    party_socket(sockets[rank][peer][lane]),
                                    &m.wires[peer][lane]) == RDL_OK);
    play(&m);
    for (int peer = 0; peer < size; peer++)
        for (int lane = 0; lane < LANES; lane++)
            if (m.wires[peer][lane])
                m.wires[peer][lane]->ops->close(m.wires[peer][lane]);
    fabric_close(m.fabric);
    exit(0);
}

static void make_sockets(int size)
{
    for (int a = 0; a < size; a++)
        for (int b = 0; b < a; b++)
            for (int lane = 0; lane < LANES; lane++) {
                int pair[2];
                EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
                sockets[a][b][lane] = pair[0];
                sockets[b][a][lane] = pair[1];
            }
}

int party_run(int size, void (*play)(member *))
{
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    EXPECT(board != MAP_FAILED);
    make_sockets(size);
    (void)fflush(NULL);
    for (int rank = 0; rank < size; rank++) {
        pid_t child = fork();
        EXPECT(child >= 0);
        if (child == 0)
            take_part(rank, size, play);
    }
    close_sockets_but(-1, size);
    int failures = 0;
    for (int status; wait(&status) > 0;)
        failures += status != 0;
    (void)munmap(board, sizeof *board);
    return failures;
}

flow flow_open(const member *m, int from, int to, int lane, size_t total, size_t most)
{
    flow f = {.wire = m->wires[from == m->rank ? to : from][lane], .total = total, .most = most};
    f.seed = hash_add(hash_add(hash_add(1, from), to), lane);
    f.dice = f.seed + m->rank;
    EXPECT(rdl_alloc(most, (void **)&f.buffer) == RDL_OK);
    return f;
}

void flow_close(flow *f)
{
    EXPECT(rdl_free(f->buffer) == RDL_OK);
}

static uint64_t roll(flow *f, uint64_t sides)
{
    f->dice = hash_add(f->dice, 1);
    return (f->dice >> 16) % sides;
}

/* Small sizes are as likely as large ones. */
static size_t draw_size(flow *f)
{
    size_t bytes = 1 + roll(f, 1 + ((f->most - 1) >> (roll(f, 2) ? 0 : roll(f, 20))));
    return bytes < f->total - f->done ? bytes : f->total - f->done;
}

static unsigned char byte_at(const flow *f, size_t position)
{
    return (unsigned char)(hash_add(f->seed, position) >> 32);
}

ssize_t flow_write(flow *f)
{
    if (f->at == f->end) {
        f->at = 0;
        f->end = draw_size(f);
        f->stable = roll(f, 4) != 0;
        for (size_t i = 0; i < f->end; i++)
            f->buffer[i] = byte_at(f, f->done + i);
    }
    size_t rest = f->end - f->at;
    size_t head = roll(f, 1 + (roll(f, 2) ? rest : rest % 64));
    struct iovec parts[] = {{f->buffer + f->at, head}, {f->buffer + f->at + head, rest - head}};
    ssize_t done = f->wire->ops->write(f->wire, parts, 2, f->stable);
    if (done <= 0) {
        (void)sched_yield();
        return done;
    }
    EXPECT((size_t)done <= rest);
    memset(f->buffer + f->at, 0, (size_t)done); /* the wire has said that it is done with them */
    f->at += (size_t)done;
    f->done += (size_t)done;
    return done;
}

ssize_t flow_read(flow *f)
{
    size_t bytes = draw_size(f);
    ssize_t got = f->wire->ops->read(f->wire, f->buffer, bytes);
    EXPECT(got <= (ssize_t)bytes);
    for (ssize_t i = 0; i < got; i++)
        EXPECT(f->buffer[i] == byte_at(f, f->done++));
    if (got == 0)
        (void)sched_yield();
    return got;
}

void flow_write_all(flow *f)
{
    while (f->done < f->total)
        EXPECT(flow_write(f) >= 0);
    for (int flushed; (flushed = f->wire->ops->flush(f->wire)) != 1; (void)sched_yield())
        EXPECT(flushed == 0);
}

void flow_read_all(flow *f)
{
    while (f->done < f->total)
        EXPECT(flow_read(f) >= 0);
}
