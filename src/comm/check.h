/* The checks on a call's arguments. A call that fails them has done nothing. */
#ifndef ROUNDEL_COMM_CHECK_H
#define ROUNDEL_COMM_CHECK_H

#include "comm/communicator.h"

rdl_status check_type(rdl_type type);

/* Also completes the call: it gets its operator's scalar, and an all-gather-v its total. */
rdl_status check_call(const communicator *comm, call *c);

#endif
