/* Memory, registration, the environment, and the names that refuse. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "suite.h"

ncclResult_t ncclWinGetUserPtr(ncclComm_t comm, ncclWindow_t window, void **buffer);
ncclResult_t ncclCommQueryProperties(ncclComm_t comm, ncclCommProperties_t *properties);
ncclResult_t ncclDevCommCreate(ncclComm_t comm, const void *requirements, void *made);
ncclResult_t ncclGroupSimulateEnd(void *estimate);

static void allocated_memory(member *me)
{
    join(me);
    trial t = {ALL_REDUCE, .count = 100003};
    void *memory = me;
    OK(ncclMemAlloc(&memory, 0));
    CHECK(!memory);
    OK(ncclMemFree(NULL));
    OK(ncclMemAlloc(&memory, 2 * trial_bytes(me, &t)));
    t.send = memory;
    t.recv = t.send + t.count * (size_t)me->size;
    trial_fill(me, &t, t.send, t.recv);
    trial_issue(me, &t);
    trial_check(me, &t, t.recv);
    OK(ncclMemFree(memory));
    FAILS(ncclInvalidArgument, "ncclMemAlloc", ncclMemFree(memory));
    FAILS(ncclInvalidArgument, "NULL", ncclMemAlloc(NULL, 1));
    FAILS(ncclInvalidArgument, "too many", ncclMemAlloc(&memory, SIZE_MAX));
}

static void registration(member *me)
{
    join(me);
    char buffers[2][64];
    void *handle = NULL;
    void *address = NULL;
    ncclWindow_t window = NULL;
    OK(ncclGroupStart());
    OK(ncclCommRegister(me->comm, buffers[0], 64, &handle));
    OK(ncclCommWindowRegister(me->comm, buffers[1], 64, &window, 1));
    OK(ncclGroupEnd());
    OK(ncclCommDeregister(me->comm, handle));
    FAILS(ncclInvalidUsage, "not registered", ncclCommDeregister(me->comm, handle));
    OK(ncclCommDeregister(me->comm, NULL));
    OK(ncclWinGetUserPtr(me->comm, window, &address));
    CHECK(address == buffers[1]);
    OK(ncclCommWindowDeregister(me->comm, window));
    FAILS(ncclInvalidUsage, "not registered", ncclWinGetUserPtr(me->comm, window, &address));
    FAILS(ncclInvalidArgument, "NULL", ncclCommRegister(me->comm, NULL, 1, &handle));
    FAILS(ncclInvalidArgument, "NULL", ncclCommRegister(NULL, buffers, 1, &handle));
    OK(ncclCommRegister(me->comm, buffers, 1, &handle)); /* goes with the communicator */
}

static void what_is_missing_says_so(member *me)
{
    join(me);
    ncclCommProperties_t properties = {sizeof properties, NCCL_API_MAGIC, .deviceApiSupport = true};
    OK(ncclCommQueryProperties(me->comm, &properties));
    CHECK(properties.rank == me->rank && properties.nRanks == me->size);
    CHECK(!properties.deviceApiSupport);
    FAILS(ncclInvalidUsage, "ncclDevCommCreate", ncclDevCommCreate(me->comm, NULL, NULL));
    int value = 1;
    OK(ncclGroupStart());
    OK(ncclAllReduce(&value, &value, 1, ncclInt32, ncclSum, me->comm, NULL));
    FAILS(ncclInvalidUsage, "ncclGroupSimulateEnd", ncclGroupSimulateEnd(NULL));
    try_everything(me, 1);
    CHECK(value == 1);
}

static void version_and_texts(member *me)
{
    (void)me;
    int version = 0;
    OK(ncclGetVersion(&version));
    CHECK(version == 22809);
    CHECK(setenv("ROUNDEL_REPORTED_NCCL", "22703", 1) == 0);
    OK(ncclGetVersion(&version));
    CHECK(version == 22703);
    CHECK(strstr(ncclGetErrorString(ncclInvalidUsage), "invalid usage"));
    CHECK(strstr(ncclGetErrorString((ncclResult_t)-1), "unknown"));
}

/* What a start-up and one bad call print, with a variable set. */
static const char *printed_with(const char *name, const char *value)
{
    static char text[4096];
    static int bad_type = 100;
    ncclComm_t comm = NULL;
    int saved = dup(STDERR_FILENO);
    int file = memfd_create("stderr", 0);
    CHECK(setenv(name, value, 1) == 0 && dup2(file, STDERR_FILENO) >= 0);
    ncclResult_t result = ncclCommInitAll(&comm, 1, NULL);
    (void)ncclBcast(text, 1, (ncclDataType_t)bad_type++, 0, comm, NULL);
    CHECK(dup2(saved, STDERR_FILENO) >= 0);
    OK(result);
    OK(ncclCommDestroy(comm));
    ssize_t length = pread(file, text, sizeof text - 1, 0);
    CHECK(length >= 0 && close(file) == 0 && close(saved) == 0);
    text[length] = '\0';
    return text;
}

static void silent_unless_asked(member *me)
{
    (void)me;
    CHECK(unsetenv("NCCL_DEBUG") == 0 && setenv("ROUNDEL_GPUS", "1", 1) == 0);
    CHECK(strcmp(printed_with("NCCL_ALGO", "Ring"), "") == 0);
}

static void debug_levels(member *me)
{
    (void)me;
    const char *text = printed_with("NCCL_DEBUG", "VERSION");
    CHECK(strstr(text, "NCCL version 2.28.9") && !strstr(text, "WARN"));
    text = printed_with("NCCL_DEBUG", "warn");
    CHECK(strstr(text, "is not a data type") && !strstr(text, "joined"));
    CHECK(strstr(printed_with("NCCL_DEBUG", "INFO"), "joined 1 ranks"));
    CHECK(strstr(printed_with("NCCL_MAX_CTAS", "6"), "at most 6 blocks"));
    CHECK(unsetenv("ROUNDEL_INTERFACE") == 0); /* it would win; one rank opens no port */
    CHECK(strstr(printed_with("NCCL_SOCKET_IFNAME", "absent,lo"), "selects the interface"));
    CHECK(strstr(printed_with("NCCL_SOCKET_IFNAME", "=lo"), "selects the interface"));
    CHECK(strstr(printed_with("NCCL_SOCKET_IFNAME", "=l"), "selects no interface"));
    CHECK(strstr(printed_with("NCCL_SOCKET_IFNAME", "^absent"), "selects the interface"));
}

static void blocking_from_the_environment(member *me)
{
    CHECK(setenv("NCCL_COMM_BLOCKING", "0", 1) == 0);
    GIVES(ncclInProgress, ncclCommInitRank(&me->comm, me->size, me->id, me->rank));
    try_communicator(me->comm, me->rank, me->size);
}

static const test_case cases[] = {
    PROCESSES(3, allocated_memory),
    PROCESSES(1, registration),
    PROCESSES(2, what_is_missing_says_so),
    PROCESSES(1, version_and_texts),
    PROCESSES(1, silent_unless_asked),
    PROCESSES(1, debug_levels),
    PROCESSES(2, blocking_from_the_environment),
};

int main(int argc, char **argv)
{
    (void)argc;
    hide_gpus();
    return RUN_SUITE(cases, argv);
}
