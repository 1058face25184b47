/* The end of a device executor. */
#ifndef ROUNDEL_EXEC_DEVICE_RELEASE_H
#define ROUNDEL_EXEC_DEVICE_RELEASE_H

#include "exec/executor.h"

void release_executor(executor *base);

#endif
