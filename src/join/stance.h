/* What a rank tells the others while they choose a communicator's successor (council.h). Only that
 * rank writes it. Those of its host read it in the roster, and others at its door (net/door.h). */
#ifndef ROUNDEL_JOIN_STANCE_H
#define ROUNDEL_JOIN_STANCE_H

#include <stdatomic.h>

#include "base/rank_set.h"

typedef enum stance_stage {
    STANCE_ABSENT,
    /* These four begin again whenever `out` or `retries` grows. */
    STANCE_WAITING,
    STANCE_BUILDING, /* it is starting a communicator of the ranks that are not `out` */
    STANCE_BUILT,
    STANCE_FAILED,
    /* These are final. */
    STANCE_CLOSED,   /* the leader: the start-up will not succeed, so all give up */
    STANCE_MOVED_ON, /* to `successor`; with 0, to one that this communicator knows nothing of */
    STANCE_STAGES
} stance_stage;

enum {
    STANCE_MOST_RETRIES = 3
};

typedef struct stance {
    uint32_t stage;     /* stance_stage */
    uint32_t out_count; /* the size of `out` when it reached that stage */
    uint64_t doubt;     /* 1 if some of `out` may be alive */
    uint64_t successor; /* a communicator's key */
    uint64_t retries;   /* start-ups that have failed though no rank was lost */
    rank_set out;       /* the ranks that it has given up on */
} stance;

/* A reader never waits, whatever becomes of the writer. `out` only grows, so the reader may well
 * see more of it than goes with the stage, but never less, and never without its doubt. */
typedef struct shared_stance {
    _Atomic uint64_t progress; /* the stage and the two counts */
    _Atomic uint64_t doubt;
    _Atomic uint64_t successor;
    _Atomic uint64_t out[RANK_SET_WORDS];
} shared_stance;

static inline void stance_store(shared_stance *to, const stance *s)
{
    atomic_store(&to->doubt, s->doubt);
    atomic_store(&to->successor, s->successor);
    for (int i = 0; i < RANK_SET_WORDS; i++)
        atomic_store_explicit(&to->out[i], s->out.words[i], memory_order_release);
    atomic_store(&to->progress, (uint64_t)s->out_count << 32 | s->retries << 16 | s->stage);
}

static inline void stance_load(const shared_stance *from, stance *s)
{
    uint64_t progress = atomic_load(&from->progress);
    s->stage = (uint16_t)progress;
    s->retries = (uint16_t)(progress >> 16);
    s->out_count = (uint32_t)(progress >> 32);
    for (int i = 0; i < RANK_SET_WORDS; i++)
        s->out.words[i] = atomic_load_explicit(&from->out[i], memory_order_acquire);
    s->successor = atomic_load(&from->successor);
    s->doubt = atomic_load(&from->doubt);
}

/* What one rank can find out about another. */
typedef enum sighting {
    SIGHTING_SILENT, /* it may be busy, stopped or on its way */
    SIGHTING_STANCE,
    SIGHTING_GONE,       /* for certain: it has died, or has given up the job */
    SIGHTING_UNREACHABLE /* its host does not answer */
} sighting;

#endif
