/* The roster of a rank whose peers are all on other hosts. */
#ifndef ROUNDEL_TESTS_LONE_RANK_H
#define ROUNDEL_TESTS_LONE_RANK_H

#include "exec/host/host.h"

enum {
    LONE_RANK = 1,
    LONE_RANK_SIZE = 4
};

/* With room for a host executor. The caller closes it. */
void lone_rank_open(const settings *resolved, roster *r);

#endif
