#include "config.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    HEAD_BYTES = offsetof(ncclConfig_t, blocking),
    MOST_STRUCTURE_BYTES = 4096,
    MOST_BLOCKS = 65535
};

ncclResult_t config_check_head(const void *structure, const char *name)
{
    ncclConfig_t head;
    memcpy(&head, structure, HEAD_BYTES);
    EXPECT(head.magic == NCCL_API_MAGIC && head.size >= HEAD_BYTES &&
               head.size <= MOST_STRUCTURE_BYTES,
           "the %s was not set up with its initializer", name);
    return ncclSuccess;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[strspn(value, " \t")] ? value : NULL;
}

void config_override(int *field, const char *name, long least, long most)
{
    const char *text = variable(name);
    char *end = NULL;
    long value = text ? strtol(text, &end, 10) : 0;
    if (text && *end == '\0' && value >= least && value <= most)
        *field = (int)value;
}

static ncclResult_t read_structure(const ncclConfig_t *given, ncclConfig_t *c)
{
    if (given) {
        PASS_ON(config_check_head(given, "ncclConfig_t"));
        memcpy(c, given, given->size < sizeof *c ? given->size : sizeof *c);
    }
    EXPECT(c->blocking == NCCL_CONFIG_UNDEF_INT || c->blocking == 0 || c->blocking == 1,
           "the configuration's `blocking` is %d, but must be 0 or 1", c->blocking);
    EXPECT(c->minCTAs == NCCL_CONFIG_UNDEF_INT || c->minCTAs > 0,
           "the configuration's `minCTAs` is %d, but must be at least 1", c->minCTAs);
    EXPECT(c->maxCTAs == NCCL_CONFIG_UNDEF_INT || (c->maxCTAs > 0 && c->maxCTAs >= c->minCTAs),
           "the configuration's `maxCTAs` is %d, but must be at least 1 and `minCTAs`", c->maxCTAs);
    config_override(&c->blocking, "NCCL_COMM_BLOCKING", 0, 1);
    config_override(&c->maxCTAs, "NCCL_MAX_CTAS", 1, INT_MAX);
    return ncclSuccess;
}

/* Roundel's setting takes NCCL's filters as they are. But a cluster's job script names interfaces
 * that a workstation lacks, and ranks on one host need none, so one that matches nothing is no
 * error.
 */
static rdl_status choose_interface(rdl_config *config)
{
    const char *filter = variable("NCCL_SOCKET_IFNAME");
    rdl_unique_id trial;
    if (!filter || variable("ROUNDEL_INTERFACE"))
        return RDL_OK;
    if (rdl_config_set(config, "interface", filter) == RDL_OK &&
        rdl_unique_id_create(config, &trial) == RDL_OK) {
        report_line(DEBUG_INFO, "NCCL_SOCKET_IFNAME=%s selects the interface", filter);
        return RDL_OK;
    }
    report_line(DEBUG_WARN, "NCCL_SOCKET_IFNAME=%s selects no interface", filter);
    return rdl_config_set(config, "interface", NULL);
}

ncclResult_t config_make_id(bool one_host, rdl_unique_id *id)
{
    rdl_config *config = NULL;
    rdl_status status = rdl_config_create(&config);
    if (status == RDL_OK)
        status = one_host ? rdl_config_set(config, "transport", "shm") : choose_interface(config);
    if (status == RDL_OK)
        status = rdl_unique_id_create(config, id);
    rdl_config_destroy(config);
    return result_of(status);
}

/* The nccl back end may have loaded this very library, and would do so again without end. */
static rdl_status avoid_recursion(rdl_config *config)
{
    const char *backend = variable("ROUNDEL_BACKEND");
    if (backend && strcasestr(backend, "nccl"))
        return rdl_config_set(config, "backend", "native");
    return RDL_OK;
}

static ncclResult_t fill(rdl_config *config, int most_blocks)
{
    PASS_ON(result_of(avoid_recursion(config)));
    /* NCCL's clients keep their own deadlines. */
    if (!variable("ROUNDEL_TIMEOUT"))
        PASS_ON(result_of(rdl_config_set(config, "timeout", "never")));
    debug_level level = report_level();
    if (level >= DEBUG_INFO && !variable("ROUNDEL_LOG"))
        PASS_ON(result_of(rdl_config_set(config, "log", level == DEBUG_INFO ? "info" : "debug")));
    if (most_blocks != NCCL_CONFIG_UNDEF_INT) {
        char text[16];
        (void)snprintf(text, sizeof text, "%d",
                       most_blocks < MOST_BLOCKS ? most_blocks : MOST_BLOCKS);
        PASS_ON(result_of(rdl_config_set(config, "max_blocks", text)));
        report_line(DEBUG_INFO, "kernels use at most %s blocks", text);
    }
    PASS_ON(result_of(choose_interface(config)));
    return result_of(rdl_config_validate(config));
}

/* The communicator above this one minds the time, and keeps the record. */
static ncclResult_t serve_the_backend(rdl_config *config)
{
    static const char *const keys[][2] = {
        {"backend", "native"}, {"timeout", "never"}, {"warn_after", "never"}, {"trace_dir", "off"}};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        PASS_ON(result_of(rdl_config_set(config, keys[i][0], keys[i][1])));
    return ncclSuccess;
}

static void announce(void)
{
    static atomic_flag announced = ATOMIC_FLAG_INIT;
    int code = 0;
    if (ncclGetVersion(&code) == ncclSuccess && !atomic_flag_test_and_set(&announced))
        report_line(DEBUG_VERSION, "NCCL version %d.%d.%d, played by Roundel %s", code / 10000,
                    code / 100 % 100, code % 100, rdl_version());
}

ncclResult_t config_translate(const ncclConfig_t *given, bool *blocking, rdl_config **config)
{
    ncclConfig_t c = NCCL_CONFIG_INITIALIZER;
    announce();
    PASS_ON(read_structure(given, &c));
    *blocking = c.blocking != 0;
    PASS_ON(result_of(rdl_config_create(config)));
    ncclResult_t result = fill(*config, c.maxCTAs);
    if (result == ncclSuccess && c.commName && strcmp(c.commName, NCCL_NAME_OF_BACKEND) == 0)
        result = serve_the_backend(*config);
    if (result != ncclSuccess)
        rdl_config_destroy(*config);
    return result;
}

EXPORT(ncclResult_t, ncclGetVersion, int *version)
{
    EXPECT(version, "ncclGetVersion: `version` is NULL");
    *version = NCCL_VERSION_CODE;
    config_override(version, "ROUNDEL_REPORTED_NCCL", 1, INT_MAX);
    return ncclSuccess;
}
