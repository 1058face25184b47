/* Holds our constants and layouts against NVIDIA's nccl.h, if the build found one. */
#include <stdio.h>
#include <string.h>

#include "facts.h"
#include "nccl.h"

#ifdef HAVE_THEIR_HEADER
static bool defaults_agree(void)
{
    ncclConfig_t theirs;
    memcpy(&theirs, their_defaults, sizeof theirs);
    if (theirs.version != NCCL_VERSION_CODE && theirs.size >= sizeof theirs) {
        theirs.size = sizeof theirs;
        theirs.version = NCCL_VERSION_CODE;
    }
    return memcmp(our_defaults, (const void *)&theirs, sizeof theirs) == 0;
}

int main(void)
{
    int wrong = !defaults_agree();
    if (wrong)
        puts("NCCL_CONFIG_INITIALIZER differs");
    for (size_t i = 0; their_facts[i].name; i++) {
        if (our_facts[i].value == their_facts[i].value)
            continue;
        printf("%s is %lld, but NCCL has %lld\n", our_facts[i].name, our_facts[i].value,
               their_facts[i].value);
        wrong++;
    }
    return wrong > 0;
}
#else
int main(void)
{
    puts("skipped: there is no nccl.h of version 2.28 or later");
    return 77;
}
#endif
