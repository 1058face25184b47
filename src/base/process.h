/* What /proc says of processes. This module needs nothing else of the library's. */
#ifndef ROUNDEL_BASE_PROCESS_H
#define ROUNDEL_BASE_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

/* All zeros if it does not say. */
typedef struct process_facts {
    bool gone;
    bool stopped;
    int parent;
} process_facts;

process_facts process_facts_of(int pid);

/* Process ids mean the same to those who have the same value here. It is 0 without /proc. */
uint64_t process_namespace(void);

#endif
