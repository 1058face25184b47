/* Start-up as rank 0 sees it. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "join/attendance.h"

enum {
    /* Room for callers that have not said hello, beyond one for each rank. */
    SPARE_STRANGERS = 64
};

typedef struct host {
    const rendezvous_request *request;
    const hello *own;
    attendance roll;
    int size;
    /* The listener, in rank 0's place; then a connection for each other rank; then strangers. */
    struct pollfd *watched;
    int watched_count;
    int next_stranger;
    int *files; /* the shared memory, and then each rank's arena */
    member_identity *identities;
    cpu_set_t cores;
} host;

static void hang_up(struct pollfd *connection)
{
    if (connection->fd >= 0)
        (void)close(connection->fd);
    connection->fd = -1;
}

static void turn_away(struct pollfd *connection, rdl_status status)
{
    if (connection->fd >= 0)
        (void)protocol_send_verdict(connection->fd, status, 0);
    hang_up(connection);
}

static bool knows_secret(const host *h, const hello *guest)
{
    unsigned difference = 0;
    for (size_t i = 0; i < sizeof guest->secret; i++)
        difference |= guest->secret[i] ^ h->own->secret[i];
    return difference == 0;
}

/* Nothing that comes without the secret disturbs the start-up. */
static void hear_stranger(host *h, struct pollfd *connection)
{
    hello guest = {.version = 0};
    socket_message received;
    if (!socket_receive(connection->fd, &guest, sizeof guest, &received, 0))
        return;
    if (received.bytes < offsetof(hello, terms) || guest.version == 0 || !knows_secret(h, &guest)) {
        turn_away(connection, error_set(RDL_INVALID_USAGE,
                                        "rank 0 has another secret: is ROUNDEL_TOKEN the same, "
                                        "and does no other job use this MASTER_PORT?"));
        socket_close_files(&received);
        return;
    }
    bool whole = received.bytes == sizeof guest;
    if (attendance_admit(&h->roll, &guest, whole) && received.file_count != 1) {
        errno = EMFILE;
        attendance_fail(&h->roll, error_from_errno("rank 0 cannot receive rank %d's shared memory",
                                                   guest.rank));
    }
    if (h->roll.failure != RDL_OK) {
        turn_away(connection, attendance_result(&h->roll));
        socket_close_files(&received);
        return;
    }
    h->watched[guest.rank].fd = connection->fd;
    connection->fd = -1;
    h->files[1 + guest.rank] = received.files[0];
    h->identities[guest.rank] = guest.identity;
    CPU_OR(&h->cores, &h->cores, &guest.cores);
}

static void hear_rank(host *h, int rank)
{
    verdict v;
    socket_message received;
    if (!socket_receive(h->watched[rank].fd, &v, sizeof v, &received, 0))
        return;
    socket_close_files(&received);
    attendance_hear(&h->roll, rank, h->identities[rank].pid,
                    received.bytes == sizeof v ? &v : NULL);
}

/* When there is no room, the stranger that has been silent longest gives way. */
static void admit_stranger(host *h)
{
    int fd = -1;
    rdl_status status = socket_accept(h->watched[0].fd, &fd);
    if (status != RDL_OK) {
        attendance_fail(&h->roll, status);
        h->roll.time->deadline = 0;
    }
    if (fd < 0)
        return;
    int places = h->watched_count - h->size;
    for (int tried = 0; tried < places && h->watched[h->size + h->next_stranger].fd >= 0; tried++)
        h->next_stranger = (h->next_stranger + 1) % places;
    struct pollfd *place = &h->watched[h->size + h->next_stranger];
    h->next_stranger = (h->next_stranger + 1) % places;
    hang_up(place);
    place->fd = fd;
    hear_stranger(h, place);
}

/* poll() refuses more entries than the process may have descriptors, even unused ones. */
static void poll_connections(host *h, struct pollfd *open, int64_t until)
{
    nfds_t count = 0;
    for (int i = 0; i < h->watched_count; i++)
        if (h->watched[i].fd >= 0)
            open[count++] = (struct pollfd){.fd = h->watched[i].fd, .events = POLLIN};
    (void)poll(open, count, socket_poll_timeout(until));
    count = 0;
    for (int i = 0; i < h->watched_count; i++)
        h->watched[i].revents = (short)(h->watched[i].fd >= 0 ? open[count++].revents : 0);
}

static rdl_status await_everyone(host *h)
{
    attendance_begin_round(&h->roll);
    for (int64_t until = 0; attendance_goes_on(&h->roll, h->watched[0].fd >= 0, &until);) {
        poll_connections(h, h->watched + h->watched_count, until);
        for (int i = h->watched_count - 1; i >= 0; i--) {
            if (!h->watched[i].revents || h->watched[i].fd < 0)
                continue;
            if (i == 0)
                admit_stranger(h);
            else if (i < h->size)
                hear_rank(h, i);
            else
                hear_stranger(h, &h->watched[i]);
        }
        for (int rank = 1; rank < h->size && h->roll.failure != RDL_OK; rank++)
            turn_away(&h->watched[rank], attendance_result(&h->roll));
    }
    return attendance_result(&h->roll);
}

static rdl_status make_roster(host *h, roster *r)
{
    TRY(arena_file(&h->files[1]));
    TRY(segment_create_file(roster_bytes(h->size) + h->request->payload_bytes, &h->files[0]));
    TRY(protocol_map(h->request, h->files[0], r));
    r->page->crowded = r->crowded = CPU_COUNT(&h->cores) < h->size;
    for (int rank = 0; rank < h->size; rank++)
        TRY(roster_enrol(r, rank, &h->identities[rank]));
    for (int rank = 1; rank < h->size; rank++)
        if (!roster_is_local(r, rank))
            TRY(arena_view_open(&r->arenas[rank], h->files[1 + rank]));
    return RDL_OK;
}

/* A rank that cannot be reached shows up in the next round, as a hang-up or by the deadline. */
static void send_files(const host *h, int rank)
{
    static const verdict go_on = {.status = RDL_OK};
    for (int first = 0; first <= h->size; first += SOCKET_MAX_FILES) {
        int left = h->size + 1 - first;
        if (!socket_send(h->watched[rank].fd, &go_on, sizeof go_on, &h->files[first],
                         left < SOCKET_MAX_FILES ? left : SOCKET_MAX_FILES, h->roll.time->deadline))
            return;
    }
}

static rdl_status run(host *h, roster *r)
{
    TRY(await_everyone(h));
    hang_up(&h->watched[0]);
    for (int i = h->size; i < h->watched_count; i++)
        hang_up(&h->watched[i]);
    TRY(make_roster(h, r));
    for (int rank = 1; rank < h->size; rank++)
        send_files(h, rank);
    TRY(h->request->take_place(h->request->context));
    return await_everyone(h);
}

rdl_status protocol_host(const rendezvous_request *request, const hello *own, int listener,
                         patience *time, roster *r)
{
    size_t size = (size_t)request->size;
    host h = {.request = request, .own = own, .size = r->size, .cores = own->cores};
    h.roll = (attendance){.request = request, .own = own, .time = time};
    h.watched_count = 2 * h.size + SPARE_STRANGERS;
    h.watched = calloc(2 * (size_t)h.watched_count, sizeof *h.watched); /* and poll()'s copy */
    h.files = calloc(size + 1, sizeof *h.files);
    h.identities = calloc(size, sizeof *h.identities);
    h.roll.missing = calloc(size, sizeof *h.roll.missing);
    rdl_status status = RDL_OK;
    if (h.watched && h.files && h.identities && h.roll.missing) {
        for (int i = 0; i < h.watched_count; i++)
            h.watched[i].fd = i == 0 ? listener : -1;
        memset(h.files, -1, (size + 1) * sizeof *h.files);
        h.identities[0] = own->identity;
        status = run(&h, r);
        hang_up(&h.watched[0]);
        for (int i = 1; i < h.watched_count; i++)
            turn_away(&h.watched[i], status);
        for (int i = 0; i <= h.size; i++)
            if (i != 1 && h.files[i] >= 0) /* the arena keeps rank 0's own file */
                (void)close(h.files[i]);
    } else {
        status = error_no_memory("start-up");
        hang_up(&(struct pollfd){.fd = listener});
    }
    free(h.watched);
    free(h.files);
    free(h.identities);
    free(h.roll.missing);
    return status;
}
