/* Reduces symbols as reduce.h does numbers. Only joins that the one order has are allowed, so a
 * symbol's range of ranks tells its whole tree. */
#include "model.h"

static int split_of(int count)
{
    int split = 1;
    while (2 * split < count)
        split *= 2;
    return split;
}

/* A message has its sender's factor for a pre-multiplied sum, so an input must come first-hand. */
static symbol operand(model *m, const transfer *from, symbol value)
{
    if (from->span.buffer == SPAN_PARTIAL ? value.form != FORM_PARTIAL : value.form != FORM_INPUT)
        fault(m, "the operand from rank %d is junk, rounded, or of another width", from->peer);
    if (value.form == FORM_INPUT && value.low != from->peer)
        fault(m, "the input of rank %d comes through rank %d", value.low, from->peer);
    return value;
}

static symbol reduce(model *m, const step *s, int first, int count, size_t i)
{
    if (count == 1)
        return operand(m, &s->sources[first], m->operands[first][i]);
    int split = split_of(count);
    symbol left = reduce(m, s, first, split, i);
    symbol right = reduce(m, s, first + split, count - split, i);
    if (left.index != right.index)
        fault(m, "joins element %u with element %u", left.index, right.index);
    if (left.high != right.low || left.high - left.low != split_of(right.high - left.low))
        fault(m, "wrong order: joins ranks [%d, %d) with [%d, %d)", left.low, left.high, right.low,
              right.high);
    left.high = right.high;
    return left;
}

void symbols_reduce(model *m, const step *s, size_t count, symbol *result)
{
    for (size_t i = 0; i < count; i++) {
        result[i] = reduce(m, s, 0, s->source_count, i);
        result[i].form = s->result.buffer == SPAN_PARTIAL ? FORM_PARTIAL : FORM_FINAL;
    }
}
