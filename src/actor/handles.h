/* The handles of <roundel/actor.h> are never followed: each is a slot's number and generation. So a
 * NULL, stale or corrupt one is an error, also while another thread destroys it. Unlike a
 * communicator's, these take any number of callers at once. */
#ifndef ROUNDEL_ACTOR_HANDLES_H
#define ROUNDEL_ACTOR_HANDLES_H

#include <roundel/actor.h>

typedef enum object_kind {
    OBJECT_RUNTIME,
    OBJECT_HANDLER,
    OBJECT_ACTOR,
    OBJECT_TOPIC,
    OBJECT_CONTROL
} object_kind;

rdl_status object_open(object_kind kind, void *object, void **handle);

/* The object lasts until object_leave(). NULL, with the error text set, for a bad handle. */
void *object_visit(object_kind kind, const void *handle);
void object_leave(const void *handle);

/* Whether the handle has the form of that kind. It may still be stale. */
bool object_is(object_kind kind, const void *handle);

/* Refuses new visitors, and waits for the others to go. Takes NULL. */
void object_close(const void *handle);

/* The same for a handle from the user. Of several threads that try, one gets the object. */
void *object_take(object_kind kind, const void *handle);

/* The body of a public call: evaluates `call` with `name` pointing to the handle's object. */
#define VISIT(kind, type, name, handle, call)                                                      \
    do {                                                                                           \
        type *name = object_visit(kind, handle);                                                   \
        if (!name)                                                                                 \
            return RDL_INVALID_ARGUMENT;                                                           \
        rdl_status outcome = (call);                                                               \
        object_leave(handle);                                                                      \
        return outcome;                                                                            \
    } while (0)

#endif
