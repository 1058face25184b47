/* The float32 sum of two processes as one would write it by hand: no checks, no timeouts, and none
 * of the library's code. Both processes make the same calls. */
#ifndef ROUNDEL_CLI_BARE_LOOPS_H
#define ROUNDEL_CLI_BARE_LOOPS_H

#include "measure/team.h"

typedef struct bare_pair bare_pair;

bare_pair *bare_pair_create(team *two, bool with_socket);
void bare_pair_destroy(bare_pair *pair);

/* The buffers must not overlap. */
void bare_sum_in_memory(bare_pair *pair, const float *own, float *sum, size_t count);
void bare_sum_on_socket(bare_pair *pair, const float *own, float *sum, size_t count);

#endif
