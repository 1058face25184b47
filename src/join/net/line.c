#include "join/net/line.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/error.h"

enum {
    LONGEST_FRAME = 1 << 20,
    LONGEST_BACKLOG = 16 << 20, /* far above what the largest job has to say */
    LEAST_READ = 1024
};

typedef struct frame_head {
    uint32_t kind;
    uint32_t bytes;
} frame_head;

void line_close(line *l)
{
    if (l->wire)
        l->wire->ops->close(l->wire);
    free(l->in.bytes);
    free(l->out.bytes);
    *l = (line){.wire = NULL};
}

static bool end_line(line *l, int cause)
{
    l->ended = true;
    l->cause = cause;
    return false;
}

static bool is_shortage(int cause)
{
    return cause == ENOMEM || cause == ENOBUFS;
}

/* A failure to send is left for the read to report, which first gives what the peer had sent. After
 * a shortage here the socket is sound, so that read has to be made to end. */
static void stop_sending(line *l, int cause)
{
    l->cause = l->cause ? l->cause : cause;
    l->out.start = l->out.end;
    if (is_shortage(cause))
        (void)shutdown(l->wire->fd, SHUT_RDWR);
}

static bool make_room(line_buffer *b, size_t more)
{
    size_t held = b->end - b->start;
    if (b->end + more <= b->capacity)
        return true;
    if (held > 0)
        memmove(b->bytes, b->bytes + b->start, held);
    b->start = 0;
    b->end = held;
    if (held + more <= b->capacity)
        return true;
    char *grown = held < LONGEST_BACKLOG ? realloc(b->bytes, 2 * held + more) : NULL;
    if (!grown)
        return false;
    b->bytes = grown;
    b->capacity = 2 * held + more;
    return true;
}

bool line_flush(line *l)
{
    line_buffer *b = &l->out;
    while (b->start < b->end) {
        struct iovec rest = {b->bytes + b->start, b->end - b->start};
        ssize_t moved = l->wire->ops->write(l->wire, &rest, 1, false);
        if (moved == 0)
            return false;
        if (moved == WIRE_CLOSED)
            stop_sending(l, errno);
        else
            b->start += (size_t)moved;
    }
    return true;
}

void line_send(line *l, frame_kind kind, const void *body, size_t bytes)
{
    frame_head head = {kind, (uint32_t)bytes};
    if (!l->wire || l->ended)
        return;
    if (!make_room(&l->out, sizeof head + bytes)) {
        stop_sending(l, ENOMEM);
        return;
    }
    memcpy(l->out.bytes + l->out.end, &head, sizeof head);
    if (bytes > 0)
        memcpy(l->out.bytes + l->out.end + sizeof head, body, bytes);
    l->out.end += sizeof head + bytes;
    (void)line_flush(l);
}

bool line_receive(line *l, frame *f)
{
    line_buffer *b = &l->in;
    while (l->wire && !l->ended) {
        frame_head head = {0, 0};
        size_t held = b->end - b->start;
        if (held >= sizeof head)
            memcpy(&head, b->bytes + b->start, sizeof head);
        if (head.bytes > LONGEST_FRAME)
            return end_line(l, EPROTO);
        if (held >= sizeof head + head.bytes) {
            *f = (frame){(frame_kind)head.kind, head.bytes, b->bytes + b->start + sizeof head};
            b->start += sizeof head + head.bytes;
            return true;
        }
        if (!make_room(b, sizeof head + head.bytes - held + LEAST_READ))
            return end_line(l, ENOMEM);
        ssize_t moved = l->wire->ops->read(l->wire, b->bytes + b->end, b->capacity - b->end);
        if (moved <= 0)
            return moved == WIRE_CLOSED && end_line(l, l->cause ? l->cause : errno);
        b->end += (size_t)moved;
    }
    return false;
}

rdl_status line_trouble(const line *l)
{
    return l->ended && is_shortage(l->cause) ? error_no_memory("a connection") : RDL_OK;
}

bool frame_is(const frame *f, frame_kind kind, void *body, size_t bytes)
{
    if (f->kind != kind || f->bytes != bytes)
        return false;
    memcpy(body, f->body, bytes);
    return true;
}

struct pollfd line_interest(const line *l)
{
    return (struct pollfd){.fd = l->wire && !l->ended ? l->wire->fd : -1,
                           .events = l->out.start < l->out.end ? POLLIN | POLLOUT : POLLIN};
}
