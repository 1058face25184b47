/* One interface to every device: memory, streams, events, flags and Roundel's kernels.
 *
 * Any thread may call any of these. Each leaves the thread's current context as it found it, and
 * sets the error text when it fails. None that takes a stream waits for that stream, unless it
 * says so. */
#ifndef ROUNDEL_DEVICE_DEVICE_H
#define ROUNDEL_DEVICE_DEVICE_H

#include <roundel/roundel.h>

#include "device/kernels/abi.h"
#include "device/kernels/exchange.h"

typedef struct device_event device_event;

typedef enum device_memory_kind {
    DEVICE_MEMORY_OWN,      /* this device's kernels reach it at full speed */
    DEVICE_MEMORY_PINNED,   /* host memory that this device's kernels reach */
    DEVICE_MEMORY_FOREIGN,  /* another device's: copies reach it, kernels do not */
    DEVICE_MEMORY_PAGEABLE, /* host memory that the driver does not know: a copy may block */
} device_memory_kind;

typedef struct device_pointer {
    device_memory_kind kind;
    bool exportable;  /* export_memory() takes `base` */
    uint64_t address; /* what kernels call the pointer, if they reach it */
    uint64_t base;    /* the allocation around the pointer; `bytes` is 0 if that is not known */
    uint64_t bytes;
    uint64_t id; /* differs between allocations, also when an address is used again */
} device_pointer;

/* Lets another process map an allocation, on the same device or on a peer. */
typedef struct device_handle {
    unsigned char bytes[64];
} device_handle;

/* What lies between two devices, from the slowest up. */
typedef enum device_link {
    DEVICE_LINK_BUS,    /* PCI Express */
    DEVICE_LINK_HIDDEN, /* this process does not see the other device */
    DEVICE_LINK_FABRIC, /* NVLink or Infinity Fabric */
    DEVICE_LINK_ITSELF
} device_link;

typedef enum device_signal_kind {
    DEVICE_WRITE_32, /* writes happen in order, and after all earlier work of the stream */
    DEVICE_WRITE_64,
    DEVICE_WAIT_ANY_BIT /* holds the stream until the 64-bit word has one of the bits of `value` */
} device_signal_kind;

typedef struct device_signal {
    device_signal_kind kind;
    uint64_t address;
    uint64_t value;
} device_signal;

enum {
    DEVICE_MAX_SIGNALS = 255
};

typedef struct device_stream_state {
    /* Differs between streams, also when a handle is used again. On hip it differs each time. */
    uint64_t id;
    uint64_t capture;  /* not 0 while the stream is captured into a graph, and unique to that */
    bool thread_bound; /* the handle means another stream on another thread */
} device_stream_state;

/* A kernel of the user's, with the module that holds it. */
typedef struct device_kernel device_kernel;

typedef struct device_shape {
    uint32_t blocks;
    uint32_t threads;
    uint32_t shared_bytes;
} device_shape;

typedef struct device_source {
    const char *name;
    const char *text;
    int header_count;
    const char *const *header_names;
    const char *const *header_texts;
    const char *const *options; /* NULL, or ends with NULL */
} device_source;

typedef struct device_ops {
    /* Makes the context and loads every kernel, the first time. Everything below needs it done. */
    rdl_status (*activate)(rdl_device *device);
    /* Runs `work` with this as the thread's current device, for other libraries that go by that.
     * NULL on a device that has no such notion. */
    rdl_status (*as_current)(rdl_device *device, rdl_status (*work)(void *), void *argument);

    /* Lets this device's kernels use the memory of another, which a rank `in_process` or in another
     * process has. An error says that the driver will not allow it. */
    rdl_status (*reach_peer)(rdl_device *device, const unsigned char uuid[16], bool in_process,
                             device_link *link);

    rdl_status (*alloc)(rdl_device *device, size_t bytes, void **memory);
    /* Memory in which a running kernel sees what other devices write. */
    rdl_status (*alloc_for_peers)(rdl_device *device, size_t bytes, void **memory);
    /* May wait for all of the device's streams. So may unpin() and close_memory(). */
    rdl_status (*free)(rdl_device *device, void *memory);
    /* Lets kernels, copies and signals reach page-aligned host memory, at `address`. Ranks and
     * devices of one process may pin the same range; it is counted. */
    rdl_status (*pin)(rdl_device *device, void *memory, size_t bytes, uint64_t *address);
    rdl_status (*unpin)(rdl_device *device, void *memory);
    /* Never fails: what the driver does not know is pageable. */
    void (*describe)(rdl_device *device, const void *pointer, device_pointer *description);
    /* The same, and quicker, for a caller that wants only `kind` and `address`. */
    void (*locate)(rdl_device *device, const void *pointer, device_pointer *description);

    rdl_status (*export_memory)(rdl_device *device, uint64_t base, device_handle *handle);
    rdl_status (*open_memory)(rdl_device *device, const device_handle *handle, uint64_t *base);
    rdl_status (*close_memory)(rdl_device *device, uint64_t base);

    rdl_status (*stream_create)(rdl_device *device, rdl_stream *stream);
    rdl_status (*stream_destroy)(rdl_device *device, rdl_stream stream);
    rdl_status (*stream_synchronize)(rdl_device *device, rdl_stream stream);
    rdl_status (*stream_state)(rdl_device *device, rdl_stream stream, device_stream_state *state);

    /* A wait or a query refers to the record before it. An event never recorded has passed. */
    rdl_status (*event_create)(rdl_device *device, device_event **event);
    void (*event_destroy)(rdl_device *device, device_event *event);
    rdl_status (*event_record)(rdl_device *device, device_event *event, rdl_stream stream);
    /* The event may be another device's, of the same kind. */
    rdl_status (*event_wait)(rdl_device *device, device_event *event, rdl_stream stream);
    rdl_status (*event_query)(rdl_device *device, device_event *event, bool *passed);

    /* For a stream that is being captured; NULL on a device that has no graphs. The first two are
     * event_record() and event_wait(), done at each replay and on the event itself. The last calls
     * `release`, which must not use the device, once the graph and its copies are gone. */
    rdl_status (*graph_record)(rdl_device *device, device_event *event, rdl_stream stream);
    rdl_status (*graph_wait)(rdl_device *device, device_event *event, rdl_stream stream);
    rdl_status (*graph_hold)(rdl_device *device, void (*release)(void *), void *held,
                             rdl_stream stream);

    /* Between any two addresses. With pageable memory it may wait for the stream. */
    rdl_status (*copy)(rdl_device *device, uint64_t to, uint64_t from, size_t bytes,
                       rdl_stream stream);
    /* Complete when it returns, and waits for no stream of the caller's. */
    rdl_status (*copy_now)(rdl_device *device, uint64_t to, uint64_t from, size_t bytes);
    /* On pinned host memory, and writes on the device's too. `count` is 1 to DEVICE_MAX_SIGNALS. */
    rdl_status (*signal)(rdl_device *device, const device_signal *signals, int count,
                         rdl_stream stream);

    /* The arguments are copied before these return. */
    rdl_status (*launch_team)(rdl_device *device, const team_args *args, rdl_stream stream);
    rdl_status (*launch_exchange)(rdl_device *device, const exchange_args *args, rdl_stream stream);

    /* The user's kernels. These are all NULL on a device that runs only host code. */

    /* The caller frees `image` and `log`. There may be a log whether or not it fails. */
    rdl_status (*kernel_compile)(rdl_device *device, const device_source *source, void **image,
                                 size_t *bytes, char **log);
    /* RDL_NOT_FOUND if the image has no such kernel. These two may wait for all streams. */
    rdl_status (*kernel_load)(rdl_device *device, const void *image, size_t bytes, const char *name,
                              device_kernel **kernel);
    void (*kernel_unload)(rdl_device *device, device_kernel *kernel);
    /* How many blocks of this shape the device holds at once; an error if that is none. */
    rdl_status (*kernel_fit)(rdl_device *device, const device_kernel *kernel, device_shape shape,
                             uint32_t *blocks);
    /* All blocks are resident together. `argument`, the only one, is copied. */
    rdl_status (*kernel_launch)(rdl_device *device, const device_kernel *kernel, device_shape shape,
                                const void *argument, rdl_stream stream);
    /* Fails once any kernel on the device has faulted. */
    rdl_status (*stream_query)(rdl_device *device, rdl_stream stream, bool *idle);
} device_ops;

struct rdl_device {
    const device_ops *ops;
    rdl_device_info info;
    unsigned char uuid[16]; /* the same in every process that sees this device */
};

/* Why rdl_device_count() is 0 for a kind, as a sentence for users; NULL if it is not. */
const char *device_absence(rdl_device_kind kind);

#endif
