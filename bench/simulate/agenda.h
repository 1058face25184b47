/* The ranks that can go on, earliest first. A rank is in it at most once. */
#ifndef ROUNDEL_BENCH_AGENDA_H
#define ROUNDEL_BENCH_AGENDA_H

#include <stddef.h>
#include <stdint.h>

typedef struct appointment {
    int64_t time;
    int rank;
} appointment;

/* A binary heap. Its owner supplies room for every rank. */
typedef struct agenda {
    appointment *heap;
    size_t count;
} agenda;

static inline void agenda_add(agenda *a, appointment added)
{
    size_t at = a->count++;
    for (; at > 0 && added.time < a->heap[(at - 1) / 2].time; at = (at - 1) / 2)
        a->heap[at] = a->heap[(at - 1) / 2];
    a->heap[at] = added;
}

static inline int agenda_take(agenda *a)
{
    int rank = a->heap[0].rank;
    appointment last = a->heap[--a->count];
    size_t at = 0;
    for (size_t child = 1; child < a->count; at = child, child = 2 * at + 1) {
        child += child + 1 < a->count && a->heap[child + 1].time < a->heap[child].time;
        if (last.time <= a->heap[child].time)
            break;
        a->heap[at] = a->heap[child];
    }
    a->heap[at] = last;
    return rank;
}

#endif
