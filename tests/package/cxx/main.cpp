// An actor doubles this rank's number, and the ranks add those up.
#include <cstdio>
#include <cstdlib>

#include <roundel/handler.h>
#include <roundel/roundel.h>

RDL_HANDLER(twice, turn)
{
    int result = 2 * *static_cast<const int *>(turn->data);
    rdl_turn_reply(turn, &result, sizeof result);
    return 0;
}

static void check(rdl_status status)
{
    if (status != RDL_OK) {
        std::fprintf(stderr, "%s\n", rdl_last_error());
        std::exit(1);
    }
}

static int doubled_by_an_actor(int number)
{
    rdl_runtime *runtime = nullptr;
    rdl_handler *handler = nullptr;
    rdl_actor *actor = nullptr;
    rdl_handler_code code{};
    code.struct_size = sizeof code;
    code.name = "twice";
    code.function = twice;
    rdl_runtime_options options{};
    options.struct_size = sizeof options;
    options.backend = RDL_BACKEND_CPU;
    check(rdl_runtime_create(&options, &runtime));
    check(rdl_handler_create(runtime, &code, &handler));
    check(rdl_actor_launch(runtime, "doubler", handler, nullptr, &actor));
    check(rdl_actor_activate(actor));

    int result = 0;
    rdl_message request{};
    request.data = &number;
    request.bytes = sizeof number;
    rdl_message reply{};
    reply.data = &result;
    reply.capacity = sizeof result;
    check(rdl_actor_call(actor, &request, &reply, RDL_FOREVER));
    check(rdl_runtime_shutdown(runtime, RDL_FOREVER));
    return result;
}

int main()
{
    rdl_comm *comm = nullptr;
    int rank = 0;
    check(rdl_comm_create_from_env(nullptr, nullptr, &comm));
    check(rdl_comm_rank(comm, &rank));
    int sum = doubled_by_an_actor(rank);
    check(rdl_all_reduce(comm, &sum, &sum, 1, RDL_INT32, RDL_SUM, nullptr));
    std::printf("rank %d: twice the ranks' numbers add up to %d\n", rank, sum);
    check(rdl_comm_destroy(comm));
}
