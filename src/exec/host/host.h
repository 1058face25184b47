/* The executor for host memory: it runs the algorithms' steps over shared-memory links. */
#ifndef ROUNDEL_EXEC_HOST_HOST_H
#define ROUNDEL_EXEC_HOST_HOST_H

#include "exec/executor.h"
#include "join/net/network.h"
#include "reduce/reduce.h"

/* The reduction loops that the setting `vector` asks for. */
rdl_status host_vector_unit(const settings *resolved, const reduce_unit **unit);

/* For a host with `seats` ranks. */
executor_space host_executor_space(const settings *resolved, const placement *where, int seats);

/* `shared` and `local` are its space, which starts as zeros. Collectives reach other hosts on
 * `lane`. Of a rank's executors, only one may have messages. */
rdl_status host_executor_create(roster *r, const settings *resolved, network_lane lane,
                                char *shared, void *local, executor **created);

#endif
