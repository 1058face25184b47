#include "join/address_choice.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <net/route.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/parse.h"
#include "base/settings.h"
#include "base/text.h"

static const char separators[] = ",; \t";

typedef struct selection {
    const char *list;
    bool leaves_out;
    bool exact;
} selection;

static selection read_selection(const char *text)
{
    size_t marks = strspn(text, "^= \t");
    return (selection){.list = text + marks,
                       .leaves_out = memchr(text, '^', marks) != NULL,
                       .exact = memchr(text, '=', marks) != NULL};
}

static bool share_bits(const address *a, const address *b, int64_t bits)
{
    size_t whole = (size_t)bits / 8;
    return memcmp(a->ip, b->ip, whole) == 0 &&
           (bits % 8 == 0 || (a->ip[whole] ^ b->ip[whole]) >> (8 - bits % 8) == 0);
}

static rdl_status match_entry(char *entry, bool exact, const address_offer *offer, bool *matches)
{
    address subnet;
    char *slash = strchr(entry, '/');
    if (slash)
        *slash = '\0';
    if (!address_parse(entry, &subnet)) {
        REQUIRE(!slash,
                "the setting `interface` (ROUNDEL_INTERFACE) has \"%s/%s\", which is not a "
                "subnet such as 10.1.0.0/16",
                entry, slash + 1);
        *matches = strncmp(offer->name, entry, strlen(entry) + exact) == 0;
        return RDL_OK;
    }
    int64_t width = address_is_ipv4(&subnet) ? 32 : 128;
    int64_t bits = width;
    REQUIRE(!slash || parse_integer(slash + 1, 0, width, &bits),
            "the setting `interface` (ROUNDEL_INTERFACE) has \"%s/%s\", but that subnet's length "
            "must be from 0 to %d",
            entry, slash + 1, (int)width);
    *matches = address_is_ipv4(&subnet) == address_is_ipv4(&offer->at) &&
               share_bits(&subnet, &offer->at, 128 - width + bits);
    return RDL_OK;
}

/* `place` is the position of the first entry that takes in the offer, or -1. */
static rdl_status find_entry(const selection *wanted, const address_offer *offer, int *place)
{
    char list[SETTINGS_TEXT_BYTES];
    char *rest = NULL;
    (void)snprintf(list, sizeof list, "%s", wanted->list);
    *place = -1;
    int position = 0;
    for (char *entry = strtok_r(list, separators, &rest); entry;
         entry = strtok_r(NULL, separators, &rest), position++) {
        bool matches = false;
        TRY(match_entry(entry, wanted->exact, offer, &matches));
        if (matches && *place < 0)
            *place = position;
    }
    return RDL_OK;
}

static bool is_link_local(const address *a)
{
    return address_is_ipv4(a) ? a->ip[12] == 169 && a->ip[13] == 254
                              : a->ip[0] == 0xfe && (a->ip[1] & 0xc0) == 0x80;
}

/* These lead to a host's own containers and virtual machines. */
static bool leads_inward(const char *name)
{
    static const char *const beginnings[] = {
        "docker", "veth",    "br-",   "virbr",   "lxcbr",  "lxdbr", "podman",      "cni",
        "cali",   "flannel", "kube-", "vboxnet", "cilium", "vmnet", "nodelocaldns"};
    for (size_t i = 0; i < sizeof beginnings / sizeof *beginnings; i++)
        if (strncmp(name, beginnings[i], strlen(beginnings[i])) == 0)
            return true;
    return false;
}

/* Lower is better, and IPv4 comes first among equals. Inside a container, the default route may
 * well leave by a veth. */
static int distance(const address_offer *offer)
{
    enum {
        DEFAULT_ROUTE,
        ORDINARY,
        LOOPBACK,
        INWARD,
        LINK_LOCAL
    };
    int kind = is_link_local(&offer->at)         ? LINK_LOCAL
               : address_is_loopback(&offer->at) ? LOOPBACK
               : offer->default_route            ? DEFAULT_ROUTE
               : leads_inward(offer->name)       ? INWARD
                                                 : ORDINARY;
    return 2 * kind + !address_is_ipv4(&offer->at);
}

/* A link-local IPv6 address means nothing without its interface, which does not travel. */
static bool is_usable(const address_offer *offer)
{
    return address_is_ipv4(&offer->at) || !is_link_local(&offer->at);
}

static rdl_status refuse_selection(const address_offer *offers, size_t count, const char *interface)
{
    char present[ERROR_TEXT_BYTES / 2] = "";
    for (size_t i = 0; i < count; i++) {
        char numeric[ADDRESS_TEXT_BYTES];
        address_format(&offers[i].at, numeric);
        if (is_usable(&offers[i]))
            text_append(present, sizeof present, "%s%s %s", *present ? ", " : "", offers[i].name,
                        numeric);
    }
    if (!*present)
        return error_set(RDL_SYSTEM_ERROR, "no network interface is up, not even loopback");
    return error_set(RDL_INVALID_ARGUMENT,
                     "the setting `interface` (ROUNDEL_INTERFACE) is \"%.100s\", which selects "
                     "none of this host's: %s",
                     interface, present);
}

rdl_status address_choose_among(const address_offer *offers, size_t count, const char *interface,
                                address *chosen)
{
    selection wanted = read_selection(interface);
    bool takes_the_rest = wanted.leaves_out || parse_is_blank(wanted.list);
    const address_offer *best = NULL;
    int best_place = 0;
    for (size_t i = 0; i < count; i++) {
        const address_offer *offer = &offers[i];
        int place = 0;
        TRY(find_entry(&wanted, offer, &place));
        if (!is_usable(offer) || (place < 0) != takes_the_rest)
            continue;
        if (!best || place < best_place ||
            (place == best_place && distance(offer) < distance(best))) {
            best = offer;
            best_place = place;
        }
    }
    if (!best)
        return refuse_selection(offers, count, interface);
    *chosen = best->at;
    return RDL_OK;
}

/* Which columns of one of the kernel's routing tables hold what. All numbers that matter here are
 * hexadecimal, or keep their order when read so. */
typedef struct route_table {
    const char *path;
    int name, prefix, flags, metric;
} route_table;

enum {
    ROUTE_COLUMNS = 10
};

/* Leaves `name` alone if there is no default route. */
static void find_default_route(const route_table *table, char name[IF_NAMESIZE])
{
    FILE *file = fopen(table->path, "re");
    if (!file)
        return;
    char line[256];
    unsigned long long least = UINT64_MAX;
    while (fgets(line, sizeof line, file)) {
        char *column[ROUTE_COLUMNS];
        char *rest = line;
        int found = 0;
        while (found < ROUTE_COLUMNS && (column[found] = strtok_r(rest, " \t\n", &rest)))
            found++;
        if (found < ROUTE_COLUMNS || column[table->prefix][strspn(column[table->prefix], "0")] ||
            (strtoul(column[table->flags], NULL, 16) & (RTF_UP | RTF_REJECT)) != RTF_UP)
            continue;
        unsigned long long metric = strtoull(column[table->metric], NULL, 16);
        if (metric < least) {
            least = metric;
            (void)snprintf(name, IF_NAMESIZE, "%s", column[table->name]);
        }
    }
    (void)fclose(file);
}

static size_t list_offers(const struct ifaddrs *all, address_offer *offers)
{
    static const route_table ipv4 = {"/proc/thread-self/net/route", 0, 7, 3, 6};
    static const route_table ipv6 = {"/proc/thread-self/net/ipv6_route", 9, 1, 8, 5};
    const unsigned working = IFF_UP | IFF_RUNNING;
    char ipv4_way[IF_NAMESIZE] = "";
    char ipv6_way[IF_NAMESIZE] = "";
    find_default_route(&ipv4, ipv4_way);
    find_default_route(&ipv6, ipv6_way);
    size_t count = 0;
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        address_offer *offer = &offers[count];
        if ((one->ifa_flags & working) != working ||
            !address_from_sockaddr(one->ifa_addr, &offer->at))
            continue;
        offer->name = one->ifa_name;
        offer->default_route =
            strcmp(one->ifa_name, address_is_ipv4(&offer->at) ? ipv4_way : ipv6_way) == 0;
        count++;
    }
    return count;
}

rdl_status address_choose(const char *interface, address *chosen)
{
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) != 0)
        return error_from_errno("cannot list the network interfaces");
    size_t most = 1;
    for (const struct ifaddrs *one = all; one; one = one->ifa_next)
        most++;
    address_offer *offers = calloc(most, sizeof *offers);
    rdl_status status =
        offers ? address_choose_among(offers, list_offers(all, offers), interface, chosen)
               : error_no_memory("the list of network interfaces");
    free(offers);
    freeifaddrs(all);
    return status;
}

int64_t address_megabits(const address *own)
{
    struct ifaddrs *all = NULL;
    char path[64] = "";
    if (getifaddrs(&all) != 0)
        return 0;
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        address at;
        if (address_from_sockaddr(one->ifa_addr, &at) && memcmp(at.ip, own->ip, sizeof at.ip) == 0)
            (void)snprintf(path, sizeof path, "/sys/class/net/%s/speed", one->ifa_name);
    }
    freeifaddrs(all);
    char text[32] = "";
    int64_t megabits = 0;
    FILE *file = fopen(path, "re");
    if (file && fgets(text, sizeof text, file))
        (void)parse_integer(text, 0, INT32_MAX, &megabits);
    if (file)
        (void)fclose(file);
    return megabits;
}
