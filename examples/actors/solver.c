/* An iterative solver. A team of actors takes many steps for each message, with three all-reduces
 * in each step and no launch. The host only decides when to stop. It takes a GPU if there is one.
 */
#include <math.h>

#include "check.h"

/* solver_handler.c, compiled as C and embedded as text. */
rdl_handler_function iterate;
extern const char solver_handler_source[];

enum {
    ACTORS = 4,
    ROWS = 1024, /* of each */
    /* A handler cannot be interrupted, so one message should take well under a millisecond. */
    STEPS_A_MESSAGE = 10
};

static double b[ACTORS * ROWS];
static double x[ACTORS * ROWS];

/* Every member must get a message before any handles one. All get the same residual. */
static double take_steps(rdl_actor **team)
{
    uint32_t steps = STEPS_A_MESSAGE;
    double squared = 0;
    for (int i = 0; i < ACTORS; i++)
        check(rdl_actor_send(team[i], &(rdl_message){.data = &steps, .bytes = sizeof steps},
                             TIMEOUT));
    for (int i = 0; i < ACTORS; i++)
        check(rdl_actor_receive(
            team[i], &(rdl_message){.data = &squared, .capacity = sizeof squared}, TIMEOUT));
    return sqrt(squared);
}

static int count_wrong_rows(void)
{
    int wrong = 0;
    for (int i = 0; i < ACTORS * ROWS; i++) {
        double row = 2.5 * x[i] - (i > 0 ? x[i - 1] : 0) - (i + 1 < ACTORS * ROWS ? x[i + 1] : 0);
        wrong += !(fabs(row - b[i]) < 1e-9);
    }
    return wrong;
}

int main(void)
{
    rdl_runtime *runtime;
    rdl_handler *handler;
    rdl_actor *team[ACTORS];
    size_t part = ROWS * sizeof(double);
    rdl_handler_code code = {.struct_size = sizeof code,
                             .name = "iterate",
                             .function = iterate,
                             .source = solver_handler_source};
    rdl_actor_options options = {.struct_size = sizeof options,
                                 .shared_bytes = 1024 * sizeof(double),
                                 .state_bytes = 4 * part};
    check(rdl_runtime_create(NULL, &runtime));
    check(rdl_handler_create(runtime, &code, &handler));
    check(rdl_actor_launch_team(runtime, "solver", handler, &options, ACTORS, team));

    /* With x = 0, both r and p start as b. */
    for (int i = 0; i < ACTORS * ROWS; i++)
        b[i] = sin((double)i * i);
    for (int i = 0; i < ACTORS; i++)
        for (size_t vector = 1; vector <= 2; vector++)
            check(rdl_actor_write_state(team[i], vector * part, b + i * ROWS, part, TIMEOUT));
    check(rdl_actor_activate(team[0]));

    double residual = INFINITY;
    for (int step = STEPS_A_MESSAGE; step <= 200 && residual > 1e-10; step += STEPS_A_MESSAGE) {
        residual = take_steps(team);
        printf("step %3d: residual %.3e\n", step, residual);
    }
    for (int i = 0; i < ACTORS; i++)
        check(rdl_actor_read_state(team[i], 0, x + i * ROWS, part, TIMEOUT));
    check(rdl_runtime_shutdown(runtime, TIMEOUT));

    int wrong = count_wrong_rows();
    printf("%d of %d equations are off\n", wrong, ACTORS * ROWS);
    return wrong > 0;
}
