/* The handlers of `roundel bench actors`. */
#include <roundel/handler.h>

RDL_HANDLER(bench_echo, turn)
{
    rdl_turn_reply(turn, turn->data, turn->bytes);
    return 0;
}

/* Adds each message of eight words to the eight of the state. */
RDL_HANDLER(bench_add, turn)
{
    uint64_t *sums = (uint64_t *)turn->state;
    const uint64_t *words = (const uint64_t *)turn->data;
    if (turn->threads == 1)
        for (int i = 0; i < 8; i++)
            sums[i] += words[i];
    else if (turn->thread < 8)
        sums[turn->thread] += words[turn->thread];
    return 0;
}

/* Makes as many all-reduces of 1 KiB as the message says, each on new inputs, and replies with the
 * number of elements that came out wrong. */
RDL_HANDLER(bench_all_reduce, turn)
{
    float *values = (float *)turn->shared;
    uint32_t *wrong = (uint32_t *)turn->state;
    uint32_t rounds = *(const uint32_t *)turn->data;
    uint32_t size = turn->team_size;
    for (uint32_t round = 0; round < rounds; round++) {
        for (uint32_t i = turn->thread; i < 256; i += turn->threads)
            values[i] = (float)(turn->rank + i + round);
        if (!rdl_turn_all_reduce(turn, values, 256, RDL_FLOAT32, RDL_SUM))
            return 1;
        for (uint32_t i = turn->thread; i < 256; i += turn->threads) {
            uint32_t expected = size * (size - 1) / 2 + size * (i + round);
            if (values[i] != (float)expected)
                ++*wrong;
        }
    }
    rdl_turn_sync(turn);
    rdl_turn_reply(turn, wrong, sizeof *wrong);
    return 0;
}

/* Computes for as many steps as the message says. With a tag it then sends the message on, and so
 * keeps an actor that is connected to itself busy. */
RDL_HANDLER(bench_work, turn)
{
    uint32_t value = turn->thread;
    for (uint32_t step = *(const uint32_t *)turn->data; step > 0; step--)
        value = value * value + step;
    if (turn->tag)
        rdl_turn_send(turn, 0, turn->data, turn->bytes);
    else
        rdl_turn_reply(turn, &value, sizeof value);
    if (rdl_turn_leads(turn))
        *(uint32_t *)turn->state = value;
    return 0;
}
