/* Actors: kernels that stay on a device, and run your handler on each message.
 *
 *     rdl_runtime_create(NULL, &runtime);
 *     rdl_handler_create(runtime, &code, &handler);       // written with <roundel/handler.h>
 *     rdl_actor_launch(runtime, "score", handler, NULL, &actor);
 *     rdl_actor_activate(actor);
 *     rdl_actor_call(actor, &request, &reply, RDL_FOREVER);
 *     rdl_runtime_shutdown(runtime, RDL_FOREVER);
 *
 * Any thread may make any call at any time. A handle that has been destroyed is an invalid
 * argument, never a crash. A timeout is in nanoseconds: 0 only tries, and gives RDL_TIMEOUT where
 * it would have to wait. In structures that start with `struct_size`, set that to the size of the
 * structure; a field left 0 takes its default. A forked child has none of its parent's handles. */
#ifndef ROUNDEL_ACTOR_H
#define ROUNDEL_ACTOR_H

#include <roundel/roundel.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    RDL_NAME_BYTES = 64, /* of an actor or a topic, with the NUL */
    RDL_ACTOR_PORTS = 8,
    RDL_ACTOR_MAX_CONNECTIONS = 31, /* into one actor, and as many out of it */
    RDL_ACTOR_MAX_TEAM = 64,
    RDL_ACTOR_MAX_MESSAGE_BYTES = 4096
};

typedef struct rdl_runtime rdl_runtime;
typedef struct rdl_handler rdl_handler;
typedef struct rdl_actor rdl_actor;
typedef struct rdl_topic rdl_topic;
typedef struct rdl_control rdl_control;

/* ---- Runtimes ------------------------------------------------------------------------------- */

typedef enum rdl_backend {
    RDL_BACKEND_AUTO = 0, /* a GPU if there is one, else cpu */
    RDL_BACKEND_CPU = 1,
    RDL_BACKEND_CUDA = 2,
    RDL_BACKEND_HIP = 3
} rdl_backend;

/* "auto", "cpu", "cuda" or "hip"; NULL for an unknown value. */
RDL_API const char *rdl_backend_name(rdl_backend backend);
RDL_API bool rdl_backend_available(rdl_backend backend);

typedef struct rdl_runtime_options {
    size_t struct_size;
    rdl_backend backend;
    int ordinal;
    int64_t lease_ns; /* how long kernels stay before all leave together: 5 ms; 50 us to 1 s */
    int64_t idle_ns;  /* how long a persistent actor stays without a message: 1 ms */
} rdl_runtime_options;

typedef struct rdl_runtime_metrics {
    size_t struct_size;
    rdl_backend backend; /* never RDL_BACKEND_AUTO */
    uint32_t live;       /* actors that are neither terminated nor failed */
    uint32_t active;
    uint32_t resident; /* actors that are on the device now */
    uint64_t launched; /* this and the rest count from the runtime's start */
    uint64_t processed;
    uint64_t leases; /* kernel launches */
} rdl_runtime_metrics;

RDL_API rdl_status rdl_runtime_create(const rdl_runtime_options *options, rdl_runtime **runtime);
RDL_API rdl_status rdl_runtime_device(const rdl_runtime *runtime, rdl_device **device);
RDL_API rdl_status rdl_runtime_get_metrics(const rdl_runtime *runtime,
                                           rdl_runtime_metrics *metrics);

/* Stops every actor without draining it, and destroys the runtime and all that it holds. It does so
 * even if it returns RDL_TIMEOUT, which names an actor whose handler did not return. */
RDL_API rdl_status rdl_runtime_shutdown(rdl_runtime *runtime, int64_t timeout);

/* Pauses every actor, and writes the states and queues of all that have not been terminated to one
 * file, which replaces `path` atomically. A queued message that goes by reference cannot be saved,
 * and is an error. */
RDL_API rdl_status rdl_runtime_checkpoint(rdl_runtime *runtime, const char *path, int64_t timeout);

/* Fills the actors of the same names, which may be on another back end. They must be launched and
 * connected as before, and be inactive with empty queues. */
RDL_API rdl_status rdl_runtime_restore(rdl_runtime *runtime, const char *path);

/* ---- Handlers ------------------------------------------------------------------------------- */

struct rdl_turn;
typedef int rdl_handler_function(struct rdl_turn *turn);

/* One handler in any of its forms. cpu takes `function`. A GPU takes `image`, or else `source`. */
typedef struct rdl_handler_code {
    size_t struct_size;
    const char *name; /* as given to RDL_HANDLER() */
    rdl_handler_function *function;
    const void *image; /* a cubin, a fatbin or PTX */
    size_t image_bytes;
    const char *source;                 /* compiled now, by NVRTC */
    const char *const *compile_options; /* such as "-DWIDTH=4"; ends with NULL */
    char *log;                          /* gets what the compiler said, cut to `log_bytes` */
    size_t log_bytes;
} rdl_handler_code;

/* The handler lasts as long as the runtime, and serves any number of actors. */
RDL_API rdl_status rdl_handler_create(rdl_runtime *runtime, const rdl_handler_code *code,
                                      rdl_handler **handler);

/* ---- Lifecycle ------------------------------------------------------------------------------ */

typedef enum rdl_actor_mode {
    RDL_ACTOR_PERSISTENT = 0, /* waits on the device for its next message */
    RDL_ACTOR_ON_DEMAND = 1   /* launched when a message comes, and gone when none is left */
} rdl_actor_mode;

typedef struct rdl_actor_options {
    size_t struct_size;
    rdl_actor_mode mode;
    uint32_t blocks;         /* 1 */
    uint32_t threads;        /* in a block: 128 on a GPU, 1 on cpu */
    uint32_t queue_capacity; /* messages in each queue, a power of two: 1,024 */
    uint32_t message_bytes;  /* the largest message in or out: 64 */
    uint32_t max_sends;      /* onward, for one message: 1 */
    size_t shared_bytes;     /* scratch memory of each block */
    size_t state_bytes;
    const void *initial_state; /* `state_bytes` of host memory; without it the state is zeros */
} rdl_actor_options;

typedef enum rdl_actor_state {
    RDL_ACTOR_LAUNCHED = 0,
    RDL_ACTOR_ACTIVE = 1,
    RDL_ACTOR_DEACTIVATED = 2,
    RDL_ACTOR_TERMINATED = 3,
    RDL_ACTOR_FAILED = 4
} rdl_actor_state;

typedef struct rdl_actor_info {
    size_t struct_size;
    char name[RDL_NAME_BYTES];
    rdl_actor_mode mode;
    rdl_actor_state state;
    bool resident;
    int handler_error; /* what a failed handler returned */
    uint32_t rank;
    uint32_t team_size;
    uint64_t processed;
    uint64_t waiting; /* messages from the host and from actors */
    uint64_t replies; /* that the host has yet to receive */
    uint64_t leases;
} rdl_actor_info;

/* The actor accepts messages at once, and handles them when it has been activated. */
RDL_API rdl_status rdl_actor_launch(rdl_runtime *runtime, const char *name, rdl_handler *handler,
                                    const rdl_actor_options *options, rdl_actor **actor);

/* Launches `size` actors of one block each, named NAME.0, NAME.1 and so on, whose handlers can make
 * collective calls. They take one message each at a time, when all have one. They share a
 * lifecycle: to activate, deactivate, terminate or destroy one is to do so to all. */
RDL_API rdl_status rdl_actor_launch_team(rdl_runtime *runtime, const char *name,
                                         rdl_handler *handler, const rdl_actor_options *options,
                                         int size, rdl_actor **actors);

RDL_API rdl_status rdl_actor_find(const rdl_runtime *runtime, const char *name, rdl_actor **actor);

/* Gives the first `capacity` actors in the order of their launch, and how many there are. */
RDL_API rdl_status rdl_actor_list(const rdl_runtime *runtime, rdl_actor **actors, size_t capacity,
                                  size_t *count);

RDL_API rdl_status rdl_actor_get_info(const rdl_actor *actor, rdl_actor_info *info);

/* Why the actor failed, or RDL_OK. */
RDL_API rdl_status rdl_actor_error(const rdl_actor *actor);

RDL_API rdl_status rdl_actor_activate(rdl_actor *actor);

/* Returns once the handler no longer runs. The queues stay, and sends still fill them. After
 * RDL_TIMEOUT the actor is deactivated too, but has yet to finish its current message. */
RDL_API rdl_status rdl_actor_deactivate(rdl_actor *actor, int64_t timeout);

typedef enum rdl_ending {
    RDL_DRAIN = 0, /* refuse the host's sends, and handle what is queued first */
    RDL_DISCARD = 1
} rdl_ending;

/* Stops the actor for good, whatever it returns. `left` (or NULL) gets the number of messages that
 * were not handled. Its replies and its state can be read until it is destroyed. */
RDL_API rdl_status rdl_actor_terminate(rdl_actor *actor, rdl_ending ending, int64_t timeout,
                                       uint64_t *left);

/* Terminates without draining, and frees the actor and its name, even after RDL_TIMEOUT. */
RDL_API rdl_status rdl_actor_destroy(rdl_actor *actor, int64_t timeout);

/* These pause the actor between two messages for the copy. */
RDL_API rdl_status rdl_actor_read_state(rdl_actor *actor, size_t offset, void *to, size_t bytes,
                                        int64_t timeout);
RDL_API rdl_status rdl_actor_write_state(rdl_actor *actor, size_t offset, const void *from,
                                         size_t bytes, int64_t timeout);

/* ---- Messages ------------------------------------------------------------------------------- */

enum {
    /* `data` is memory that the device reaches, of any size, and only its address travels. What
     * was written to it before the send is visible to the handler, and what the handler wrote is
     * visible to whoever gets its reply. */
    RDL_MESSAGE_REFERENCE = 1,
    /* The message, and all that it causes, carry hybrid logical clock stamps. */
    RDL_MESSAGE_STAMPED = 2
};

/* Arrays of these cross the interface, so its size is fixed. */
typedef struct rdl_message {
    void *data;      /* a received reference replaces this pointer */
    size_t bytes;    /* set by a receive */
    size_t capacity; /* of `data`, for a receive */
    uint64_t id;     /* set by a send, and kept by every reply and onward message that it causes */
    uint64_t stamp;  /* if stamped: nanoseconds since 1970, whose low 16 bits are a counter */
    uint32_t tag;    /* yours; kept like the id */
    uint32_t flags;
    uint64_t reserved[2]; /* neither read nor written, unless a later version's flag asks for it */
} rdl_message;

/* The messages of one thread, or of one actor's port, are handled in the order of their sending.
 * A send waits while the queue is full. If the cause is a failed actor further on, a send, receive
 * or drain that waits gives that actor's error. */
RDL_API rdl_status rdl_actor_send(rdl_actor *actor, rdl_message *message, int64_t timeout);

/* Sends all, or by the timeout the first `sent` (or NULL). One bad message refuses them all. */
RDL_API rdl_status rdl_actor_send_batch(rdl_actor *actor, rdl_message *messages, size_t count,
                                        int64_t timeout, size_t *sent);

/* Takes the oldest reply that no call waits for. If `capacity` is too small, it is an error that
 * sets `bytes` and leaves the reply in the queue. */
RDL_API rdl_status rdl_actor_receive(rdl_actor *actor, rdl_message *reply, int64_t timeout);

/* Waits for one reply, and takes as many more as are there. */
RDL_API rdl_status rdl_actor_receive_batch(rdl_actor *actor, rdl_message *replies, size_t count,
                                           int64_t timeout, size_t *received);

/* Takes the reply that has this id, and keeps others for later. */
RDL_API rdl_status rdl_actor_receive_reply(rdl_actor *actor, uint64_t id, rdl_message *reply,
                                           int64_t timeout);

/* Sends, and takes that message's reply, which no other thread's receive can get first. If the
 * call fails for want of room, the request's `id` is 0: it was not sent, and can be tried again. */
RDL_API rdl_status rdl_actor_call(rdl_actor *actor, rdl_message *request, rdl_message *reply,
                                  int64_t timeout);

/* What `from` sends on `port` goes to `to`, through a queue in device memory. A port may have
 * several receivers, and each gets every message. */
RDL_API rdl_status rdl_actor_connect(rdl_actor *from, int port, rdl_actor *to);

/* Finds the topic of that name, or makes it. It lasts as long as the runtime. */
RDL_API rdl_status rdl_topic_open(rdl_runtime *runtime, const char *name, rdl_topic **topic);
RDL_API rdl_status rdl_topic_subscribe(rdl_topic *topic, rdl_actor *actor);
RDL_API rdl_status rdl_topic_unsubscribe(rdl_topic *topic, rdl_actor *actor);

/* What `actor` sends on `port` goes to every subscriber, on the device. */
RDL_API rdl_status rdl_topic_add_publisher(rdl_topic *topic, rdl_actor *actor, int port);

/* Every subscriber that has not been terminated gets the message, or none does. */
RDL_API rdl_status rdl_topic_publish(rdl_topic *topic, rdl_message *message, int64_t timeout);

/* ---- Control blocks ------------------------------------------------------------------------- */

typedef enum rdl_control_field {
    RDL_CONTROL_ACTIVE = 0, /* the first three are 0 or 1 */
    RDL_CONTROL_SHOULD_STOP = 1,
    RDL_CONTROL_STOPPED = 2,
    RDL_CONTROL_PROCESSED = 3,
    RDL_CONTROL_INPUT_HEAD = 4, /* heads count the messages put in, and tails those taken out */
    RDL_CONTROL_INPUT_TAIL = 5,
    RDL_CONTROL_OUTPUT_HEAD = 6,
    RDL_CONTROL_OUTPUT_TAIL = 7,
    RDL_CONTROL_INPUT_SIZE = 8, /* head minus tail; cannot be set */
    RDL_CONTROL_OUTPUT_SIZE = 9
} rdl_control_field;

/* The block that the actor's kernel polls. It lasts as long as the actor. Only ACTIVE and
 * SHOULD_STOP can be set in it, and setting them does not wait for the kernel. */
RDL_API rdl_status rdl_actor_control(rdl_actor *actor, rdl_control **control);

/* A block of no actor's. */
RDL_API rdl_status rdl_control_create(rdl_control **control);
RDL_API rdl_status rdl_control_destroy(rdl_control *control);

RDL_API rdl_status rdl_control_get(const rdl_control *control, rdl_control_field field,
                                   uint64_t *value);
RDL_API rdl_status rdl_control_set(rdl_control *control, rdl_control_field field, uint64_t value);

#ifdef __cplusplus
}
#endif

#endif
