/* What each launcher's variables mean. tests/hosts runs the launchers themselves. */
#include <stdio.h>
#include <stdlib.h>

#include "join/launcher_kinds.h"
#include "unit.h"

#define TORCHRUN "RANK=5 WORLD_SIZE=8 LOCAL_WORLD_SIZE=4 MASTER_ADDR=head MASTER_PORT=1234 "
#define OPEN_MPI "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=6 OMPI_COMM_WORLD_LOCAL_SIZE=3 "
#define HYDRA "PMI_RANK=2 PMI_SIZE=7 MPI_LOCALNRANKS=4 "
#define SBATCH "SLURM_JOB_ID=77 SLURM_PROCID=0 SLURM_NTASKS=16 SLURM_JOB_NODELIST=n[1-4] "
#define SRUN                                                                                       \
    SBATCH "SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=2 "         \
           "SLURM_STEP_NODELIST=10.0.0.[3-4] "

/* Leaves these variables alone in the environment. A later one replaces an earlier. */
static void set_variables(const char *variables)
{
    char text[1024];
    char *rest = text;
    assert_int_equal(clearenv(), 0);
    (void)snprintf(text, sizeof text, "%s", variables);
    for (char *name; (name = strtok_r(rest, " ", &rest));) {
        char *equals = strchr(name, '=');
        *equals = '\0';
        assert_int_equal(setenv(name, equals + 1, 1), 0);
    }
}

static rdl_status try_reading(const char *variables, launch *job)
{
    settings resolved;
    set_variables(variables);
    assert_int_equal(settings_resolve(NULL, &resolved), RDL_OK);
    return launcher_read(&resolved, job);
}

static launch job_of(const char *variables)
{
    launch job;
    if (try_reading(variables, &job) != RDL_OK)
        fail_msg("%s: %s", variables, rdl_last_error());
    return job;
}

static void check_job(const char *variables, const char *expected)
{
    char text[512];
    launch job = job_of(variables);
    (void)snprintf(text, sizeof text, "%d of %d %s %s", job.rank, job.size,
                   job.one_host ? "all on" : "led by", job.host);
    assert_string_equal(text, expected);
}

static void check_refused(const char *variables, const char *cause)
{
    launch job;
    assert_int_not_equal(try_reading(variables, &job), RDL_OK);
    assert_contains(rdl_last_error(), cause);
}

static void check_described(const char *variables, const char *host)
{
    launch job = {0};
    set_variables(variables);
    launcher_kind_find()->describe(&job);
    assert_string_equal(job.host, host);
}

TEST(torchrun)
{
    check_job(TORCHRUN, "5 of 8 led by head");
    check_job(TORCHRUN "LOCAL_WORLD_SIZE=8", "5 of 8 all on 127.0.0.1");
    check_job(TORCHRUN "LOCAL_WORLD_SIZE=", "5 of 8 led by head");
    check_job(TORCHRUN "LOCAL_WORLD_SIZE= MASTER_ADDR=[::1]", "5 of 8 all on ::1");
    check_job(TORCHRUN "LOCAL_WORLD_SIZE= MASTER_ADDR=", "5 of 8 all on 127.0.0.1");
    check_job(TORCHRUN "MASTER_ADDR=localhost", "5 of 8 led by localhost");
    check_refused(TORCHRUN "MASTER_ADDR=", "MASTER_ADDR is not set");
    check_refused(TORCHRUN "LOCAL_WORLD_SIZE=9", "LOCAL_WORLD_SIZE");
    assert_int_equal(job_of(TORCHRUN).port, 1234);
    assert_int_not_equal(job_of(TORCHRUN).job, job_of(TORCHRUN "MASTER_PORT=1235").job);
    assert_int_equal(job_of(TORCHRUN).job,
                     job_of(TORCHRUN "MASTER_ADDR=head.lan TORCHELASTIC_RESTART_COUNT=1").job);
}

TEST(the_setting_overrides_the_launcher)
{
    check_job(TORCHRUN "ROUNDEL_RENDEZVOUS=other", "5 of 8 led by other");
    check_job(SRUN "ROUNDEL_RENDEZVOUS=fd00::1", "1 of 2 led by fd00::1");
    check_job("RANK=0 WORLD_SIZE=2 ROUNDEL_RENDEZVOUS=other", "0 of 2 led by other");
    assert_int_equal(job_of(TORCHRUN "ROUNDEL_RENDEZVOUS=other").port, 1234);
    assert_int_equal(job_of(SRUN "ROUNDEL_RENDEZVOUS=other").port, job_of(SRUN).port);
    assert_int_equal(job_of(SRUN "ROUNDEL_RENDEZVOUS=other:99").port, 99);
    check_refused(TORCHRUN "ROUNDEL_RENDEZVOUS=other:port", "ROUNDEL_RENDEZVOUS");
}

#define VERSION_4 OPEN_MPI "OMPI_MCA_orte_hnp_uri=7.0;tcp://203.0.113.1,10.1.0.1:4711 "

TEST(open_mpi)
{
    check_job(VERSION_4, "3 of 6 led by 203.0.113.1");
    check_job(VERSION_4 "OMPI_COMM_WORLD_LOCAL_SIZE=6", "3 of 6 all on 127.0.0.1");
    check_described(OPEN_MPI "OMPI_MCA_orte_hnp_uri=7.0;tcp6://[fd00::1]:4711", "fd00::1");
    check_described(OPEN_MPI "PMIX_NAMESPACE=prterun-gpu-07-4851@1", "gpu-07");
    check_refused(VERSION_4 "OMPI_COMM_WORLD_RANK=0", "it runs on another host");
    check_refused(OPEN_MPI "PMIX_NAMESPACE=12345", "set ROUNDEL_RENDEZVOUS");
    assert_int_not_equal(job_of(VERSION_4).job, job_of(VERSION_4 "PMIX_NAMESPACE=2").job);
}

#define KEYED VERSION_4 "OMPI_MCA_orte_precondition_transports=drawn "

TEST(a_token_comes_before_the_launchers_secret)
{
    launch none = job_of(SRUN);
    launch drawn = job_of(KEYED);
    launch own = job_of(KEYED "ROUNDEL_TOKEN=own");
    assert_string_equal(none.secret, "");
    assert_string_equal(drawn.secret, "drawn");
    assert_string_equal(own.secret, "own");
}

TEST(hydra_without_its_proxy)
{
    check_job(HYDRA "MPI_LOCALNRANKS=7", "2 of 7 all on 127.0.0.1");
    check_job(HYDRA "ROUNDEL_RENDEZVOUS=head", "2 of 7 led by head");
    check_refused(HYDRA, "set ROUNDEL_RENDEZVOUS");
    check_refused("MPI_LOCALNRANKS=2 PMI_ID=0", "PMI_SIZE is not set");
    assert_int_not_equal(job_of(HYDRA "MPI_LOCALNRANKS=7 I_MPI_HYDRA_UUID=a").job,
                         job_of(HYDRA "MPI_LOCALNRANKS=7 I_MPI_HYDRA_UUID=b").job);
}

TEST(slurm)
{
    check_job(SRUN, "1 of 2 led by 10.0.0.3");
    check_job(SRUN "SLURM_STEP_NUM_NODES=1", "1 of 2 all on 127.0.0.1");
    check_described(SRUN "SLURM_STEP_NODELIST=a[01-04,7],b", "a01");
    check_described(SRUN "SLURM_STEP_NODELIST=b,a[01-04]", "b");
    check_described(SRUN "SLURM_STEP_NODELIST=gpu-a[7,9-12]", "gpu-a7");
    check_described(SRUN "SLURM_STEP_NODELIST=r[1-2]n[03]-ib,c", "r1n03-ib");
    check_described(SRUN "SLURM_STEP_NODELIST=cut[1", "cut1");
    assert_int_not_equal(job_of(SRUN).port, job_of(SRUN "SLURM_STEP_ID=1").port);
    assert_int_not_equal(job_of(SRUN).job, job_of(SRUN "SLURM_JOB_ID=78").job);
}

TEST(the_innermost_launcher_counts)
{
    check_job("", "0 of 1 all on 127.0.0.1");
    check_job(SBATCH, "0 of 1 all on 127.0.0.1");
    check_job(SRUN "SLURM_STEP_ID=4294967290", "0 of 1 all on 127.0.0.1");
    check_job(SRUN VERSION_4 TORCHRUN, "5 of 8 led by head");
    check_job(SRUN VERSION_4, "3 of 6 led by 203.0.113.1");
    check_job(SRUN HYDRA "MPI_LOCALNRANKS=7", "2 of 7 all on 127.0.0.1");
    check_job(SRUN "PMI_RANK=1 PMI_SIZE=2 WORLD_SIZE=16", "1 of 2 led by 10.0.0.3");
    check_refused(SBATCH "WORLD_SIZE=16", "RANK is not set");
}

static bool says_one_host(const char *variables)
{
    set_variables(variables);
    return launcher_says_one_host();
}

TEST(one_host_is_only_what_a_launcher_says)
{
    assert_true(says_one_host(TORCHRUN "LOCAL_WORLD_SIZE=8"));
    assert_true(says_one_host("RANK=0 WORLD_SIZE=1"));
    assert_true(says_one_host(SRUN "SLURM_STEP_NUM_NODES=1"));
    assert_false(says_one_host(""));
    assert_false(says_one_host(TORCHRUN));
    assert_false(says_one_host("RANK=junk"));
    assert_false(says_one_host(SRUN "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(torchrun),
                                       cmocka_unit_test(the_setting_overrides_the_launcher),
                                       cmocka_unit_test(open_mpi),
                                       cmocka_unit_test(a_token_comes_before_the_launchers_secret),
                                       cmocka_unit_test(hydra_without_its_proxy),
                                       cmocka_unit_test(slurm),
                                       cmocka_unit_test(the_innermost_launcher_counts),
                                       cmocka_unit_test(one_host_is_only_what_a_launcher_says)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
