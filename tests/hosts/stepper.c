/* A rank that does what each line of its input says, and answers "ok" or "error: " and the cause.
 *
 *   join        makes the communicator from the launcher's variables
 *   invite      gets a unique id from rank 0
 *   rejoin      replaces the communicator by one made from that id
 *   sum COUNT   all-reduces that many integers, and checks them
 *   exchange    does an all-to-all, which needs every peer, and checks it
 *   share       broadcasts from rank 0 more than a host takes in unread, and less than TCP holds
 *   shrink      goes on with the ranks that are left
 *   grow        admits a newcomer, which is a rank that joins with ROUNDEL_JOIN on
 *   size COUNT  checks the number of ranks
 *   leave       destroys the communicator
 *   watch       waits until the communicator holds an error
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <roundel/roundel.h>

static rdl_comm *comm;
static rdl_unique_id id;
static int rank;
static int size;

static void require(bool condition, const char *otherwise)
{
    if (!condition) {
        printf("fatal: %s\n", otherwise);
        exit(EXIT_FAILURE);
    }
}

static int32_t *integers(size_t count)
{
    int32_t *made = calloc(count, sizeof *made);
    require(made, "out of memory");
    return made;
}

/* Takes the outcome of the call that has made `next`. */
static rdl_status move_to(rdl_status status, rdl_comm *const *next)
{
    if (status != RDL_OK)
        return status;
    require(!comm || rdl_comm_destroy(comm) == RDL_OK, "the old communicator holds a new error");
    comm = *next;
    status = rdl_comm_rank(comm, &rank);
    return status == RDL_OK ? rdl_comm_size(comm, &size) : status;
}

static rdl_status join(void)
{
    rdl_comm *made = NULL;
    return move_to(rdl_comm_create_from_env(NULL, NULL, &made), &made);
}

static rdl_status shrink(void)
{
    rdl_comm *made = NULL;
    return move_to(rdl_comm_shrink(comm, NULL, &made), &made);
}

static rdl_status grow(void)
{
    rdl_comm *made = NULL;
    return move_to(rdl_comm_grow(comm, NULL, 1, 1, NULL, &made), &made);
}

static rdl_status invite(void)
{
    rdl_status status = rank == 0 ? rdl_unique_id_create(NULL, &id) : RDL_OK;
    return status == RDL_OK ? rdl_broadcast(comm, &id, &id, sizeof id, RDL_UINT8, 0, NULL) : status;
}

static rdl_status leave(void)
{
    rdl_status status = rdl_comm_destroy(comm);
    comm = NULL;
    return status;
}

static rdl_status share(void)
{
    static char bytes[300000];
    memset(bytes, rank == 0, sizeof bytes);
    rdl_status status = rdl_broadcast(comm, bytes, bytes, sizeof bytes, RDL_UINT8, 0, NULL);
    require(status != RDL_OK || !memchr(bytes, 0, sizeof bytes), "a wrong byte");
    return status;
}

static rdl_status rejoin(void)
{
    rdl_status status = leave();
    return status == RDL_OK ? rdl_comm_create(&id, size, rank, NULL, NULL, &comm) : status;
}

static rdl_status sum(size_t count)
{
    int32_t *values = integers(count);
    for (size_t i = 0; i < count; i++)
        values[i] = (int32_t)(i % 1009) + rank;
    rdl_status status = rdl_all_reduce(comm, values, values, count, RDL_INT32, RDL_SUM, NULL);
    for (size_t i = 0; i < count && status == RDL_OK; i++)
        require(values[i] == (int32_t)(i % 1009) * size + size * (size - 1) / 2, "a wrong sum");
    free(values);
    return status;
}

static rdl_status exchange(void)
{
    int32_t *sent = integers(2 * (size_t)size);
    int32_t *received = sent + size;
    for (int peer = 0; peer < size; peer++)
        sent[peer] = rank * size + peer;
    rdl_status status = rdl_all_to_all(comm, sent, received, 1, RDL_INT32, NULL);
    for (int peer = 0; peer < size && status == RDL_OK; peer++)
        require(received[peer] == peer * size + rank, "a wrong block");
    free(sent);
    return status;
}

static rdl_status watch(void)
{
    while (rdl_comm_error(comm) == RDL_OK)
        usleep(2000);
    return rdl_comm_error(comm);
}

static rdl_status obey(const char *line)
{
    static const struct {
        const char *line;
        rdl_status (*run)(void);
    } steps[] = {{"join\n", join},         {"invite\n", invite}, {"rejoin\n", rejoin},
                 {"exchange\n", exchange}, {"share\n", share},   {"leave\n", leave},
                 {"watch\n", watch},       {"shrink\n", shrink}, {"grow\n", grow}};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        if (strcmp(line, steps[i].line) == 0)
            return steps[i].run();
    if (strncmp(line, "size ", strlen("size ")) == 0) {
        require(strtol(line + strlen("size "), NULL, 10) == size, "another number of ranks");
        return RDL_OK;
    }
    require(strncmp(line, "sum ", strlen("sum ")) == 0, "an unknown step");
    return sum(strtoul(line + strlen("sum "), NULL, 10));
}

int main(void)
{
    char line[64];
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    while (fgets(line, sizeof line, stdin)) {
        if (obey(line) == RDL_OK)
            printf("ok\n");
        else
            printf("error: %s\n", rdl_last_error());
    }
    return comm && rdl_comm_destroy(comm) != RDL_OK ? EXIT_FAILURE : EXIT_SUCCESS;
}
