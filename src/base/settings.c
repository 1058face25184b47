#include "base/settings.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/error.h"
#include "base/parse.h"
#include "base/text.h"
#include "base/wait.h"

#define KIB INT64_C(1024)
#define MIB (KIB * KIB)

enum {
    MOST_ENTRIES = 1024,
    LONGEST_TEXT = 4096
};

typedef enum setting_kind {
    SETTING_DURATION,
    SETTING_SIZE,
    SETTING_INTEGER,
    SETTING_SWITCH,
    SETTING_CHOICE,
    SETTING_TEXT
} setting_kind;

typedef struct setting {
    const char *key;
    const char *variable;
    size_t field;
    setting_kind kind;
    const char *fallback; /* a number whose default is "auto" takes that word, and holds 0 */
    const char *help;
    int64_t least;
    int64_t most;
    const char *const *choices;
} setting;

const char *const settings_algorithm_names[] = {"auto",        "direct",     "two_shot", "tree",
                                                "ring",        "broadcasts", "doubling", "halving",
                                                "binary_tree", "relay",      NULL};
const char *const settings_vector_names[] = {"auto", "scalar", "avx2", "avx512", "neon", NULL};
const char *const settings_transport_names[] = {"auto", "shm", "tcp", "fabric", NULL};
static const char *const backends[] = {"auto", "native", "federated", "nccl", NULL};
static const char *const log_levels[] = {"off", "warn", "info", "debug", NULL};

#define KEY(name, upper) #name, "ROUNDEL_" #upper, offsetof(settings, name)

static const setting table[] = {
    {KEY(timeout, TIMEOUT), SETTING_DURATION, "30min",
     "how long start-up or a call may go without progress before it fails, or never",
     .least = MILLISECOND, .most = FOREVER},
    {KEY(warn_after, WARN_AFTER), SETTING_DURATION, "60s",
     "how long to wait before a warning lists the missing ranks, or never", .least = MILLISECOND,
     .most = FOREVER},
    {KEY(shrink_timeout, SHRINK_TIMEOUT), SETTING_DURATION, "auto",
     "how long a shrink waits for a rank that may be alive, if not as long as timeout",
     .least = MILLISECOND, .most = FOREVER},
    {KEY(shrink_majority, SHRINK_MAJORITY), SETTING_SWITCH, "off",
     "a shrink needs a majority even if all the other ranks are known to be dead", .most = 1},
    {KEY(join, JOIN), SETTING_SWITCH, "off",
     "a communicator made from the environment joins a running job, as a replacement does",
     .most = 1},
    {KEY(notify, NOTIFY), SETTING_TEXT, "",
     "an abstract datagram socket at which a launcher hears that a rank has started or joined",
     .most = 100},
    {KEY(algorithm, ALGORITHM), SETTING_CHOICE, "auto",
     "direct, two_shot, tree, ring, broadcasts, doubling, halving, binary_tree or relay, for each "
     "host collective that has it",
     .choices = settings_algorithm_names},
    {KEY(transport, TRANSPORT), SETTING_CHOICE, "auto",
     "shm keeps a job on one host; tcp and fabric use the network even within a host",
     .choices = settings_transport_names},
    {KEY(backend, BACKEND), SETTING_CHOICE, "auto",
     "what runs the collectives: native, nccl, or federated, which auto means if server is set",
     .choices = backends},
    {KEY(vendor_library, VENDOR_LIBRARY), SETTING_TEXT, "auto",
     "the name or path of the nccl back end's library; auto is libnccl.so.2 or librccl.so.1",
     .most = SETTINGS_TEXT_BYTES - 1},
    {KEY(server, SERVER), SETTING_TEXT, "", "the federated server's HOST:PORT",
     .most = SETTINGS_TEXT_BYTES - 1},
    {KEY(server_name, SERVER_NAME), SETTING_TEXT, "",
     "the name in the federated server's certificate, if that is not its HOST",
     .most = SETTINGS_TEXT_BYTES - 1},
    {KEY(log, LOG), SETTING_CHOICE, "warn", "what goes to standard error: off, warn, info or debug",
     .choices = log_levels},
    {KEY(trace_dir, TRACE_DIR), SETTING_TEXT, "auto",
     "the folder for the records of failed communicators, or off; auto is $TMPDIR/roundel-UID",
     .most = SETTINGS_TEXT_BYTES - 1},
    {KEY(vector, VECTOR), SETTING_CHOICE, "auto",
     "the host's reduction loops: scalar, avx2, avx512 or neon", .choices = settings_vector_names},
    {KEY(check_pointers, CHECK_POINTERS), SETTING_SWITCH, "off",
     "refuse buffers that are on another device or shorter than the call", .most = 1},
    {KEY(max_blocks, MAX_BLOCKS), SETTING_INTEGER, "auto",
     "the most thread blocks that a collective kernel uses", .least = 1, .most = 65535},
    {KEY(slot, SLOT), SETTING_SIZE, "auto", "the slice in which host messages travel", .least = KIB,
     .most = 4 * MIB},
    {KEY(staging, STAGING), SETTING_SIZE, "44MiB",
     "a rank's device memory for collectives on buffers that cannot be shared", .least = 64 * KIB,
     .most = 4096 * MIB},
    {KEY(peer_access, PEER_ACCESS), SETTING_SWITCH, "on",
     "the GPUs of a host use each other's memory; off sends their data through the host's",
     .most = 1},
    {KEY(pretend_gpus, PRETEND_GPUS), SETTING_INTEGER, "auto",
     "for tests: ranks that differ modulo this count as being on different GPUs", .least = 1,
     .most = 64},
    {KEY(gpus, GPUS), SETTING_INTEGER, "auto",
     "a process that loads our libnccl takes its LOCAL_RANK modulo this", .least = 1,
     .most = INT32_MAX},
    {KEY(reported_nccl, REPORTED_NCCL), SETTING_INTEGER, "auto",
     "the version code that our libnccl reports, in place of 22809", .least = 1, .most = INT32_MAX},
    {KEY(token, TOKEN), SETTING_TEXT, "",
     "a secret that ranks started from the environment must share",
     .most = SETTINGS_TEXT_BYTES - 1},
    {KEY(interface, INTERFACE), SETTING_TEXT, "",
     "the network interfaces to use, such as eth, =ib0, ^docker,lo or 10.1.0.0/16",
     .most = SETTINGS_TEXT_BYTES - 1},
    {KEY(rendezvous, RENDEZVOUS), SETTING_TEXT, "",
     "rank 0's HOST or HOST:PORT, in place of what the launcher says",
     .most = SETTINGS_TEXT_BYTES - 1},
    /* The kernel counts whole seconds. With less, one lost probe would pass for a dead host. */
    {KEY(heartbeat, HEARTBEAT), SETTING_DURATION, "30s",
     "how soon a host that has fallen silent is reported", .least = 5 * SECOND,
     .most = 3600 * SECOND},
    {KEY(sockets, SOCKETS), SETTING_INTEGER, "auto",
     "how many TCP connections share the data for one peer", .least = 1, .most = 8},
    {KEY(tls, TLS), SETTING_SWITCH, "off",
     "encrypt TCP with TLS 1.3, keyed from the job's secret unless certificates are set",
     .most = 1},
    {KEY(tls_certificate, TLS_CERTIFICATE), SETTING_TEXT, "",
     "a PEM file with this rank's certificate, which turns TLS on",
     .most = SETTINGS_TEXT_BYTES - 1},
    {KEY(tls_key, TLS_KEY), SETTING_TEXT, "", "a PEM file with that certificate's key",
     .most = SETTINGS_TEXT_BYTES - 1},
    {KEY(tls_ca, TLS_CA), SETTING_TEXT, "",
     "a PEM file with the authority that must have signed every rank's certificate",
     .most = SETTINGS_TEXT_BYTES - 1},
};

#define TABLE_END (table + sizeof table / sizeof *table)

typedef struct entry {
    char *key;
    char *value;
} entry;

struct rdl_config {
    entry *entries;
    size_t count;
};

static const setting *find_setting(const char *key)
{
    for (const setting *s = table; s < TABLE_END; s++)
        if (parse_is_name(key, s->key))
            return s;
    return NULL;
}

static bool is_vendor_key(const char *key)
{
    return strncasecmp(key + strspn(key, " \t"), "nccl_", strlen("nccl_")) == 0;
}

static entry *find_entry(const rdl_config *config, const char *key)
{
    for (size_t i = 0; config && i < config->count; i++)
        if (parse_is_name(key, config->entries[i].key))
            return &config->entries[i];
    return NULL;
}

static bool parse_number(const setting *s, const char *text, int64_t *value)
{
    uint64_t bytes = 0;
    bool on = false;
    bool parsed = false;
    switch (s->kind) {
    case SETTING_DURATION:
        parsed = parse_duration(text, value);
        break;
    case SETTING_SIZE:
        parsed = parse_size(text, &bytes);
        *value = (int64_t)bytes;
        break;
    case SETTING_INTEGER:
        parsed = parse_integer(text, s->least, s->most, value);
        break;
    case SETTING_SWITCH:
        parsed = parse_switch(text, &on);
        *value = on;
        break;
    case SETTING_CHOICE:
        for (*value = 0; s->choices[*value]; ++*value)
            if (parse_is_name(text, s->choices[*value]))
                return true;
        break;
    case SETTING_TEXT:
        break;
    }
    return parsed && *value >= s->least && *value <= s->most;
}

static rdl_status refuse_value(const setting *s, const char *name, const char *text)
{
    char wanted[128] = "";
    switch (s->kind) {
    case SETTING_DURATION:
        text_append(wanted, sizeof wanted, "a time from ");
        text_append_duration(wanted, sizeof wanted, s->least);
        if (s->most == FOREVER) {
            text_append(wanted, sizeof wanted, " up, such as 90s or 30min, or never");
        } else {
            text_append(wanted, sizeof wanted, " to ");
            text_append_duration(wanted, sizeof wanted, s->most);
        }
        break;
    case SETTING_SIZE:
        text_append(wanted, sizeof wanted, "a size from %jd KiB to %jd MiB",
                    (intmax_t)(s->least / KIB), (intmax_t)(s->most / MIB));
        break;
    case SETTING_INTEGER:
        text_append(wanted, sizeof wanted, "a whole number from %jd to %jd", (intmax_t)s->least,
                    (intmax_t)s->most);
        break;
    case SETTING_SWITCH:
        text_append(wanted, sizeof wanted, "on or off");
        break;
    case SETTING_CHOICE:
        for (const char *const *choice = s->choices; *choice; choice++)
            text_append(wanted, sizeof wanted, "%s%s", choice == s->choices ? "one of " : ", ",
                        *choice);
        break;
    case SETTING_TEXT:
        return error_set(RDL_INVALID_ARGUMENT, "%s is longer than %jd bytes", name,
                         (intmax_t)s->most);
    }
    return error_set(RDL_INVALID_ARGUMENT, "%s is \"%.100s\", but must be %s", name, text, wanted);
}

/* Moves `text` past its leading blanks, and returns its length without the trailing ones. */
static size_t trim(const char **text)
{
    *text += strspn(*text, " \t\r\n");
    size_t length = strlen(*text);
    while (length > 0 && parse_is_blank(*text + length - 1))
        length--;
    return length;
}

/* `name` is what the user wrote: the key or the variable. */
static rdl_status store_value(const setting *s, const char *name, const char *text, settings *into)
{
    char *field = (char *)into + s->field;
    int64_t value = 0;
    if (s->kind == SETTING_TEXT) {
        size_t length = trim(&text);
        if (length > (size_t)s->most)
            return refuse_value(s, name, text);
        memcpy(field, text, length);
        field[length] = '\0';
        return RDL_OK;
    }
    bool automatic = strcmp(s->fallback, "auto") == 0 && parse_is_name(text, "auto");
    if (!automatic && !parse_number(s, text, &value))
        return refuse_value(s, name, text);
    memcpy(field, &value, sizeof value);
    return RDL_OK;
}

static const char *value_in_force(const rdl_config *config, const setting *s, const char **name)
{
    const entry *set = find_entry(config, s->key);
    const char *variable = getenv(s->variable);
    *name = s->key;
    if (set)
        return set->value;
    if (!variable || parse_is_blank(variable))
        return s->fallback;
    *name = s->variable;
    return variable;
}

static rdl_status refuse_key(const char *key)
{
    return error_set(RDL_INVALID_ARGUMENT, "\"%.100s\" is not a setting; `roundel info` lists them",
                     key);
}

static rdl_status check_entry(const char *key, const char *value)
{
    settings scratch;
    const setting *s = find_setting(key);
    if (s)
        return store_value(s, s->key, value, &scratch);
    return is_vendor_key(key) ? RDL_OK : refuse_key(key);
}

/* `*end` moves on within `keys`, which start as zeros. */
static rdl_status keep_vendor_key(const entry *e, const char *keys, char **end)
{
    const char *key = e->key;
    const char *value = e->value;
    size_t key_length = trim(&key);
    size_t value_length = trim(&value);
    REQUIRE((size_t)(*end - keys) + key_length + value_length + 2 < SETTINGS_VENDOR_KEY_BYTES,
            "with %.100s, the nccl_* keys and their values take more than %d bytes", key,
            SETTINGS_VENDOR_KEY_BYTES);
    for (size_t i = 0; i < key_length; i++) {
        REQUIRE(isalnum((unsigned char)key[i]) || key[i] == '_',
                "\"%.100s\" cannot be the name of a variable", key);
        (*end)[i] = key[i] >= 'a' && key[i] <= 'z' ? key[i] - 'a' + 'A' : key[i];
    }
    memcpy(*end + key_length + 1, value, value_length);
    *end += key_length + value_length + 2;
    return RDL_OK;
}

static rdl_status keep_vendor_keys(const rdl_config *config, settings *resolved)
{
    char *end = memset(resolved->vendor_keys, 0, sizeof resolved->vendor_keys);
    for (size_t i = 0; config && resolved->backend == BACKEND_NCCL && i < config->count; i++)
        if (is_vendor_key(config->entries[i].key))
            TRY(keep_vendor_key(&config->entries[i], resolved->vendor_keys, &end));
    return RDL_OK;
}

rdl_status settings_resolve(const rdl_config *config, settings *resolved)
{
    for (size_t i = 0; config && i < config->count; i++)
        TRY(check_entry(config->entries[i].key, config->entries[i].value));
    for (const setting *s = table; s < TABLE_END; s++) {
        const char *name = NULL;
        const char *text = value_in_force(config, s, &name);
        TRY(store_value(s, name, text, resolved));
    }
    if (resolved->backend == BACKEND_AUTO && *resolved->server)
        resolved->backend = BACKEND_FEDERATED;
    return keep_vendor_keys(config, resolved);
}

rdl_status settings_amend(const rdl_config *config, settings *resolved)
{
    for (size_t i = 0; config && i < config->count; i++) {
        const entry *e = &config->entries[i];
        const setting *s = find_setting(e->key);
        TRY(s ? store_value(s, s->key, e->value, resolved) : check_entry(e->key, e->value));
    }
    return keep_vendor_keys(config, resolved);
}

static bool names_a_setting(const char *variable, size_t length)
{
    for (const setting *s = table; s < TABLE_END; s++)
        if (strlen(s->variable) == length && strncmp(variable, s->variable, length) == 0)
            return true;
    return false;
}

void settings_warn_of_strays(const settings *resolved)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&warned))
        return;
    for (char **variable = environ; variable && *variable; variable++) {
        size_t length = strcspn(*variable, "=");
        if (strncasecmp(*variable, "ROUNDEL_", strlen("ROUNDEL_")) == 0 &&
            !names_a_setting(*variable, length))
            log_line(resolved->log, LOG_WARN, -1,
                     "%.*s is ignored: it is not a setting (`roundel info` lists them)",
                     (int)length, *variable);
    }
}

rdl_status rdl_config_create(rdl_config **config)
{
    REQUIRE(config, "rdl_config_create: `config` is NULL");
    *config = calloc(1, sizeof **config);
    return *config ? RDL_OK : error_no_memory("a configuration");
}

static void remove_entry(rdl_config *config, entry *e)
{
    free(e->key);
    free(e->value);
    *e = config->entries[--config->count];
}

void rdl_config_destroy(rdl_config *config)
{
    if (!config)
        return;
    while (config->count > 0)
        remove_entry(config, &config->entries[config->count - 1]);
    free(config->entries);
    free(config);
}

rdl_status rdl_config_set(rdl_config *config, const char *key, const char *value)
{
    REQUIRE(config && key, "rdl_config_set: `config` or `key` is NULL");
    REQUIRE(strlen(key) <= LONGEST_TEXT && (!value || strlen(value) <= LONGEST_TEXT),
            "a setting's key and value have at most %d bytes each", LONGEST_TEXT);
    entry *old = find_entry(config, key);
    if (!value) {
        if (old)
            remove_entry(config, old);
        return old || find_setting(key) || is_vendor_key(key) ? RDL_OK : refuse_key(key);
    }
    REQUIRE(old || config->count < MOST_ENTRIES, "a configuration holds at most %d keys",
            MOST_ENTRIES);
    entry *entries = realloc(config->entries, (config->count + 1) * sizeof *entries);
    if (entries)
        config->entries = entries;
    entry fresh = {strdup(key), strdup(value)};
    if (!entries || !fresh.key || !fresh.value) {
        free(fresh.key);
        free(fresh.value);
        return error_no_memory("a setting");
    }
    old = find_entry(config, key);
    if (old)
        remove_entry(config, old);
    entries[config->count++] = fresh;
    return check_entry(fresh.key, fresh.value);
}

rdl_status rdl_config_get(const rdl_config *config, const char *key, const char **value)
{
    REQUIRE(key && value, "rdl_config_get: `key` or `value` is NULL");
    const setting *s = find_setting(key);
    const entry *set = find_entry(config, key);
    const char *name = NULL;
    if (!s && !is_vendor_key(key))
        return refuse_key(key);
    REQUIRE(s || set, "%.100s is not set", key);
    *value = s ? value_in_force(config, s, &name) : set->value;
    return RDL_OK;
}

rdl_status rdl_config_validate(const rdl_config *config)
{
    settings scratch;
    return settings_resolve(config, &scratch);
}

bool rdl_config_key_at(size_t index, const char **key, const char **help)
{
    if (index >= (size_t)(TABLE_END - table))
        return false;
    if (key)
        *key = table[index].key;
    if (help)
        *help = table[index].help;
    return true;
}
