/* The calls that both kinds of socket take. The hosts have no IPv6. */
#include "file.h"

static file *socket_at(int fd)
{
    KERNEL_ENTER();
    file *f = file_at(fd, NULL);
    return f->kind == &unix_kind ? f : file_at(fd, &tcp_kind);
}

/* Leaves the calls that find nothing to do out of the trace. */
static ssize_t noted(const char *what, int fd, ssize_t outcome)
{
    int cause = errno;
    if (outcome >= 0 || cause != EAGAIN)
        kernel_event(what, fd, outcome < 0 ? -cause : outcome);
    if (outcome > 0)
        kernel.running->idle_sleeps = 0;
    errno = cause;
    return outcome;
}

int simulated_socket(int family, int type, int protocol)
{
    (void)protocol;
    KERNEL_ENTER();
    int wanted = SOCK_NONBLOCK | (family == AF_UNIX ? SOCK_SEQPACKET : SOCK_STREAM);
    if ((type & ~SOCK_CLOEXEC) != wanted)
        kernel_fail("a socket of type 0x%x in family %d is not simulated", type, family);
    if (family != AF_UNIX && family != AF_INET)
        return fail_with(EAFNOSUPPORT);
    return file_install(family == AF_UNIX ? unix_create() : tcp_create());
}

int simulated_bind(int fd, const void *at, socklen_t length)
{
    file *f = socket_at(fd);
    return (int)noted("bind", fd, f->kind->bind(f, at, length));
}

int simulated_listen(int fd, int backlog)
{
    (void)backlog;
    socket_at(fd)->listening = true;
    return 0;
}

int simulated_shutdown(int fd, int how)
{
    file *f = socket_at(fd);
    if (!f->listening || how != SHUT_RDWR)
        kernel_fail("shutdown() is simulated for listeners alone");
    socket_stop_listening(f);
    file_changed(f);
    return 0;
}

void socket_stop_listening(file *f)
{
    for (file *caller = f->next_caller; caller; caller = caller->next_caller)
        caller->kind->refuse(caller);
    f->next_caller = NULL;
    f->listening = false;
}

int simulated_connect(int fd, const void *to, socklen_t length)
{
    file *f = socket_at(fd);
    return (int)noted("connect", fd, f->kind->connect(f, to, length));
}

void *socket_create_caller(file *listener, size_t bytes)
{
    file *caller = file_create(listener->kind, bytes);
    file *last = listener;
    while (last->next_caller)
        last = last->next_caller;
    last->next_caller = caller;
    caller->owner = listener->owner;
    file_changed(listener);
    return caller;
}

int simulated_accept4(int fd, const void *from, const socklen_t *length, int flags)
{
    file *listener = socket_at(fd);
    file *caller = listener->next_caller;
    if (from || length || !(flags & SOCK_NONBLOCK))
        kernel_fail("this use of accept4() is not simulated");
    if (!caller)
        return fail_with(EAGAIN);
    listener->next_caller = caller->next_caller;
    return (int)noted("accept", fd, file_install(caller));
}

size_t socket_message_bytes(const struct msghdr *message)
{
    size_t bytes = 0;
    for (size_t i = 0; i < message->msg_iovlen; i++)
        bytes += message->msg_iov[i].iov_len;
    return bytes;
}

ssize_t simulated_sendmsg(int fd, const struct msghdr *message, int flags)
{
    file *f = socket_at(fd);
    if (flags != MSG_NOSIGNAL)
        kernel_fail("a send with the flags 0x%x is not simulated", flags);
    return noted("send", fd, f->kind->send(f, message));
}

ssize_t simulated_send(int fd, void *from, size_t bytes, int flags)
{
    struct iovec all = {from, bytes};
    return simulated_sendmsg(fd, &(struct msghdr){.msg_iov = &all, .msg_iovlen = 1}, flags);
}

ssize_t simulated_recvmsg(int fd, struct msghdr *message, int flags)
{
    file *f = socket_at(fd);
    if (message->msg_iovlen != 1 || (flags & ~(MSG_CMSG_CLOEXEC | MSG_TRUNC)))
        kernel_fail("a receive with the flags 0x%x, or in parts, is not simulated", flags);
    return noted("receive", fd, f->kind->receive(f, message));
}

ssize_t simulated_recv(int fd, void *to, size_t bytes, int flags)
{
    struct iovec all = {to, bytes};
    return simulated_recvmsg(fd, &(struct msghdr){.msg_iov = &all, .msg_iovlen = 1}, flags);
}
