#include "join/address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"

static const unsigned char ipv4_prefix[12] = {[10] = 0xff, [11] = 0xff};

static address from_ipv4(const struct in_addr *ip)
{
    address mapped = {0};
    memcpy(mapped.ip, ipv4_prefix, sizeof ipv4_prefix);
    memcpy(mapped.ip + sizeof ipv4_prefix, ip, sizeof *ip);
    return mapped;
}

bool address_from_sockaddr(const struct sockaddr *from, address *out)
{
    if (from && from->sa_family == AF_INET) {
        struct sockaddr_in four;
        memcpy(&four, from, sizeof four);
        *out = from_ipv4(&four.sin_addr);
        out->port = ntohs(four.sin_port);
        return true;
    }
    if (from && from->sa_family == AF_INET6) {
        struct sockaddr_in6 six;
        memcpy(&six, from, sizeof six);
        memcpy(out->ip, &six.sin6_addr, sizeof out->ip);
        out->port = ntohs(six.sin6_port);
        return true;
    }
    return false;
}

bool address_parse(const char *text, address *out)
{
    char bare[ADDRESS_TEXT_BYTES];
    struct in_addr four;
    size_t length = strlen(text);
    if (length > 2 && length < sizeof bare && text[0] == '[' && text[length - 1] == ']') {
        (void)snprintf(bare, sizeof bare, "%.*s", (int)length - 2, text + 1);
        text = bare;
    }
    *out = (address){0};
    if (inet_pton(AF_INET, text, &four) != 1)
        return inet_pton(AF_INET6, text, out->ip) == 1;
    *out = from_ipv4(&four);
    return true;
}

static bool is_among(const address *a, const address *list, int count)
{
    for (int i = 0; i < count; i++)
        if (memcmp(a->ip, list[i].ip, sizeof a->ip) == 0)
            return true;
    return false;
}

rdl_status address_resolve(const char *name, address found[ADDRESS_MOST_A_NAME], int *count)
{
    *count = 1;
    if (address_parse(name, &found[0]))
        return RDL_OK;
    struct addrinfo *answers = NULL;
    int problem = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &answers);
    if (problem == EAI_SYSTEM)
        return error_from_errno("cannot find the address of \"%.200s\"", name);
    if (problem)
        return error_set(RDL_SYSTEM_ERROR, "cannot find the address of \"%.200s\": %s", name,
                         gai_strerror(problem));
    *count = 0;
    for (struct addrinfo *a = answers; a && *count < ADDRESS_MOST_A_NAME; a = a->ai_next)
        if (address_from_sockaddr(a->ai_addr, &found[*count]) &&
            !is_among(&found[*count], found, *count))
            ++*count;
    freeaddrinfo(answers);
    return *count ? RDL_OK : error_set(RDL_SYSTEM_ERROR, "\"%.200s\" has no IP address", name);
}

bool address_is_ipv4(const address *a)
{
    return memcmp(a->ip, ipv4_prefix, sizeof ipv4_prefix) == 0;
}

bool address_is_any(const address *a)
{
    size_t start = address_is_ipv4(a) ? sizeof ipv4_prefix : 0;
    return memcmp(a->ip + start, &in6addr_any, sizeof a->ip - start) == 0;
}

bool address_is_loopback(const address *a)
{
    if (address_is_ipv4(a))
        return a->ip[sizeof ipv4_prefix] == IN_LOOPBACKNET;
    return memcmp(a->ip, &in6addr_loopback, sizeof a->ip) == 0;
}

bool address_is_own(const address *a)
{
    struct ifaddrs *all = NULL;
    bool own = address_is_loopback(a);
    if (getifaddrs(&all) != 0)
        return own;
    for (const struct ifaddrs *one = all; one && !own; one = one->ifa_next) {
        address held;
        own = address_from_sockaddr(one->ifa_addr, &held) && is_among(a, &held, 1);
    }
    freeifaddrs(all);
    return own;
}

bool address_names_loopback(const char *name)
{
    address numeric;
    return address_parse(name, &numeric) ? address_is_loopback(&numeric)
                                         : strcasecmp(name, "localhost") == 0;
}

void address_format(const address *a, char text[ADDRESS_TEXT_BYTES])
{
    if (address_is_ipv4(a))
        inet_ntop(AF_INET, a->ip + sizeof ipv4_prefix, text, ADDRESS_TEXT_BYTES);
    else
        inet_ntop(AF_INET6, a->ip, text, ADDRESS_TEXT_BYTES);
}
