/* The ways in which a communicator ends. */
#ifndef ROUNDEL_NCCL_FINISH_H
#define ROUNDEL_NCCL_FINISH_H

#include <roundel/roundel.h>

/* Fails `inner`, which may be NULL, on every rank and frees it. Call it without the lock. */
void finish_by_force(rdl_comm *inner);

#endif
