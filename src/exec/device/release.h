/* The end of a device executor. Its streams may still use its memory, and giving that back may wait
 * for other communicators' peers. Destroying never waits for either: what cannot go at once is left
 * to a thread that ends with it. */
#ifndef ROUNDEL_EXEC_DEVICE_RELEASE_H
#define ROUNDEL_EXEC_DEVICE_RELEASE_H

#include "exec/executor.h"

void release_executor(executor *base);

#endif
