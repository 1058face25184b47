/* Puts a communicator together from the layers below. */
#ifndef ROUNDEL_COMM_ASSEMBLY_H
#define ROUNDEL_COMM_ASSEMBLY_H

#include "comm/communicator.h"

/* Refuses more `ranks` on a host than there can be. */
rdl_status assembly_check_host(const rdl_device *device, int hosts, int ranks);

/* After a failure too, communicator_free() takes apart whatever it has made. */
rdl_status assembly_join(const communicator_request *request, communicator *comm);

/* The same, but `make_executor` sets the executor for the user's calls, once the roster is whole.
 */
typedef rdl_status assembly_maker(communicator *comm);
rdl_status assembly_join_for(const communicator_request *request, communicator *comm,
                             assembly_maker *make_executor);

#endif
