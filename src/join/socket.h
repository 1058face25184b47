/* The Unix sockets over which the ranks of a host meet. Their names are abstract, so nothing is
 * left in the file system. Both ends must belong to the same user. Every socket is non-blocking. */
#ifndef ROUNDEL_JOIN_SOCKET_H
#define ROUNDEL_JOIN_SOCKET_H

#include "join/invitation.h"

enum {
    SOCKET_MAX_FILES = 64
};

/* These three succeed with *fd = -1 when the name is taken, nobody listens, or nobody calls. */
rdl_status socket_listen(const invitation *where, int *fd);
rdl_status socket_connect(const invitation *where, int *fd);
rdl_status socket_accept(int listener, int *fd);

/* Sends one message and up to SOCKET_MAX_FILES descriptors. Returns false if the other end has
 * gone, or has not made room by the deadline. */
bool socket_send(int fd, const void *message, size_t bytes, const int *files, int file_count,
                 int64_t deadline);

typedef struct socket_message {
    size_t bytes; /* 0 if the other end has gone; more than the capacity if it did not fit */
    int file_count;
    bool files_lost; /* this process is out of descriptors */
    int files[SOCKET_MAX_FILES];
} socket_message;

/* Returns false if nothing has come by the deadline. The caller closes the files. */
bool socket_receive(int fd, void *buffer, size_t capacity, socket_message *received,
                    int64_t deadline);
void socket_close_files(socket_message *received);

/* Sends an empty datagram to the abstract name, if there is one and anyone is there. */
void socket_notify(const char *name);

/* The time until `deadline`, as poll() takes it. */
int socket_poll_timeout(int64_t deadline);

#endif
