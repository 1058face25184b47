/* Descriptors, poll(), epoll and eventfd. */
#include "file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

enum {
    FIRST_FD = 3
};

typedef struct counter {
    file file;
    eventfd_t value;
} counter;

typedef struct watch {
    const file *file;
    struct epoll_event event;
    struct watch *next;
} watch;

typedef struct watcher {
    file file;
    watch *watches;
} watcher;

void *file_create(const file_kind *kind, size_t bytes)
{
    file *f = kernel_allocate(bytes);
    *f = (file){.kind = kind, .references = 1, .owner = kernel.running ? this_process() : NULL};
    return f;
}

int file_install(file *f)
{
    process *p = this_process();
    for (int fd = FIRST_FD; fd < MOST_FILES; fd++) {
        if (!p->files[fd]) {
            p->files[fd] = f;
            return fd;
        }
    }
    kernel_fail("process %d has %d descriptors open", p->id, MOST_FILES);
}

file *file_at(int fd, const file_kind *kind)
{
    file *f = fd >= 0 && fd < MOST_FILES ? this_process()->files[fd] : NULL;
    if (!f || (kind && f->kind != kind))
        kernel_fail("%s of process %d uses descriptor %d, which is %s", kernel.running->name,
                    this_process()->id, fd, f ? "of another kind" : "not open");
    return f;
}

void file_release(file *f)
{
    if (--f->references > 0)
        return;
    if (f->listening)
        socket_stop_listening(f);
    if (f->kind->close)
        f->kind->close(f);
}

void file_close(process *p, int fd)
{
    kernel_event("close", fd, p->id);
    file_release(p->files[fd]);
    p->files[fd] = NULL;
}

int simulated_close(int fd)
{
    KERNEL_ENTER();
    (void)file_at(fd, NULL);
    file_close(this_process(), fd);
    return 0;
}

int simulated_fcntl(int fd, int command, ...)
{
    file *f = file_at(fd, NULL);
    if (command != F_DUPFD_CLOEXEC)
        kernel_fail("fcntl() with the command %d is not simulated", command);
    f->references++;
    return file_install(f);
}

static short events_of(const file *f, unsigned wanted)
{
    if (f->references == 0)
        return 0;
    int all = f->listening ? (f->next_caller ? POLLIN : 0) : f->kind->events(f);
    return (short)(all & (wanted | POLLERR | POLLHUP));
}

int simulated_ppoll(struct pollfd *watched, nfds_t count, const struct timespec *span,
                    const void *signals)
{
    (void)signals;
    KERNEL_ENTER();
    for (int64_t until = kernel_timeout(span);;) {
        int ready = 0;
        bool any = false;
        for (struct pollfd *w = watched; w < watched + count; w++) {
            w->revents = w->fd < 0 ? 0 : events_of(file_at(w->fd, NULL), (unsigned)w->events);
            ready += w->revents != 0;
            any |= w->fd >= 0;
        }
        if (ready > 0 || kernel.now >= until)
            return ready;
        (void)kernel_wait(any ? this_process() : NULL, until, "poll()");
    }
}

int simulated_poll(struct pollfd *watched, nfds_t count, int milliseconds)
{
    struct timespec span = {milliseconds / 1000, milliseconds % 1000 * MILLISECOND};
    return simulated_ppoll(watched, count, milliseconds < 0 ? NULL : &span, NULL);
}

static short counter_events(const file *f)
{
    return ((const counter *)f)->value ? POLLIN : 0;
}

static const file_kind counter_kind = {.events = counter_events};

int simulated_eventfd(void)
{
    KERNEL_ENTER();
    return file_install(file_create(&counter_kind, sizeof(counter)));
}

int simulated_eventfd_write(int fd, eventfd_t value)
{
    KERNEL_ENTER();
    counter *c = (counter *)file_at(fd, &counter_kind);
    c->value += value;
    file_changed(&c->file);
    return 0;
}

int simulated_eventfd_read(int fd, eventfd_t *value)
{
    KERNEL_ENTER();
    counter *c = (counter *)file_at(fd, &counter_kind);
    *value = c->value;
    c->value = 0;
    return *value ? 0 : fail_with(EAGAIN);
}

static short watcher_events(const file *f)
{
    for (const watch *w = ((const watcher *)f)->watches; w; w = w->next)
        if (events_of(w->file, w->event.events))
            return POLLIN;
    return 0;
}

static const file_kind watcher_kind = {.events = watcher_events};

int simulated_epoll_create1(void)
{
    KERNEL_ENTER();
    return file_install(file_create(&watcher_kind, sizeof(watcher)));
}

int simulated_epoll_ctl(int epoll, int operation, int fd, const struct epoll_event *event)
{
    KERNEL_ENTER();
    watcher *all = (watcher *)file_at(epoll, &watcher_kind);
    const file *f = file_at(fd, NULL);
    watch **at = &all->watches;
    while (*at && (*at)->file != f)
        at = &(*at)->next;
    if ((*at != NULL) == (operation == EPOLL_CTL_ADD))
        return fail_with(*at ? EEXIST : ENOENT);
    if (operation == EPOLL_CTL_DEL) {
        *at = (*at)->next;
        return 0;
    }
    *at = *at ? *at : kernel_allocate(sizeof **at);
    (*at)->file = f;
    (*at)->event = *event;
    file_changed(&all->file);
    return 0;
}

/* Gives any one of those that are ready. */
int simulated_epoll_wait(int epoll, struct epoll_event *event, int most, int milliseconds)
{
    if (most < 1 || milliseconds != 0)
        kernel_fail("an epoll_wait() that sleeps is not simulated");
    KERNEL_ENTER();
    uint64_t ready = 0;
    for (const watch *w = ((watcher *)file_at(epoll, &watcher_kind))->watches; w; w = w->next) {
        short events = events_of(w->file, w->event.events);
        if (events && kernel_random(++ready) == 0)
            *event = (struct epoll_event){(uint32_t)events, w->event.data};
    }
    return ready > 0;
}
