/* Start-up as rank 0 sees it. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "join/protocol.h"

/* After a failure, ranks that are just arriving still hear why. */
#define LINGER SECOND
#define LOOK_AT_PARENT (50 * MILLISECOND)

enum {
    /* Room for callers that have not said hello, beyond one for each rank. */
    SPARE_STRANGERS = 64
};

typedef struct host {
    const rendezvous_request *request;
    const hello *own;
    patience *time;
    int size;
    /* The listener, in rank 0's place; then a connection for each other rank; then strangers. */
    struct pollfd *watched;
    int watched_count;
    int next_stranger;
    int *files; /* the shared memory, and then each rank's arena */
    member_identity *identities;
    bool *missing;
    int missing_count;
    cpu_set_t cores;
    rdl_status failure;
    char failure_text[ERROR_TEXT_BYTES];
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

static void fail(host *h, rdl_status status)
{
    if (h->failure != RDL_OK)
        return;
    h->failure = status;
    (void)snprintf(h->failure_text, sizeof h->failure_text, "%s", rdl_last_error());
    h->time->deadline = status == RDL_TIMEOUT ? 0 : clock_deadline(LINGER);
    for (int rank = 1; rank < h->size; rank++)
        turn_away(&h->watched[rank], status);
}

static rdl_status failure_of(const host *h)
{
    return h->failure == RDL_OK ? RDL_OK : error_set(h->failure, "%s", h->failure_text);
}

static void time_out(host *h)
{
    char text[ERROR_TEXT_BYTES] = "";
    int count = text_append_ranks(text, sizeof text, h->missing, h->size);
    fail(h, error_set(RDL_TIMEOUT, "start-up timed out: %s %s missing", text,
                      count == 1 ? "is" : "are"));
}

static void append_term(term t, int64_t value, char *text, size_t capacity)
{
    if (t == TERM_DEVICE)
        text_append(text, capacity, "%s", value ? "a device" : "no device");
    else if (t == TERM_ALGORITHM && value >= 0 && value < ALGORITHM_CHOICES)
        text_append(text, capacity, "%s", settings_algorithm_names[value]);
    else
        text_append(text, capacity, "%jd", (intmax_t)value);
}

static rdl_status check_hello(const host *h, const hello *guest, const socket_message *received)
{
    static const char *const term_names[TERM_COUNT] = {"the world size", "the kind of communicator",
                                                       "the setting algorithm", "the setting slot",
                                                       "the setting staging"};
    if (guest->version != PROTOCOL_VERSION || received->bytes != sizeof *guest)
        return error_set(RDL_MISMATCH,
                         "a rank speaks version %u of Roundel's protocol, and rank 0 version %d",
                         guest->version, PROTOCOL_VERSION);
    for (term t = 0; t < TERM_COUNT; t++) {
        if (guest->terms[t] == h->own->terms[t])
            continue;
        char values[2][32] = {"", ""};
        append_term(t, h->own->terms[t], values[0], sizeof values[0]);
        append_term(t, guest->terms[t], values[1], sizeof values[1]);
        return error_set(RDL_MISMATCH, "%s differs: rank 0 has %s, but rank %d has %s",
                         term_names[t], values[0], guest->rank, values[1]);
    }
    if (guest->rank < 0 || guest->rank >= h->size || !h->missing[guest->rank])
        return error_set(RDL_MISMATCH, "rank %d joined twice: each rank needs a number of its own",
                         guest->rank);
    if (received->file_count != 1) {
        errno = EMFILE;
        return error_from_errno("rank 0 cannot receive rank %d's shared memory", guest->rank);
    }
    return RDL_OK;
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
    rdl_status status = check_hello(h, &guest, &received);
    if (guest.rank > 0 && guest.rank < h->size)
        h->missing[guest.rank] = false;
    h->missing_count--;
    if (status != RDL_OK)
        fail(h, status);
    if (h->failure != RDL_OK) {
        turn_away(connection, failure_of(h));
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
    if (received.bytes != sizeof v) {
        fail(h, error_set(RDL_PEER_LOST, "rank %d (process %d) died during start-up", rank,
                          h->identities[rank].pid));
    } else if (v.status == RDL_TIMEOUT) {
        if (h->missing_count > 0)
            time_out(h);
    } else if (v.status != RDL_OK) {
        fail(h, error_set(v.status, "rank %d: %.*s", rank, (int)sizeof v.text - 1, v.text));
    } else if (h->missing[rank]) {
        h->missing[rank] = false;
        h->missing_count--;
    }
}

/* When there is no room, the stranger that has been silent longest gives way. */
static void admit_stranger(host *h)
{
    int fd = -1;
    rdl_status status = socket_accept(h->watched[0].fd, &fd);
    if (status != RDL_OK) {
        fail(h, status);
        h->time->deadline = 0;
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

static int64_t next_look(host *h, int64_t now)
{
    const roster *parent = h->request->parent;
    int64_t next = h->time->deadline < h->time->warn_at ? h->time->deadline : h->time->warn_at;
    if (!parent)
        return next;
    if (h->failure == RDL_OK && roster_has_failed(parent)) {
        fail(h, roster_error(parent));
        h->time->deadline = 0; /* late ranks see the parent's error for themselves */
    }
    return next < now + LOOK_AT_PARENT ? next : now + LOOK_AT_PARENT;
}

static rdl_status await_everyone(host *h)
{
    for (int rank = 1; rank < h->size; rank++)
        h->missing[rank] = true;
    h->missing_count = h->size - 1;
    while (h->missing_count > 0 && (h->failure == RDL_OK || h->watched[0].fd >= 0)) {
        int64_t now = clock_now();
        if (now > h->time->deadline) {
            time_out(h);
            break;
        }
        if (now > h->time->warn_at) {
            char text[ERROR_TEXT_BYTES] = "start-up is still waiting for ";
            (void)text_append_ranks(text, sizeof text, h->missing, h->size);
            log_line(h->request->settings->log, LOG_WARN, 0, "%s", text);
            h->time->warn_at = FOREVER;
        }
        poll_connections(h, h->watched + h->watched_count, next_look(h, now));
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
    }
    return failure_of(h);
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
                         left < SOCKET_MAX_FILES ? left : SOCKET_MAX_FILES, h->time->deadline))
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
    host h = {.request = request, .own = own, .time = time, .size = r->size, .cores = own->cores};
    h.watched_count = 2 * h.size + SPARE_STRANGERS;
    h.watched = calloc(2 * (size_t)h.watched_count, sizeof *h.watched); /* and poll()'s copy */
    h.files = calloc(size + 1, sizeof *h.files);
    h.identities = calloc(size, sizeof *h.identities);
    h.missing = calloc(size, sizeof *h.missing);
    rdl_status status = RDL_OK;
    if (h.watched && h.files && h.identities && h.missing) {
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
    free(h.missing);
    return status;
}
