/* In a file of its own, which the program shares. */
#include "algo/call.h"

const call_traits call_kinds[CALL_KINDS] = {
    [RDL_ALL_REDUCE] = {"all_reduce", .reduces = true},
    [RDL_REDUCE] = {"reduce", .recv.root_only = true, .reduces = true, .rooted = true},
    [RDL_BROADCAST] = {"broadcast", .send.root_only = true, .rooted = true},
    [RDL_ALL_GATHER] = {"all_gather", .recv.blocks = true},
    [RDL_ALL_GATHER_V] = {"all_gather_v", .reduces = false},
    [RDL_REDUCE_SCATTER] = {"reduce_scatter", .send.blocks = true, .reduces = true},
    [RDL_GATHER] = {"gather", .recv = {.root_only = true, .blocks = true}, .rooted = true},
    [RDL_SCATTER] = {"scatter", .send = {.root_only = true, .blocks = true}, .rooted = true},
    [RDL_ALL_TO_ALL] = {"all_to_all", .send.blocks = true, .recv.blocks = true},
    [RDL_ALL_TO_ALL_V] = {"all_to_all_v", .reduces = false},
    [RDL_BARRIER] = {"barrier", .send.unused = true, .recv.unused = true},
    [RDL_SEND] = {"send", .recv.unused = true},
    [RDL_RECV] = {"recv", .send.unused = true},
};
