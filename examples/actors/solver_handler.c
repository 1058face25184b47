/* Conjugate gradients for A x = b, where A has 2.5 on its diagonal and -1 beside it. Each actor of
 * a team owns as many rows as its state has room for: the vectors x, r, p and A p, in that order.
 */
#include <roundel/handler.h>

/* The sum over the whole team. The scratch has a number for each thread. */
RDL_INLINE double dot(rdl_turn *turn, const double *a, const double *b, uint32_t rows)
{
    double *parts = (double *)turn->shared;
    double sum = 0;
    for (uint32_t i = turn->thread; i < rows; i += turn->threads)
        sum += a[i] * b[i];
    parts[turn->thread] = sum;
    rdl_turn_all_reduce(turn, parts, turn->threads, RDL_FLOAT64, RDL_SUM);
    sum = 0;
    for (uint32_t i = 0; i < turn->threads; i++)
        sum += parts[i];
    rdl_turn_sync(turn);
    return sum;
}

/* The actors swap their first and last elements, as a sum to which the others add zeros. */
RDL_INLINE void multiply(rdl_turn *turn, const double *p, double *product, uint32_t rows)
{
    double *ends = (double *)turn->shared;
    uint32_t rank = turn->rank;
    rdl_turn_sync(turn);
    for (uint32_t i = turn->thread; i < 2 * turn->team_size; i += turn->threads)
        ends[i] = i / 2 == rank ? p[i % 2 * (rows - 1)] : 0;
    rdl_turn_all_reduce(turn, ends, 2 * turn->team_size, RDL_FLOAT64, RDL_SUM);
    double before = rank > 0 ? ends[2 * rank - 1] : 0;
    double after = rank + 1 < turn->team_size ? ends[2 * rank + 2] : 0;
    for (uint32_t i = turn->thread; i < rows; i += turn->threads)
        product[i] = 2.5 * p[i] - (i > 0 ? p[i - 1] : before) - (i + 1 < rows ? p[i + 1] : after);
    rdl_turn_sync(turn);
}

/* The message is a number of steps, and the reply is the square of the residual after them. */
RDL_HANDLER(iterate, turn)
{
    uint32_t rows = (uint32_t)(turn->state_bytes / (4 * sizeof(double)));
    double *x = (double *)turn->state;
    double *r = x + rows;
    double *p = r + rows;
    double *product = p + rows;
    double residual = dot(turn, r, r, rows);
    for (uint32_t steps = *(const uint32_t *)turn->data; steps > 0 && residual > 0; steps--) {
        multiply(turn, p, product, rows);
        double alpha = residual / dot(turn, p, product, rows);
        for (uint32_t i = turn->thread; i < rows; i += turn->threads) {
            x[i] += alpha * p[i];
            r[i] -= alpha * product[i];
        }
        double previous = residual;
        residual = dot(turn, r, r, rows);
        for (uint32_t i = turn->thread; i < rows; i += turn->threads)
            p[i] = r[i] + residual / previous * p[i];
    }
    rdl_turn_reply(turn, &residual, sizeof residual);
    return 0;
}
