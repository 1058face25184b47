#include "join/socket.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/error.h"
#include "base/wait.h"

enum {
    BACKLOG = 4096
};

typedef union control_buffer {
    struct cmsghdr aligned;
    char bytes[CMSG_SPACE(SOCKET_MAX_FILES * sizeof(int))];
} control_buffer;

static socklen_t address_of(const invitation *where, struct sockaddr_un *at)
{
    *at = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(at->sun_path + 1, sizeof at->sun_path - 1,
                          "roundel-%016" PRIx64 "%016" PRIx64 "-%u", where->name[0], where->name[1],
                          geteuid());
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static rdl_status open_socket(int *fd)
{
    *fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return *fd < 0 ? error_from_errno("cannot open a socket for start-up") : RDL_OK;
}

static rdl_status drop(int *fd, rdl_status status)
{
    (void)close(*fd);
    *fd = -1;
    return status;
}

/* Closes the socket unless the other end is this user's. */
static rdl_status keep_if_same_user(int *fd)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    if (getsockopt(*fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0)
        return drop(fd, error_from_errno("cannot find out whose a socket is"));
    return peer.uid == geteuid() ? RDL_OK : drop(fd, RDL_OK);
}

/* A kernel that is short of memory says nothing about the other end. */
static bool may_work_later(int cause)
{
    return cause == EAGAIN || cause == EINTR || cause == ENOMEM || cause == ENOBUFS;
}

rdl_status socket_listen(const invitation *where, int *fd)
{
    struct sockaddr_un at;
    socklen_t length = address_of(where, &at);
    TRY(open_socket(fd));
    if (bind(*fd, (struct sockaddr *)&at, length) == 0 && listen(*fd, BACKLOG) == 0)
        return RDL_OK;
    return drop(fd, errno == EADDRINUSE ? RDL_OK : error_from_errno("cannot listen for ranks"));
}

rdl_status socket_connect(const invitation *where, int *fd)
{
    struct sockaddr_un at;
    socklen_t length = address_of(where, &at);
    TRY(open_socket(fd));
    if (connect(*fd, (struct sockaddr *)&at, length) != 0) {
        bool later = errno == ECONNREFUSED || errno == EAGAIN || errno == EINTR;
        return drop(fd, later ? RDL_OK : error_from_errno("cannot connect to rank 0"));
    }
    TRY(keep_if_same_user(fd));
    return *fd >= 0 ? RDL_OK
                    : error_set(RDL_INVALID_USAGE, "rank 0's socket belongs to another user");
}

rdl_status socket_accept(int listener, int *fd)
{
    *fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (*fd >= 0)
        return keep_if_same_user(fd);
    bool harmless = errno == EAGAIN || errno == EINTR || errno == ECONNABORTED;
    return harmless ? RDL_OK : error_from_errno("cannot accept a rank's connection");
}

void socket_notify(const char *name)
{
    struct sockaddr_un to = {.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof to.sun_path - 1);
    memcpy(to.sun_path + 1, name, length);
    int fd = length ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) : -1;
    if (fd < 0)
        return;
    if (connect(fd, (const struct sockaddr *)&to,
                (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)) == 0)
        (void)send(fd, "", 0, MSG_NOSIGNAL);
    (void)close(fd);
}

int socket_poll_timeout(int64_t deadline)
{
    int64_t left = deadline - clock_now();
    return left <= 0 ? 0 : (int)((left < 60 * SECOND ? left : 60 * SECOND) / MILLISECOND) + 1;
}

bool socket_send(int fd, const void *message, size_t bytes, const int *files, int file_count,
                 int64_t deadline)
{
    control_buffer control = {.bytes = {0}};
    struct iovec data = {(void *)message, bytes};
    struct msghdr header = {.msg_iov = &data, .msg_iovlen = 1};
    if (file_count > 0) {
        size_t file_bytes = (size_t)file_count * sizeof(int);
        header.msg_control = control.bytes;
        header.msg_controllen = CMSG_SPACE(file_bytes);
        control.aligned = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(file_bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.aligned), files, file_bytes);
    }
    while (sendmsg(fd, &header, MSG_NOSIGNAL) < 0) {
        /* ETOOMANYREFS: this user has too many descriptors in flight until a rank reads some. */
        if ((!may_work_later(errno) && errno != ETOOMANYREFS) || clock_now() > deadline)
            return false;
        clock_sleep(MILLISECOND);
    }
    return true;
}

/* Linux finds the queue empty and then looks for a hang-up, so it may report the end ahead of a
 * message that was sent in between. A second look is final. */
static ssize_t receive_message(int fd, struct msghdr *header)
{
    struct msghdr blank = *header;
    ssize_t bytes = recvmsg(fd, header, MSG_CMSG_CLOEXEC | MSG_TRUNC);
    if (bytes != 0 || header->msg_controllen > 0)
        return bytes;
    *header = blank;
    return recvmsg(fd, header, MSG_CMSG_CLOEXEC | MSG_TRUNC);
}

bool socket_receive(int fd, void *buffer, size_t capacity, socket_message *received,
                    int64_t deadline)
{
    control_buffer control;
    struct iovec data = {buffer, capacity};
    struct msghdr header = {.msg_iov = &data,
                            .msg_iovlen = 1,
                            .msg_control = control.bytes,
                            .msg_controllen = sizeof control};
    ssize_t bytes = 0;
    *received = (socket_message){0};
    while ((bytes = receive_message(fd, &header)) < 0) {
        /* A reset is reported once, ahead of what the other end sent before it closed. */
        if (errno == ECONNRESET)
            continue;
        if (!may_work_later(errno))
            return true;
        if (clock_now() >= deadline)
            return false;
        (void)poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, socket_poll_timeout(deadline));
    }
    received->bytes = (size_t)bytes;
    received->files_lost = (header.msg_flags & MSG_CTRUNC) != 0;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
        size_t file_bytes = rights->cmsg_len - CMSG_LEN(0);
        received->file_count = (int)(file_bytes / sizeof(int));
        memcpy(received->files, CMSG_DATA(rights), file_bytes);
    }
    return true;
}

void socket_close_files(socket_message *received)
{
    while (received->file_count > 0)
        (void)close(received->files[--received->file_count]);
}
