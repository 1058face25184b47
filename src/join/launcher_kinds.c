#include "join/launcher_kinds.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/parse.h"
#include "base/process.h"
#include "base/text.h"

const char *launcher_variable(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value && !parse_is_blank(value) ? value : NULL;
}

static const char *text_of(const char *name)
{
    return launcher_variable(name) ? launcher_variable(name) : "";
}

static uint64_t hash_variables(const char *first, const char *second)
{
    return hash_add_text(hash_add_text(0, text_of(first)), text_of(second));
}

static void append_to_host(launch *out, const char *text, size_t length)
{
    text_append(out->host, sizeof out->host, "%.*s", (int)length, text);
}

/* ---- torchrun and `roundel run` ------------------------------------------------------------- */

/* Batch scripts often export WORLD_SIZE alone, and leave the ranks to srun or mpirun. */
static bool has_rank_and_size(void)
{
    return launcher_variable("RANK") && launcher_variable("WORLD_SIZE");
}

/* ---- Open MPI ------------------------------------------------------------------------------- */

static bool under_open_mpi(void)
{
    return launcher_variable("OMPI_COMM_WORLD_SIZE");
}

/* Finds mpirun's host. Version 4 lists its addresses, as in "7.0;tcp://10.0.0.1,10.1.0.1:4711" or
 * "7.0;tcp6://[fd00::1]:4711". Version 5 names a job as in "prterun-HOST-PROCESS@1". */
static void describe_open_mpi(launch *out)
{
    const char *listed = strstr(text_of("OMPI_MCA_orte_hnp_uri"), "://");
    const char *job = text_of("PMIX_NAMESPACE");
    const char *named = strchr(job, '-');
    out->job = hash_variables("PMIX_NAMESPACE", "OMPI_MCA_orte_hnp_uri");
    if (listed) {
        bool bracketed = listed[strlen("://")] == '[';
        listed += strlen("://") + bracketed;
        append_to_host(out, listed, strcspn(listed, bracketed ? ",]" : ",:"));
    } else if (named && named != strrchr(job, '-')) {
        append_to_host(out, named + 1, (size_t)(strrchr(job, '-') - named - 1));
    }
}

/* ---- Hydra, of MPICH and Intel MPI ---------------------------------------------------------- */

/* Slurm can set PMI_RANK and PMI_SIZE too, but not this. */
static bool under_hydra(void)
{
    return launcher_variable("MPI_LOCALNRANKS");
}

enum {
    PROC_TEXT_BYTES = 4096
};

static size_t read_command_line(int process, char text[PROC_TEXT_BYTES])
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/cmdline", process);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, text, PROC_TEXT_BYTES - 1);
    size_t length = got < 0 ? 0 : (size_t)got;
    if (fd >= 0)
        close(fd);
    text[length] = '\0';
    return length;
}

/* MPICH has no variable that names the job. But a rank descends from a proxy that was told where
 * mpiexec listens: "hydra_pmi_proxy --control-port HOST:PORT ...". */
static void describe_hydra(launch *out)
{
    static const char option[] = "hydra_pmi_proxy\0--control-port";
    char words[PROC_TEXT_BYTES];
    out->job = hash_add_text(0, text_of("I_MPI_HYDRA_UUID"));
    for (int process = getppid(); process > 0; process = process_facts_of(process).parent) {
        size_t length = read_command_line(process, words);
        const char *found = memmem(words, length, option, sizeof option);
        const char *endpoint = found ? found + sizeof option : "";
        if (strchr(endpoint, ':')) {
            out->job = hash_add_text(0, endpoint);
            append_to_host(out, endpoint, (size_t)(strrchr(endpoint, ':') - endpoint));
            return;
        }
    }
}

/* ---- Slurm ---------------------------------------------------------------------------------- */

/* The script of sbatch and the shell of salloc have a rank and a number of tasks too, but run once.
 * They have no step, or one of the numbers that Slurm keeps for itself. */
static bool under_srun(void)
{
    const int64_t last_ordinary_step = 0xfffffff0;
    int64_t step = 0;
    return launcher_variable("SLURM_STEP_NUM_TASKS") &&
           parse_integer(text_of("SLURM_STEP_ID"), 0, last_ordinary_step, &step);
}

/* The first of "a[01-04,7],b" is a01, and that of "r[1-2]n[3-4]" is r1n3. */
static void describe_slurm(launch *out)
{
    out->job = hash_variables("SLURM_JOB_ID", "SLURM_STEP_ID");
    for (const char *list = text_of("SLURM_STEP_NODELIST"); list;) {
        size_t plain = strcspn(list, "[,");
        append_to_host(out, list, plain);
        if (list[plain] != '[')
            return;
        list += plain + 1;
        append_to_host(out, list, strcspn(list, "-,]"));
        list = strchr(list, ']');
        list = list ? list + 1 : NULL;
    }
}

/* Innermost first: srun starts the daemons of an mpirun, and both may start a torchrun. */
static const launcher_kind kinds[] = {
    {"torchrun", has_rank_and_size, "RANK", "WORLD_SIZE", .local_size = "LOCAL_WORLD_SIZE"},
    {"Open MPI", under_open_mpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
     .local_size = "OMPI_COMM_WORLD_LOCAL_SIZE", .secret = "OMPI_MCA_orte_precondition_transports",
     .describe = describe_open_mpi},
    {"Hydra", under_hydra, "PMI_RANK", "PMI_SIZE", .local_size = "MPI_LOCALNRANKS",
     .describe = describe_hydra},
    {"Slurm", under_srun, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS",
     .host_count = "SLURM_STEP_NUM_NODES", .describe = describe_slurm},
};

const launcher_kind *launcher_kind_find(void)
{
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (kinds[i].started_us())
            return &kinds[i];
    /* Half a description is a mistake to report, and not a job of one rank. */
    return launcher_variable(kinds->rank) || launcher_variable(kinds->size) ? kinds : NULL;
}
