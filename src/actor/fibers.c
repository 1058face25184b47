#include "actor/fibers.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/error.h"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#define STACK_BYTES ((size_t)256 << 10)

typedef struct fiber {
    ucontext_t context;
    void *detector; /* ThreadSanitizer's name for it */
} fiber;

struct fibers {
    fiber_work *work;
    void *argument;
    char *stacks;
    uint32_t count;
    uint32_t current;
    bool said;   /* at the barrier that is filling */
    bool result; /* of the one before, which the last fiber reads before it fills this one */
    fiber all[];
};

static _Thread_local fibers *running;

bool fibers_meet(fibers *circle, bool mine)
{
    fiber *from = &circle->all[circle->current];
    circle->said |= mine;
    if (++circle->current == circle->count) {
        circle->current = 0;
        circle->result = circle->said;
        circle->said = false;
    }
    fiber *to = &circle->all[circle->current];
#ifdef __SANITIZE_THREAD__
    from->detector = __tsan_get_current_fiber();
    if (!to->detector)
        to->detector = __tsan_create_fiber(0);
    __tsan_switch_to_fiber(to->detector, 0);
#endif
    (void)swapcontext(&from->context, &to->context);
    return circle->result;
}

void fibers_run(fibers *circle)
{
    running = circle;
    circle->work(circle->argument, circle->current);
    (void)fibers_meet(circle, false);
}

static void live(void)
{
    for (;;)
        fibers_run(running);
}

/* The lowest page of each stack catches an overflow. */
static bool prepare(fiber *f, char *stack)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (mprotect(stack + page, STACK_BYTES - page, PROT_READ | PROT_WRITE) != 0 ||
        getcontext(&f->context) != 0)
        return false;
    f->context.uc_stack = (stack_t){.ss_sp = stack + page, .ss_size = STACK_BYTES - page};
    (void)sigfillset(&f->context.uc_sigmask);
    makecontext(&f->context, live, 0);
    /* It is no longer needed, and AddressSanitizer would clear that range at every switch. */
    f->context.uc_stack = (stack_t){0};
    return true;
}

rdl_status fibers_create(uint32_t count, fiber_work *work, void *argument, fibers **circle)
{
    fibers *made = calloc(1, sizeof *made + count * sizeof(fiber));
    if (!made)
        return error_no_memory("a block's threads");
    made->work = work;
    made->argument = argument;
    made->count = count;
    made->stacks = mmap(NULL, count * STACK_BYTES, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    bool good = made->stacks != MAP_FAILED;
    for (uint32_t i = 1; i < count && good; i++)
        good = prepare(&made->all[i], made->stacks + i * STACK_BYTES);
    if (!good) {
        fibers_destroy(made);
        return error_no_memory("the stacks of a block's threads");
    }
    *circle = made;
    return RDL_OK;
}

void fibers_destroy(fibers *circle)
{
    if (!circle)
        return;
#ifdef __SANITIZE_THREAD__
    for (uint32_t i = 1; i < circle->count; i++)
        if (circle->all[i].detector)
            __tsan_destroy_fiber(circle->all[i].detector);
#endif
    if (circle->stacks != MAP_FAILED) {
#ifdef __SANITIZE_ADDRESS__
        ASAN_UNPOISON_MEMORY_REGION(circle->stacks, circle->count * STACK_BYTES);
#endif
        (void)munmap(circle->stacks, circle->count * STACK_BYTES);
    }
    free(circle);
}
