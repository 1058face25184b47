/* What the fabric files share: the library, the endpoint and its registered memory. */
#ifndef ROUNDEL_LINK_FABRIC_STATE_H
#define ROUNDEL_LINK_FABRIC_STATE_H

#include <pthread.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include "link/fabric.h"

/* The rest of libfabric's interface is inline, and calls through its objects. */
typedef struct fabric_functions {
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_strerror) *strerror;
} fabric_functions;

/* Valid once fabric_absence() has returned NULL. */
extern fabric_functions libfabric;

/* The layout of a fabric_address. */
typedef struct fabric_name {
    uint64_t provider; /* a hash: names mean nothing to another provider */
    unsigned char endpoint[sizeof(fabric_address) - sizeof(uint64_t)];
} fabric_name;

enum {
    FABRIC_PINS = 128
};

/* One registered stretch of an rdl_alloc() block. */
typedef struct fabric_pin {
    uint64_t block; /* its id, or 0 in a free entry */
    const char *base;
    size_t bytes;
    struct fid_mr *region; /* NULL if the provider refused, so that it is not asked again */
    uint64_t last_use;
    int users; /* sends that are not complete */
} fabric_pin;

typedef struct fabric_wire fabric_wire;

struct fabric {
    pthread_mutex_t lock; /* over the rest, and over all wires: one poll serves them all */
    struct fi_info *info;
    struct fid_fabric *provider;
    struct fid_domain *domain;
    struct fid_av *addresses;
    struct fid_cq *completions;
    struct fid_eq *events;
    struct fid_ep *endpoint; /* NULL after fabric_halt() */
    int halted_by;           /* a positive libfabric error */
    int rank;
    uint64_t key;
    uint64_t provider_hash;
    uint64_t regions;   /* how many were ever registered, which gives each a key */
    fabric_wire *wires; /* all that were ever used */
    bool refused;       /* the provider had no room for some wire's operation */
    uint64_t pin_uses;
    fabric_pin pins[FABRIC_PINS];
};

/* fabric.c */

/* Closes the endpoint and so breaks every wire. Nothing else takes back a posted send. */
void fabric_halt(fabric *f, int error);

/* fabric_memory.c */

/* Returns 0 or a negative libfabric error. */
int fabric_register(fabric *f, const void *base, size_t bytes, uint64_t access,
                    struct fid_mr **region);

/* The registration that holds `address`, with one more user, or NULL if the bytes must be copied.
 */
fabric_pin *fabric_pin_take(fabric *f, const void *address);
void fabric_pins_close(fabric *f);

/* fabric_traffic.c */

/* After fabric_halt(). */
void fabric_wires_free(fabric *f);

#endif
