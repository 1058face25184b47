/* One random call of the property tests, with its buffers and the comparison with their oracle. */
#ifndef ROUNDEL_SIMULATION_EXERCISE_H
#define ROUNDEL_SIMULATION_EXERCISE_H

#include "../../ranks/property/trial.h"

typedef struct buffer {
    unsigned char *data;
    unsigned char *expected;
    size_t bytes;
    bool shared; /* from rdl_alloc() */
} buffer;

typedef struct exercise {
    rank rank;
    trial trial;
    role role;
    buffer out;
    buffer in; /* empty if the call is in place */
    const void *send;
    void *recv;
} exercise;

trial exercise_draw(uint64_t seed, int size, size_t most_bytes, bool with_messages);

/* A collective that differs from `t` in one respect, and has other inputs. */
trial exercise_deviate(trial t);

void exercise_prepare(exercise *e, const rank *me, const trial *t);
rdl_status exercise_call(const exercise *e);

/* Fails the run if the buffers are not as they should be after `status`, and frees them. */
void exercise_finish(exercise *e, rdl_status status);

#endif
