/* An all-reduce that flips the last sign of rank 1's result, in every call but the first few. Only
 * a check that goes on past the warm-up, past rank 0 and to the buffer's end finds that. */
#include <roundel/roundel.h>

enum {
    GOOD_CALLS = 5
};

/* The names that the linker's --wrap looks for. */
__typeof__(rdl_all_reduce) real_all_reduce __asm__("__real_rdl_all_reduce");
__typeof__(rdl_all_reduce) faulty_all_reduce __asm__("__wrap_rdl_all_reduce");

rdl_status faulty_all_reduce(rdl_comm *comm, const void *send, void *recv, size_t count,
                             rdl_type type, rdl_op op, rdl_stream stream)
{
    static _Thread_local int calls;
    int rank = 0;
    rdl_device *device = NULL;
    rdl_comm_rank(comm, &rank);
    rdl_comm_device(comm, &device);
    rdl_status status = real_all_reduce(comm, send, recv, count, type, op, stream);
    if (device)
        rdl_stream_synchronize(device, stream);
    if (++calls > GOOD_CALLS && rank == 1)
        ((unsigned char *)recv)[count * rdl_type_size(type) - 1] ^= 0x80;
    return status;
}
