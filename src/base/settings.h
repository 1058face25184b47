/* The one table of settings. An rdl_config holds texts; `settings` holds what they mean, with the
 * environment and the defaults filled in. */
#ifndef ROUNDEL_BASE_SETTINGS_H
#define ROUNDEL_BASE_SETTINGS_H

#include <roundel/roundel.h>

#include "base/log.h"

typedef enum algorithm_choice {
    ALGORITHM_AUTO,
    ALGORITHM_DIRECT,
    ALGORITHM_TWO_SHOT,
    ALGORITHM_TREE,
    ALGORITHM_RING,
    ALGORITHM_BROADCASTS,
    ALGORITHM_DOUBLING,
    ALGORITHM_HALVING,
    ALGORITHM_BINARY_TREE,
    ALGORITHM_RELAY,
    ALGORITHM_CHOICES
} algorithm_choice;

typedef enum transport_choice {
    TRANSPORT_AUTO,
    TRANSPORT_SHM,
    TRANSPORT_TCP,
    TRANSPORT_FABRIC
} transport_choice;

typedef enum backend_choice {
    BACKEND_AUTO,
    BACKEND_NATIVE,
    BACKEND_FEDERATED,
    BACKEND_NCCL
} backend_choice;

/* Indexed by the values of the settings, and ended by NULL. */
extern const char *const settings_algorithm_names[];
extern const char *const settings_transport_names[];
extern const char *const settings_vector_names[];

enum {
    SETTINGS_TEXT_BYTES = 256,
    SETTINGS_VENDOR_KEY_BYTES = 2048
};

typedef struct settings {
    int64_t timeout; /* nanoseconds, or FOREVER */
    int64_t warn_after;
    int64_t shrink_timeout; /* 0 is `timeout` */
    int64_t shrink_majority;
    int64_t join;
    int64_t algorithm; /* algorithm_choice */
    int64_t transport; /* transport_choice */
    int64_t backend;   /* backend_choice */
    int64_t log;       /* log_level */
    int64_t vector;    /* 0 is auto */
    int64_t check_pointers;
    int64_t max_blocks; /* 0 is auto */
    int64_t slot;       /* bytes; 0 is auto */
    int64_t staging;    /* bytes */
    int64_t peer_access;
    int64_t pretend_gpus; /* 0 is auto */
    int64_t gpus;         /* this and the next are only checked here: src/nccl reads them */
    int64_t reported_nccl;
    int64_t heartbeat; /* nanoseconds */
    int64_t sockets;   /* 0 is auto */
    int64_t tls;
    char notify[SETTINGS_TEXT_BYTES];
    char token[SETTINGS_TEXT_BYTES];
    char interface[SETTINGS_TEXT_BYTES];
    char rendezvous[SETTINGS_TEXT_BYTES];
    char server[SETTINGS_TEXT_BYTES];
    char server_name[SETTINGS_TEXT_BYTES];
    char tls_certificate[SETTINGS_TEXT_BYTES];
    char tls_key[SETTINGS_TEXT_BYTES];
    char tls_ca[SETTINGS_TEXT_BYTES];
    char trace_dir[SETTINGS_TEXT_BYTES];
    char vendor_library[SETTINGS_TEXT_BYTES];
    /* For the nccl back end: each nccl_* key's variable and then its value, as strings. An empty
     * name ends them. */
    char vendor_keys[SETTINGS_VENDOR_KEY_BYTES];
} settings;

/* `config` may be NULL. */
rdl_status settings_resolve(const rdl_config *config, settings *resolved);

/* Changes only the settings whose keys `config` has. It may be NULL. */
rdl_status settings_amend(const rdl_config *config, settings *resolved);

/* Warns, once in a process, of ROUNDEL_* variables that name no setting. */
void settings_warn_of_strays(const settings *resolved);

#endif
