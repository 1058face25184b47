/* Checkpoints. What is restored must save again, and run. */
#include <stdlib.h>
#include <string.h>

#include <roundel/actor.h>
#include <roundel/handler.h>

#include "actor/checkpoint.h"
#include "base/wait.h"
#include "fuzz.h"
#include "wrap.h"

#define PATIENCE (20 * SECOND)

enum {
    CAPACITY = 4
};

typedef struct pair {
    rdl_runtime *runtime;
    rdl_actor *actors[2];
} pair;

STAND_IN(int, fsync, int fd)
{
    (void)fd;
    return 0;
}

/* Only the first actor has anyone on its port. */
static RDL_HANDLER(pass_on, turn)
{
    if (*(const char *)turn->state == 'a')
        rdl_turn_send(turn, 0, turn->data, turn->bytes);
    else
        rdl_turn_reply(turn, turn->data, turn->bytes);
    return 0;
}

static pair launch_pair(void)
{
    pair p;
    rdl_handler *handler = NULL;
    rdl_handler_code code = {sizeof code, "pass_on", .function = pass_on};
    rdl_runtime_options place = {sizeof place, .backend = RDL_BACKEND_CPU};
    CHECK(rdl_runtime_create(&place, &p.runtime) == RDL_OK);
    CHECK(rdl_handler_create(p.runtime, &code, &handler) == RDL_OK);
    for (int i = 0; i < 2; i++) {
        const char *name = i == 0 ? "a" : "b";
        rdl_actor_options options = {sizeof options, .queue_capacity = CAPACITY, .state_bytes = 2,
                                     .initial_state = name};
        CHECK(rdl_actor_launch(p.runtime, name, handler, &options, &p.actors[i]) == RDL_OK);
    }
    CHECK(rdl_actor_connect(p.actors[0], 0, p.actors[1]) == RDL_OK);
    return p;
}

static void use_restored(const pair *p)
{
    char bytes[RDL_ACTOR_MAX_MESSAGE_BYTES];
    rdl_message reply = {bytes, .capacity = sizeof bytes};
    CHECK(rdl_runtime_checkpoint(p->runtime, scratch_path(), PATIENCE) == RDL_OK);
    for (int i = 0; i < 2; i++) {
        while (rdl_actor_receive(p->actors[i], &reply, 0) == RDL_OK)
            CHECK(reply.data == bytes && reply.bytes <= 64);
        (void)is_ok(rdl_actor_activate(p->actors[i]));
    }
    rdl_message request = {bytes, 1, .flags = RDL_MESSAGE_STAMPED};
    (void)is_ok(rdl_actor_send(p->actors[1], &request, 0));
    (void)is_ok(rdl_actor_receive(p->actors[1], &reply, MILLISECOND));
}

void fuzz_one(input in)
{
    const char *path = scratch_write_archive(in, &checkpoint_format);
    pair p = launch_pair();
    if (is_ok(rdl_runtime_restore(p.runtime, path))) {
        fuzz_succeeded();
        use_restored(&p);
    }
    CHECK(rdl_runtime_shutdown(p.runtime, PATIENCE) == RDL_OK);
}

/* Leaves messages in a queue from the host, in one between the actors, and in one to the host. */
static void save_busy_pair(const char *path)
{
    pair p = launch_pair();
    rdl_message message = {"a message", 9, .flags = RDL_MESSAGE_STAMPED};
    for (int i = 1; i >= 0; i--) {
        rdl_actor_info info = {sizeof info, .processed = 0};
        CHECK(rdl_actor_send(p.actors[i], &message, 0) == RDL_OK);
        CHECK(rdl_actor_activate(p.actors[i]) == RDL_OK);
        while (info.processed == 0)
            CHECK(rdl_actor_get_info(p.actors[i], &info) == RDL_OK);
        CHECK(rdl_actor_deactivate(p.actors[i], PATIENCE) == RDL_OK);
        CHECK(rdl_actor_send(p.actors[i], &message, 0) == RDL_OK);
    }
    CHECK(rdl_runtime_checkpoint(p.runtime, path, PATIENCE) == RDL_OK);
    CHECK(rdl_runtime_shutdown(p.runtime, PATIENCE) == RDL_OK);
}

void fuzz_seeds(void)
{
    const char *path = scratch_path();
    save_busy_pair(path);
    seed_archive(path, &checkpoint_format);
}
