/* What the actor tests share. The program is run as: actor_tests cpu|cuda|hip PATTERN. */
#ifndef ROUNDEL_TESTS_ACTOR_RIG_H
#define ROUNDEL_TESTS_ACTOR_RIG_H

#include <roundel/actor.h>

#include "../unit/unit.h"
#include "handlers.h"

#define MILLISECOND INT64_C(1000000)
#define PATIENCE (30000 * MILLISECOND)

#define assert_ok(call) assert_status(call, RDL_OK, "")
#define assert_status(call, status, text) check_status(call, status, text, #call, __LINE__)
void check_status(rdl_status found, rdl_status wanted, const char *text, const char *call,
                  int line);

/* Waits for something that another thread or a kernel brings about. */
#define assert_soon(condition)                                                                     \
    for (int64_t deadline = now() + PATIENCE; !(condition); nap(MILLISECOND / 5))                  \
    assert_true(now() < deadline)

/* Defines a test that gets a new `runtime` and its `probe_handler`, and enlists it. */
#define ACTOR_TEST(name)                                                                           \
    static void name(void **state);                                                                \
    __attribute__((constructor)) static void enlist_##name(void)                                   \
    {                                                                                              \
        enlist(#name, name);                                                                       \
    }                                                                                              \
    TEST(name)
void enlist(const char *name, CMUnitTestFunction test);

extern rdl_backend backend;
extern rdl_runtime *runtime;
extern rdl_handler *probe_handler;
rdl_handler_function probe, member, stage, plus_one;

/* Shuts `runtime` down, and makes another. */
void restart(rdl_runtime_options options);

#define HANDLER(name) handler_for(#name, name)
rdl_handler *handler_for(const char *name, rdl_handler_function *function);

/* A probe with some state, launched; or launched and activated. */
#define LAUNCH(name, ...) launch(name, (rdl_actor_options){sizeof(rdl_actor_options), __VA_ARGS__})
#define START(name, ...) activated(LAUNCH(name, __VA_ARGS__))
#define PLAIN .mode = RDL_ACTOR_PERSISTENT
rdl_actor *launch(const char *name, rdl_actor_options options);
rdl_actor *activated(rdl_actor *actor);

rdl_status try_send(rdl_actor *actor, uint32_t tag, uint32_t word);
uint64_t send_word(rdl_actor *actor, uint32_t tag, uint32_t word); /* returns the id */
uint32_t receive_word(rdl_actor *actor);
uint32_t call_word(rdl_actor *actor, uint32_t tag, uint32_t word);
rdl_status try_receive(rdl_actor *actor, int64_t timeout);

rdl_actor_info info_of(const rdl_actor *actor);
rdl_runtime_metrics metrics(void);
rdl_buffer *buffer_of(const void *contents, size_t bytes);
rdl_message reference_to(const rdl_buffer *buffer, uint32_t tag);

/* In a folder of this run's own, and removed after each test. */
extern char checkpoint_path[];

int64_t now(void);
void nap(int64_t duration);
uint64_t next_random(uint64_t *seed);

#endif
