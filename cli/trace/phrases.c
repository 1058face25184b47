#include <ctype.h>

#include "base/text.h"
#include "trace/findings.h"

#define ADD(p, ...) text_append((p).text, sizeof(p).text, __VA_ARGS__)

void rank_list_add(rank_list *set, const rank_record *r)
{
    set->count += !set->has[r->seen.head.about.rank];
    set->has[r->seen.head.about.rank] = true;
}

phrase say_time(int64_t nanoseconds)
{
    phrase p = {""};
    double seconds = (double)nanoseconds / SECOND;
    if (seconds < 1)
        ADD(p, "%.0f ms", seconds * 1000);
    else if (seconds < 120)
        ADD(p, "%.1f s", seconds);
    else
        ADD(p, "%.1f min", seconds / 60);
    return p;
}

phrase say_ranks(const rank_list *set)
{
    phrase p = {""};
    (void)text_append_ranks(p.text, sizeof p.text, set->has, ROSTER_MAX_RANKS);
    return p;
}

phrase say_arguments(const snapshot_call *c)
{
    phrase p = {""};
    call made = journal_call_of(&c->line);
    journal_append_call(&made, p.text, sizeof p.text);
    return p;
}

phrase say_call(const snapshot_call *c)
{
    phrase p = {""};
    call made = journal_call_of(&c->line);
    if (call_is_message(&made))
        ADD(p, "a %s", say_arguments(c).text);
    else
        ADD(p, "call %ju (%s)", (uintmax_t)c->line.number, say_arguments(c).text);
    return p;
}

phrase say_process(const rank_record *r)
{
    phrase p = {""};
    ADD(p, "process %d on %s", r->seen.head.pid, r->seen.head.about.host);
    return p;
}

phrase capitalised(phrase p)
{
    p.text[0] = (char)toupper((unsigned char)p.text[0]);
    return p;
}
