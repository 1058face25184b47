/* The executor for a device: it puts calls on streams, and a leader's kernel does the work.
 *
 * It serves the ranks of one host. In a job with several hosts, these must be consecutive, and it
 * takes only parts of noted collectives, whose marks count up by one. */
#ifndef ROUNDEL_EXEC_DEVICE_DEVICE_EXECUTOR_H
#define ROUNDEL_EXEC_DEVICE_DEVICE_EXECUTOR_H

#include "device/device.h"
#include "exec/executor.h"

executor_space device_executor_space(const settings *resolved, int size);

/* `shared` and `local` are its space, which starts as zeros. If this fails after it has set
 * `created`, the caller destroys that. */
rdl_status device_executor_create(roster *r, const settings *resolved, rdl_device *device,
                                  char *shared, void *local, executor **created);

/* Once every rank has created its executor, each calls this, and waits for the leaders. */
rdl_status device_executor_connect(executor *x);

/* The rest is for an executor that serves one host of several. */

/* Device memory for the buffers of its calls. Late kernels of peers may write there, so it goes
 * only with the executor, and the executor only once the borrower has let go. */
rdl_status device_executor_lend(executor *base, size_t bytes, uint64_t *address);
void device_executor_take_back(executor *base);

/* From any thread: fails if a stream may have passed a call whose kernel refused the work. */
rdl_status device_executor_check(executor *base);

#endif
