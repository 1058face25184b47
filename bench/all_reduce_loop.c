/* What versus_python.py holds a loop in Python against. */
#include <roundel/roundel.h>

RDL_API rdl_status all_reduce_loop(rdl_comm *comm, const float *send, float *recv, size_t count,
                                   size_t calls)
{
    rdl_status status = RDL_OK;
    for (size_t i = 0; i < calls && status == RDL_OK; i++)
        status = rdl_all_reduce(comm, send, recv, count, RDL_FLOAT32, RDL_SUM, NULL);
    return status;
}
