/* The federated server as a library call. `roundel serve` is this and a command line.
 *
 *     rdl_server_options options = {sizeof options, "0.0.0.0:9091", .world_size = 3,
 *                                   .certificate = "server.pem", .key = "server.key",
 *                                   .client_ca = "sites.pem"};
 *     rdl_server *server;
 *     rdl_server_start(&options, &server);
 *
 * Its workers are XGBoost's federated clients, or communicators with the settings
 * backend=federated and server=HOST:PORT. It serves one job after another. See docs/federated.md.
 */
#ifndef ROUNDEL_SERVER_H
#define ROUNDEL_SERVER_H

#include <roundel/roundel.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rdl_server rdl_server;

/* A field that is 0 or NULL takes the default in brackets. The texts are not used after the
 * start. */
typedef struct rdl_server_options {
    size_t struct_size; /* sizeof(rdl_server_options) */
    const char *listen; /* HOST:PORT; with port 0 the kernel picks one */
    int world_size;     /* 1 to 1,024 */

    /* Mutual TLS, from three PEM files; or else `insecure`, for plaintext. */
    const char *certificate;
    const char *key;
    const char *client_ca;
    bool insecure;
    /* The name that each rank's certificate must bear, `world_size` of them [any will do]. */
    const char *const *rank_names;

    /* From 1 ms up, or RDL_FOREVER. */
    int64_t grace_ns;             /* how long a worker's connection may be gone [30 s] */
    int64_t timeout_ns;           /* how long a round may wait for a worker [30 min] */
    int64_t handshake_timeout_ns; /* for a connection to start TLS and HTTP/2 [10 s] */

    size_t max_message_bytes; /* of a request's payload, 1 KiB to 2,047 MiB [1 GiB] */
    int max_connections;      /* [2 * world_size + 256] */
    int max_handshakes;       /* the unfinished ones among those [world_size + 128] */

    /* Gets a line for each event, on the server's thread, which waits for it. It must not stop the
     * server [no log]. */
    void (*log)(void *context, const char *line);
    void *log_context;
} rdl_server_options;

/* Returns once the server listens. It runs on a thread of its own. */
RDL_API rdl_status rdl_server_start(const rdl_server_options *options, rdl_server **server);

/* Where it listens, such as "127.0.0.1:40123". Valid until it is stopped. */
RDL_API const char *rdl_server_address(const rdl_server *server);

/* Fails the calls that wait, gives answers that are on their way a second to leave, and frees the
 * server. NULL is allowed. */
RDL_API void rdl_server_stop(rdl_server *server);

#ifdef __cplusplus
}
#endif

#endif
