/* What descriptors refer to. Private to this folder. Nothing blocks but poll(). */
#ifndef ROUNDEL_SIMULATION_FILE_H
#define ROUNDEL_SIMULATION_FILE_H

#include <netinet/in.h>
#include <sys/socket.h>

#include "state.h"

enum {
    PAGE_BYTES = 4096,
    USER_ID = 1000
};

typedef struct file file;

/* These return what the system call would. Only sockets have those after `close`. */
typedef struct file_kind {
    short (*events)(const file *f);
    void (*close)(file *f);
    int (*bind)(file *f, const void *at, socklen_t length);
    int (*connect)(file *f, const void *to, socklen_t length);
    ssize_t (*send)(file *f, const struct msghdr *message);
    ssize_t (*receive)(file *f, struct msghdr *message);
    void (*refuse)(file *f); /* a connection that was never accepted */
} file_kind;

/* The start of each kind's own struct. It lasts until the run ends, also once it is closed. */
struct file {
    const file_kind *kind;
    int references;
    process *owner; /* whose threads may poll it */
    bool listening;
    file *next_caller; /* from a listener on, those that wait to be accepted */
};

extern const file_kind tcp_kind;
extern const file_kind unix_kind;

void *file_create(const file_kind *kind, size_t bytes);
int file_install(file *f);
void file_release(file *f);
void file_close(process *p, int fd);

/* A descriptor that is not open, or not of that kind unless it is NULL, fails the run. */
file *file_at(int fd, const file_kind *kind);

static inline void file_changed(const file *f)
{
    kernel_wake(f->owner);
}

/* Makes the listener's end of a new connection. */
void *socket_create_caller(file *listener, size_t bytes);
void socket_stop_listening(file *f);
size_t socket_message_bytes(const struct msghdr *message);

file *tcp_create(void);
file *unix_create(void);

static inline in_addr_t host_ip(int host)
{
    return htonl(0x0a000001 + (uint32_t)host);
}

#endif
