/* Facts about processes, from /proc. All but the first are about the calling one. */
#ifndef ROUNDEL_TESTS_PROC_H
#define ROUNDEL_TESTS_PROC_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <sys/un.h>

bool process_is_stopped(pid_t process);

int open_descriptors(void);
int running_threads(void);
size_t peak_resident_bytes(void);
double processor_seconds(void);
size_t available_memory_bytes(void);

/* Context switches so far of every thread but the caller, or -1 if the kernel does not say. */
long other_threads_switches(void);

size_t shared_mapping_bytes(void);

/* Whether a writable shared mapping has a name that would outlive the process. */
bool maps_named_shared_memory(void);

typedef struct listener {
    struct sockaddr_un address;
    socklen_t length;
    int type;
} listener;

/* Looks among this process's own descriptors for an abstract Unix socket that listens, and whose
 * name starts with `prefix`. */
bool find_own_listener(const char *prefix, listener *found);

#endif
