/* How the library's names are made. */
#ifndef ROUNDEL_NCCL_EXPORT_H
#define ROUNDEL_NCCL_EXPORT_H

#include <roundel/roundel.h>

#include "nccl.h"

/* Heads a definition. As in NCCL, the body is pncclName and ncclName is a weak alias of it, so that
 * a profiler can take the one name and call the other. */
#define EXPORT(type, name, ...)                                                                    \
    RDL_API type name(__VA_ARGS__) __attribute__((weak, alias("p" #name)));                        \
    RDL_API type p##name(__VA_ARGS__)

#endif
