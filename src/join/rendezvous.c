/* Start-up as the ranks other than 0 see it. */
#include <errno.h>
#include <unistd.h>

#include "join/ledger.h"
#include "join/protocol.h"

#define FIRST_RETRY (100 * MICROSECOND)
#define LONGEST_RETRY (20 * MILLISECOND)

rdl_status protocol_map(const rendezvous_request *request, int fd, roster *r)
{
    size_t head = roster_bytes(request->size);
    TRY(segment_open(fd, head + request->payload_bytes, request->local_bytes, &r->segment));
    r->page = (roster_page *)(void *)r->segment->shared;
    for (int rank = 0; rank < r->size; rank++)
        r->members[rank] = &r->page->members[rank];
    r->self = r->members[r->rank];
    ledger_attach(r);
    r->payload = r->segment->shared + head;
    return RDL_OK;
}

bool protocol_send_verdict(int fd, rdl_status status, int64_t deadline)
{
    verdict v = verdict_of(status);
    return socket_send(fd, &v, sizeof v, NULL, 0, deadline);
}

static rdl_status call_rank_0(const rendezvous_request *request, patience *time, int *fd)
{
    for (int64_t pause = FIRST_RETRY;; pause += pause < LONGEST_RETRY ? pause / 8 : 0) {
        TRY(socket_connect(&request->invitation, fd));
        if (*fd >= 0)
            return RDL_OK;
        TRY(protocol_await_rank_0(request, time,
                                  "this job was set up for one host; for several, set "
                                  "ROUNDEL_INTERFACE where its id is made"));
        clock_sleep(pause);
    }
}

/* At the deadline, asks rank 0 to end the start-up and say who is missing. */
static rdl_status receive_verdict(const rendezvous_request *request, int fd, const patience *time,
                                  socket_message *received)
{
    verdict v;
    patience left = {time->deadline, FOREVER};
    bool asked = false;
    while (!socket_receive(fd, &v, sizeof v, received, protocol_next_look(request, &left))) {
        TRY(protocol_interruption(request));
        if (clock_now() < left.deadline)
            continue;
        if (asked)
            return error_set(RDL_TIMEOUT, "start-up timed out: rank 0 does not answer");
        asked = true;
        left.deadline = clock_deadline(TIME_TO_ANSWER);
        (void)protocol_send_verdict(fd, RDL_TIMEOUT, left.deadline);
    }
    if (received->bytes == sizeof v && v.status == RDL_OK && !received->files_lost)
        return RDL_OK;
    socket_close_files(received);
    if (received->bytes != sizeof v)
        return error_set(RDL_PEER_LOST, "rank 0 died or gave up during start-up");
    if (v.status != RDL_OK)
        return verdict_status(&v);
    errno = EMFILE;
    return error_from_errno("cannot receive the communicator's shared memory");
}

/* The files come in batches: the shared memory, and then each rank's arena. */
static rdl_status receive_files(const rendezvous_request *request, int fd, const patience *time,
                                roster *r)
{
    rdl_status status = RDL_OK;
    for (int rank = -1; rank < r->size && status == RDL_OK;) {
        socket_message received;
        TRY(receive_verdict(request, fd, time, &received));
        for (int i = 0; i < received.file_count && rank < r->size && status == RDL_OK;
             i++, rank++) {
            if (rank < 0)
                status = protocol_map(request, received.files[i], r);
            else if (!roster_is_local(r, rank))
                status = arena_view_open(&r->arenas[rank], received.files[i]);
        }
        socket_close_files(&received);
    }
    return status;
}

static rdl_status be_guest(const rendezvous_request *request, const hello *own, int fd,
                           const patience *time, roster *r)
{
    int arena = -1;
    TRY(arena_file(&arena));
    /* If this fails, the verdict or the hang-up that follows says why. */
    (void)socket_send(fd, own, sizeof *own, &arena, 1, time->deadline);
    TRY(receive_files(request, fd, time, r));
    r->crowded = r->page->crowded;
    TRY(request->take_place(request->context));
    (void)protocol_send_verdict(fd, RDL_OK, time->deadline);
    socket_message received;
    TRY(receive_verdict(request, fd, time, &received));
    socket_close_files(&received);
    return RDL_OK;
}

rdl_status rendezvous_join(const rendezvous_request *request, roster *r)
{
    TRY(roster_prepare(r, request->rank, request->size));
    r->key = invitation_key(&request->invitation);
    hello own;
    protocol_write_hello(request, &own);
    patience time = protocol_patience(request);
    int fd = -1;
    if (r->rank == 0 && r->size > 1)
        TRY(socket_listen(&request->invitation, &fd));
    if (r->size == 1 || fd >= 0)
        return protocol_host(request, &own, fd, &time, r);

    /* A rank 0 that finds the name taken calls in too, so that both learn of the clash. */
    TRY(call_rank_0(request, &time, &fd));
    rdl_status status = be_guest(request, &own, fd, &time, r);
    if (status != RDL_OK)
        (void)protocol_send_verdict(fd, status, 0);
    (void)close(fd);
    return status;
}
