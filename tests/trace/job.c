/* A job whose ranks follow scripts: trace_job processes|threads host|cpu SCRIPT...
 *
 * A script is words, whose numbers are 0 if left out. C counts the rank's communicators from 0.
 *
 *   sum:C:COUNT  isum:C:COUNT  send:C:PEER:COUNT  recv:C:PEER:COUNT  sync:C  abort:C  destroy:C
 *   split:COLOR:MILLISECONDS   adds a communicator, with that timeout
 *   shrink                     adds the successor of the first
 *   ( and )                    a group
 *   hold                       waits for a byte of input, or its end
 *   say  stop  die             "say" prints the rank and its process
 *
 * At an error the rank prints it, destroys the communicators that have failed, and ends. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <roundel/roundel.h>

enum {
    MOST_RANKS = 8,
    MOST_COMMUNICATORS = 16,
    MOST_ELEMENTS = 1 << 18
};

typedef struct player {
    int rank;
    char *script;
    rdl_stream stream;
    rdl_comm *comms[MOST_COMMUNICATORS];
    int comm_count;
    float values[2][MOST_ELEMENTS];
} player;

static player players[MOST_RANKS];
static rdl_unique_id id;
static int size;
static bool on_device;

static rdl_status split(player *p, int color, long milliseconds)
{
    rdl_config *config = NULL;
    char timeout[32];
    (void)snprintf(timeout, sizeof timeout, "%ldms", milliseconds);
    if (milliseconds && (rdl_config_create(&config) || rdl_config_set(config, "timeout", timeout)))
        abort();
    rdl_status status = rdl_comm_split(p->comms[0], color, 0, config, &p->comms[p->comm_count++]);
    rdl_config_destroy(config);
    return status;
}

static rdl_status call(player *p, const char *word, rdl_comm *comm, size_t first, size_t second)
{
    if (strcmp(word, "sum") == 0 || strcmp(word, "isum") == 0)
        return rdl_all_reduce(comm, p->values[0], p->values[1], first,
                              *word == 'i' ? RDL_INT32 : RDL_FLOAT32, RDL_SUM, p->stream);
    if (strcmp(word, "send") == 0)
        return rdl_send(comm, p->values[0], second, RDL_FLOAT32, (int)first, p->stream);
    if (strcmp(word, "recv") == 0)
        return rdl_recv(comm, p->values[1], second, RDL_FLOAT32, (int)first, p->stream);
    if (strcmp(word, "sync") == 0)
        return rdl_comm_synchronize(comm);
    if (strcmp(word, "abort") == 0)
        return rdl_comm_abort(comm);
    if (strcmp(word, "destroy") == 0)
        return rdl_comm_destroy(comm);
    abort();
}

static rdl_status obey(player *p, char *word)
{
    long numbers[3] = {0, 0, 0};
    char *rest = word + strcspn(word, ":");
    for (int i = 0; i < 3 && *rest == ':'; i++) {
        *rest = '\0';
        numbers[i] = strtol(rest + 1, &rest, 10);
    }
    if (*word == '(' || *word == ')')
        return *word == '(' ? rdl_group_start() : rdl_group_end();
    if (strcmp(word, "split") == 0)
        return split(p, (int)numbers[0], numbers[1]);
    if (strcmp(word, "shrink") == 0)
        return rdl_comm_shrink(p->comms[0], NULL, &p->comms[p->comm_count++]);
    if (strcmp(word, "hold") == 0)
        return read(STDIN_FILENO, &(char){0}, 1) < 0 ? RDL_SYSTEM_ERROR : RDL_OK;
    if (strcmp(word, "say") == 0)
        dprintf(STDOUT_FILENO, "%d %d\n", p->rank, getpid());
    else if (strcmp(word, "stop") == 0 || strcmp(word, "die") == 0)
        (void)raise(*word == 's' ? SIGSTOP : SIGKILL);
    else
        return call(p, word, p->comms[numbers[0]], (size_t)numbers[1], (size_t)numbers[2]);
    return RDL_OK;
}

static void *play(void *argument)
{
    player *p = argument;
    rdl_device *device = NULL;
    if (on_device &&
        (rdl_device_get(RDL_DEVICE_CPU, 0, &device) || rdl_stream_create(device, &p->stream)))
        abort();
    rdl_status status = rdl_comm_create(&id, size, p->rank, device, NULL, &p->comms[0]);
    p->comm_count = 1;
    for (char *word = NULL; status == RDL_OK && (word = strtok_r(NULL, " ", &p->script));)
        status = obey(p, word);
    if (status != RDL_OK)
        dprintf(STDOUT_FILENO, "rank %d: %s\n", p->rank, rdl_last_error());
    for (int i = 0; status != RDL_OK && i < p->comm_count; i++)
        if (rdl_comm_error(p->comms[i]) != RDL_OK)
            (void)rdl_comm_destroy(p->comms[i]);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[MOST_RANKS] = {0};
    size = argc - 3;
    if (size < 1 || size > MOST_RANKS || rdl_unique_id_create(NULL, &id) != RDL_OK)
        return EXIT_FAILURE;
    bool as_threads = strcmp(argv[1], "threads") == 0;
    on_device = strcmp(argv[2], "cpu") == 0;
    for (int rank = 0; rank < size; rank++) {
        players[rank].rank = rank;
        players[rank].script = argv[3 + rank];
        if (as_threads && pthread_create(&threads[rank], NULL, play, &players[rank]) != 0)
            abort();
        if (!as_threads && fork() == 0) {
            (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
            (void)play(&players[rank]);
            return EXIT_SUCCESS;
        }
    }
    for (int rank = 0; rank < size; rank++)
        (void)(as_threads ? pthread_join(threads[rank], NULL) : wait(NULL));
    return EXIT_SUCCESS;
}
