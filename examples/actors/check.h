#ifndef EXAMPLES_ACTORS_CHECK_H
#define EXAMPLES_ACTORS_CHECK_H

#include <stdio.h>
#include <stdlib.h>

#include <roundel/actor.h>

#define TIMEOUT INT64_C(30000000000)

static inline void check(rdl_status status)
{
    if (status != RDL_OK) {
        (void)fprintf(stderr, "%s\n", rdl_last_error());
        exit(1);
    }
}

#endif
