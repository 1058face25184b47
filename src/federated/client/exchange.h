/* One round, as one rank sees it. */
#ifndef ROUNDEL_FEDERATED_CLIENT_EXCHANGE_H
#define ROUNDEL_FEDERATED_CLIENT_EXCHANGE_H

#include "federated/message.h"

/* A stretch of the answer that the rank keeps. */
typedef struct window {
    size_t offset;
    size_t bytes;
    char *to;
} window;

typedef struct exchange {
    grpc_method method;
    request request; /* the session fills in the rank and the sequence number */
    size_t answer_bytes;
    const window *windows; /* in order, and none empty */
    int window_count;
} exchange;

#endif
