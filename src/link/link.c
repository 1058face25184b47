#include "link/link.h"

static size_t mailbox_stride(size_t slot_bytes)
{
    return (sizeof(link_mailbox) + slot_bytes + LINK_LINE_PAIR - 1) / LINK_LINE_PAIR *
           LINK_LINE_PAIR;
}

size_t link_bytes(size_t slot_bytes)
{
    return 2 * (LINK_LINE_PAIR + LINK_DEPTH * mailbox_stride(slot_bytes));
}

static bool processor_is_amd(void)
{
#ifdef __x86_64__
    return __builtin_cpu_is("amd");
#else
    return false;
#endif
}

void link_open(link_end *l, char *memory, size_t slot_bytes, int side, bell *peer_bell)
{
    size_t own = side ? LINK_LINE_PAIR : 0;
    *l = (link_end){
        .mailboxes = memory + 2 * (size_t)LINK_LINE_PAIR,
        .stride = mailbox_stride(slot_bytes),
        .own_consumed = (_Atomic uint64_t *)(void *)(memory + own),
        .peer_consumed = (_Atomic uint64_t *)(void *)(memory + (LINK_LINE_PAIR - own)),
        .peer_bell = peer_bell,
        .side = (uint64_t)side,
        .soils = processor_is_amd(),
    };
}
