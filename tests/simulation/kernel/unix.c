/* Unix sockets with abstract names, which keep messages whole and pass descriptors. */
#include <poll.h>
#include <string.h>
#include <sys/un.h>

#include "file.h"

enum {
    MOST_PASSED = 253
};

typedef struct packet {
    struct packet *next;
    file *passed[MOST_PASSED];
    size_t passed_count;
    size_t bytes;
    char data[];
} packet;

typedef struct unix_socket {
    file file;
    struct sockaddr_un name;
    struct unix_socket *next_named;
    struct unix_socket *peer;
    packet *inbox;
    bool hung_up;
    bool end_seen; /* by a read */
    bool reset;    /* the peer closed with messages unread */
} unix_socket;

static unix_socket *named;

void unix_reset(void)
{
    named = NULL;
}

file *unix_create(void)
{
    return file_create(&unix_kind, sizeof(unix_socket));
}

static unix_socket *find(const void *name, socklen_t length)
{
    struct sockaddr_un wanted = {0};
    memcpy(&wanted, name, length);
    unix_socket *s = named;
    while (s && (s->file.references == 0 || s->file.owner->host != this_process()->host ||
                 memcmp(s->name.sun_path, wanted.sun_path, sizeof wanted.sun_path) != 0))
        s = s->next_named;
    return s;
}

static int take_name(file *f, const void *at, socklen_t length)
{
    unix_socket *s = (unix_socket *)f;
    if (find(at, length))
        return fail_with(EADDRINUSE);
    memcpy(&s->name, at, length);
    s->next_named = named;
    named = s;
    return 0;
}

static int call(file *f, const void *to, socklen_t length)
{
    unix_socket *s = (unix_socket *)f;
    unix_socket *listener = find(to, length);
    if (!listener || !listener->file.listening)
        return fail_with(ECONNREFUSED);
    s->peer = socket_create_caller(&listener->file, sizeof *s);
    s->peer->peer = s;
    return 0;
}

static ssize_t post(file *f, const struct msghdr *message)
{
    unix_socket *s = (unix_socket *)f;
    if (s->hung_up) {
        int cause = s->reset ? ECONNRESET : EPIPE;
        s->reset = false;
        return fail_with(cause);
    }
    packet *p = kernel_allocate(sizeof *p + socket_message_bytes(message));
    for (size_t i = 0; i < message->msg_iovlen; p->bytes += message->msg_iov[i++].iov_len)
        memcpy(p->data + p->bytes, message->msg_iov[i].iov_base, message->msg_iov[i].iov_len);
    const struct cmsghdr *rights = CMSG_FIRSTHDR(message);
    p->passed_count = rights ? (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    for (size_t i = 0; i < p->passed_count; i++) {
        p->passed[i] = file_at(((const int *)CMSG_DATA(rights))[i], NULL);
        p->passed[i]->references++;
    }
    packet **last = &s->peer->inbox;
    while (*last)
        last = &(*last)->next;
    *last = p;
    file_changed(&s->peer->file);
    return (ssize_t)p->bytes;
}

static void hand_over_files(const packet *p, struct msghdr *message)
{
    size_t bytes = p->passed_count * sizeof(int);
    if (bytes > 0 && CMSG_SPACE(bytes) > message->msg_controllen)
        kernel_fail("a receiver has no room for %zu descriptors", p->passed_count);
    message->msg_controllen = bytes > 0 ? CMSG_SPACE(bytes) : 0;
    struct cmsghdr *rights = CMSG_FIRSTHDR(message);
    if (!rights)
        return;
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    for (size_t i = 0; i < p->passed_count; i++)
        ((int *)CMSG_DATA(rights))[i] = file_install(p->passed[i]);
}

static ssize_t fetch(file *f, struct msghdr *message)
{
    static const packet end = {.next = NULL};
    unix_socket *s = (unix_socket *)f;
    if (s->reset) {
        s->reset = false;
        return fail_with(ECONNRESET);
    }
    if (!s->inbox && !s->hung_up)
        return fail_with(EAGAIN);
    /* Linux looks at the queue and then for a hang-up, and the peer may do both in between. */
    bool overtaken = s->hung_up && !s->end_seen && kernel_random(4) == 0;
    s->end_seen = s->hung_up;
    const packet *p = s->inbox && !overtaken ? s->inbox : &end;
    size_t room = message->msg_iov->iov_len;
    s->inbox = p == &end ? s->inbox : p->next;
    memcpy(message->msg_iov->iov_base, p->data, p->bytes < room ? p->bytes : room);
    message->msg_flags = p->bytes > room ? MSG_TRUNC : 0;
    hand_over_files(p, message);
    return (ssize_t)p->bytes;
}

static short events(const file *f)
{
    const unix_socket *s = (const unix_socket *)f;
    return (short)(POLLOUT | (s->inbox ? POLLIN : 0) | (s->hung_up ? POLLIN | POLLHUP : 0));
}

static void hang_up(file *f)
{
    unix_socket *s = (unix_socket *)f;
    if (!s->peer)
        return;
    s->peer->hung_up = true;
    s->peer->reset = s->inbox || f->references > 0;
    file_changed(&s->peer->file);
}

const file_kind unix_kind = {events, hang_up, take_name, call, post, fetch, hang_up};
