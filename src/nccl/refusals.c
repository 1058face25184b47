/* The names that Roundel does not implement. They must exist all the same: a process may also hold
 * NVIDIA's library, which would be given our handles for any name that we lack. None of them reads
 * an argument, and the caller cleans up the stack, so each is declared without. */
#include "group.h"

typedef struct team {
    int size;
    int rank;
    int stride;
} team;

static ncclResult_t refuse(const char *name)
{
    return group_heed(report(ncclInvalidUsage, "%s is not available in Roundel", name));
}

#define REFUSE_WITH(type, value, name)                                                             \
    EXPORT(type, name, void)                                                                       \
    {                                                                                              \
        (void)refuse(#name);                                                                       \
        return value;                                                                              \
    }

#define REFUSE(name) REFUSE_WITH(ncclResult_t, ncclInvalidUsage, name)
#define REFUSE_TEAM(name) REFUSE_WITH(team, (team){0}, name)

/* A communicator's memory. */
REFUSE(ncclCommSuspend)
REFUSE(ncclCommResume)
REFUSE(ncclCommMemStats)

/* One-sided calls. */
REFUSE(ncclPutSignal)
REFUSE(ncclSignal)
REFUSE(ncclWaitSignal)

/* The interface for a client's own kernels. */
REFUSE(ncclDevCommCreate)
REFUSE(ncclDevCommDestroy)
REFUSE(ncclGetCftDeviceLeInfo)
REFUSE(ncclGetLsaDevicePointer)
REFUSE(ncclGetLsaMultimemDevicePointer)
REFUSE(ncclGetMultimemDeviceLeInfo)
REFUSE(ncclGetMultimemDevicePointer)
REFUSE(ncclGetPeerDeviceLeInfo)
REFUSE(ncclGetPeerDevicePointer)
REFUSE(ncclGinBarrierCreateRequirement)
REFUSE(ncclGinInboxA2ACreateRequirement)
REFUSE(ncclGinOutboxCreateRequirement)
REFUSE(ncclLLA2ACreateRequirement)
REFUSE(ncclLsaBarrierCreateRequirement)
REFUSE_TEAM(ncclTeamCft)
REFUSE_TEAM(ncclTeamCftMultimem)
REFUSE_TEAM(ncclTeamLsa)
REFUSE_TEAM(ncclTeamRail)
REFUSE_TEAM(ncclTeamWorld)
REFUSE_WITH(int, -1, ncclTeamRankToLsa)
REFUSE_WITH(int, -1, ncclTeamRankToWorld)
REFUSE_WITH(int, -1, ncclLLA2ACalcSlots)

/* NCCL's own settings. */
REFUSE(ncclSetEncryption)
REFUSE(ncclParamBind)
REFUSE(ncclParamDumpAll)
REFUSE(ncclParamGet)
REFUSE(ncclParamGetAllParameterKeys)
REFUSE(ncclParamGetParameter)
REFUSE(ncclParamGetStr)
REFUSE(ncclParamGetI8)
REFUSE(ncclParamGetI16)
REFUSE(ncclParamGetI32)
REFUSE(ncclParamGetI64)
REFUSE(ncclParamGetU8)
REFUSE(ncclParamGetU16)
REFUSE(ncclParamGetU32)
REFUSE(ncclParamGetU64)
