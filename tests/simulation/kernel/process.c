/* A process's life, from outside. */
#include <string.h>

#include "file.h"

#define LONGEST_TEARDOWN (5 * MILLISECOND)

enum {
    FIRST_ID = 100
};

static int process_count;

void processes_reset(void)
{
    process_count = 0;
}

process *process_create(int host)
{
    if (process_count == MOST_PROCESSES)
        kernel_fail("the simulation has run out of processes");
    process *p = kernel_allocate(sizeof *p);
    p->entry = image_refresh(process_count);
    p->id = FIRST_ID + process_count++;
    p->host = host;
    p->entropy[0] = kernel_random(UINT64_MAX);
    memcpy(p->fresh_locals, p->entry->locals, (size_t)(p->entry->locals_end - p->entry->locals));
    return p;
}

const image_entry_points *process_entry(const process *p)
{
    return p->entry;
}

int process_id(const process *p)
{
    return p->id;
}

bool process_has_ended(const process *p)
{
    return p->ended;
}

void process_run(process *p, action *act, void *argument)
{
    thread_create(p, argument)->act = act;
}

/* The file behind rdl_alloc() lasts as long as the process. */
const char *process_leak(const process *p)
{
    int open_files = 0;
    for (int fd = 0; fd < MOST_FILES; fd++)
        open_files += p->files[fd] != NULL;
    return thread_count(p) > 1 ? "a thread" : open_files > 1 ? "a file descriptor" : NULL;
}

void process_stop(process *p, int64_t duration)
{
    p->stopped_until = kernel.now + duration;
}

static void close_next_file(void *argument)
{
    process *p = argument;
    for (int fd = 0; fd < MOST_FILES; fd++) {
        if (p->files[fd]) {
            file_close(p, fd);
            kernel_after(kernel_random_span(LONGEST_TEARDOWN / 16), close_next_file, p);
            return;
        }
    }
}

/* As in Linux, robust mutexes show the death before sockets do. */
void process_kill(process *p)
{
    p->ended = true;
    threads_end(p);
    kernel_after(kernel_random_span(LONGEST_TEARDOWN), close_next_file, p);
}

void process_exit(void)
{
    process_kill(this_process());
    (void)kernel_wait(NULL, FOREVER, "exit()");
    kernel_fail("a process has outlived its exit");
}
