#include "exec/device/linger.h"

#include "base/thread.h"
#include "base/wait.h"

#define TRY_IN_CALLER (50 * MILLISECOND)
#define TRY_EVERY (50 * MILLISECOND)

static void *release_later(void *argument)
{
    remains *left = argument;
    for (int64_t since = clock_now(); !left->try_release(left->owner, since);
         clock_sleep(TRY_EVERY))
        if (left->look)
            left->look(left->owner);
    return NULL;
}

void linger(remains *left)
{
    int64_t since = clock_now();
    for (waiter w = waiter_start(NULL, true); clock_now() - since < TRY_IN_CALLER; waiter_pause(&w))
        if (left->try_release(left->owner, since))
            return;
    pthread_t thread;
    if (thread_start(&thread, "roundel-release", release_later, left) == RDL_OK)
        (void)pthread_detach(thread);
    else
        (void)release_later(left);
}
