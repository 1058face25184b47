/* Groups: calls that a thread notes, and then starts together. */
#ifndef ROUNDEL_COMM_GROUP_H
#define ROUNDEL_COMM_GROUP_H

#include "comm/communicator.h"

/* The calling thread's open group, or NULL. A submitted group is a request. */
extern _Thread_local rdl_request *group_open;

/* Copies a checked call into the open group. */
rdl_status group_note(rdl_comm *handle, const communicator *comm, const call *c);

/* Keeps the open group from starting, because one of its calls failed. Returns `status`. */
rdl_status group_refuse(rdl_status status);

/* An error, naming `function`, if the thread has an open group. */
rdl_status group_forbid(const char *function);

#endif
