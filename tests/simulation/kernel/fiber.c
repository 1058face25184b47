#undef _FORTIFY_SOURCE /* it refuses a jump to another stack */
#include "fiber.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define LEAVE_FOR(bottom, bytes) __sanitizer_start_switch_fiber(NULL, bottom, bytes)
#define ARRIVE_FROM(bottom, bytes) __sanitizer_finish_switch_fiber(NULL, bottom, bytes)
#define FORGET_FRAMES(bottom, bytes) ASAN_UNPOISON_MEMORY_REGION(bottom, bytes)
#else
#define LEAVE_FOR(bottom, bytes) ((void)(bottom), (void)(bytes))
#define ARRIVE_FROM(bottom, bytes) ((void)(bottom), (void)(bytes))
#define FORGET_FRAMES(bottom, bytes) ((void)0)
#endif

enum {
    STACK_BYTES = 256 * 1024,
    GUARD_BYTES = 64 * 1024
};

static jmp_buf scheduler;
static const void *scheduler_stack;
static size_t scheduler_stack_bytes;
static void (*first_call)(void);

static void begin(void)
{
    ARRIVE_FROM(&scheduler_stack, &scheduler_stack_bytes);
    first_call();
}

static char *make_stack(void)
{
    char *low = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (low == MAP_FAILED || mprotect(low, GUARD_BYTES, PROT_NONE) != 0) {
        perror("simulation: cannot make a stack");
        _Exit(2);
    }
    return low + GUARD_BYTES;
}

static void launch(fiber *f)
{
    static ucontext_t context;
    f->stack = f->stack ? f->stack : make_stack();
    f->started = true;
    FORGET_FRAMES(f->stack, STACK_BYTES);
    (void)getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = f->stack, .ss_size = STACK_BYTES};
    makecontext(&context, begin, 0);
    LEAVE_FOR(f->stack, STACK_BYTES);
    (void)setcontext(&context);
}

void fiber_resume(fiber *f, void (*start)(void))
{
    first_call = start;
    if (_setjmp(scheduler)) {
        ARRIVE_FROM(NULL, NULL);
        return;
    }
    if (!f->started)
        launch(f);
    LEAVE_FOR(f->stack, STACK_BYTES);
    _longjmp(f->place, 1);
}

void fiber_suspend(fiber *f)
{
    if (_setjmp(f->place)) {
        ARRIVE_FROM(NULL, NULL);
        return;
    }
    LEAVE_FOR(scheduler_stack, scheduler_stack_bytes);
    _longjmp(scheduler, 1);
}
