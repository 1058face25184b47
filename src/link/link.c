#include "link/link.h"

static size_t mailbox_stride(size_t slot_bytes)
{
    return (sizeof(link_mailbox) + link_room_bytes(slot_bytes) + LINK_LINE_PAIR - 1) /
           LINK_LINE_PAIR * LINK_LINE_PAIR;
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

/* Earlier ones lack fast string instructions. VPCLMULQDQ came with those, and is known without
 * CPUID, which takes a virtual machine microseconds. */
static bool processor_is_zen_3_or_later(void)
{
#ifdef __x86_64__
    return processor_is_amd() && __builtin_cpu_supports("vpclmulqdq");
#else
    return false;
#endif
}

/* Whether memcpy() uses the instruction depends on the C library. Sanitizers see only memcpy(). */
static void copy_as_string(void *to, const void *from, size_t bytes)
{
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
#else
    memcpy(to, from, bytes);
#endif
}

link_form link_copy_lines(char *room, const char *data, size_t bytes)
{
    size_t skew = (uintptr_t)data % CACHE_LINE;
    size_t head = -skew % CACHE_LINE;
    size_t body = (bytes - head) / CACHE_LINE * CACHE_LINE;
    char *to = room + skew + head;
    const char *from = data + head;
    memcpy(room + skew, data, head);
    memcpy(to + body, from + body, bytes - head - body);
    copy_as_string(to, from, body);
    return (link_form){(uint8_t)skew, true};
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
        .writes_lines = processor_is_zen_3_or_later(),
    };
}
