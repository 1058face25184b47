/* A handler that the tests load in every form. */
#include <roundel/handler.h>

#ifndef STEP
#define STEP 1
#endif

RDL_HANDLER(plus_one, turn)
{
    uint32_t next = *(const uint32_t *)turn->data + STEP;
    rdl_turn_reply(turn, &next, sizeof next);
    return 0;
}
