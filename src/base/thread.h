/* The library's own threads. */
#ifndef ROUNDEL_BASE_THREAD_H
#define ROUNDEL_BASE_THREAD_H

#include <pthread.h>

#include <roundel/roundel.h>

/* Starts a thread that takes no signals. `name` has at most 15 characters. */
rdl_status thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

#endif
