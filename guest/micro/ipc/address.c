#include "guest/micro/ipc/address.h"

#include <linux/netlink.h>

#include "guest/micro/memory/user.h"

#define PATH_AT offsetof(struct sockaddr_un, sun_path)
/* Older programs leave out the scope. */
#define SHORTEST_IPV6 offsetof(struct sockaddr_in6, sin6_scope_id)

static const struct in6_addr ipv4_wildcard = {.s6_addr = {[10] = 0xff, 0xff}};
static const struct in6_addr ipv4_loopback = {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
static const struct in6_addr ipv6_wildcard = IN6ADDR_ANY_INIT;
static const struct in6_addr ipv6_loopback = IN6ADDR_LOOPBACK_INIT;

union raw_address {
    struct sockaddr_storage any;
    struct sockaddr_un local;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

bool host_equals(const struct in6_addr *a, const struct in6_addr *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

bool host_is_ipv4(const struct in6_addr *host)
{
    return memcmp(host, &ipv4_wildcard, IPV4_AT) == 0;
}

bool host_is_wildcard(const struct in6_addr *host)
{
    return host_equals(host, &ipv4_wildcard) || host_equals(host, &ipv6_wildcard);
}

bool host_is_local(const struct in6_addr *host)
{
    return host_is_wildcard(host) || host_equals(host, &ipv6_loopback) ||
           (host_is_ipv4(host) && host->s6_addr[IPV4_AT] == IN_LOOPBACKNET);
}

struct in6_addr host_loopback_like(const struct in6_addr *host)
{
    return host_is_ipv4(host) ? ipv4_loopback : ipv6_loopback;
}

size_t host_format(char *out, size_t size, const struct in6_addr *host)
{
    const uint8_t *bytes = host->s6_addr;
    if (host_is_ipv4(host)) {
        bytes += IPV4_AT;
        return format(out, size, "%u.%u.%u.%u", bytes[0], bytes[1], bytes[2], bytes[3]);
    }
    size_t length = 0;
    for (size_t i = 0; i < sizeof *host; i += 2)
        length += format(out + length, size - length, "%c%02x%02x", i ? ':' : '[', bytes[i],
                         bytes[i + 1]);
    return length + format(out + length, size - length, "]");
}

struct address address_unbound(int family)
{
    return (struct address){
        .family = family,
        .host = family == AF_INET ? ipv4_wildcard : ipv6_wildcard,
    };
}

static int parse_path(struct address *address, const union raw_address *raw, size_t size)
{
    if (raw->any.ss_family != AF_UNIX || size > sizeof raw->local)
        return -EINVAL;
    const char *path = raw->local.sun_path;
    address->path_length = (uint8_t)(path[0] ? strnlen(path, size - PATH_AT) : size - PATH_AT);
    memcpy(address->path, path, address->path_length);
    return 0;
}

static int parse_host(struct address *address, int family, const union raw_address *raw,
                      size_t size)
{
    if (size < (family == AF_INET ? sizeof raw->ipv4 : SHORTEST_IPV6))
        return -EINVAL;
    if (raw->any.ss_family != family)
        return -EAFNOSUPPORT;
    address->port = __builtin_bswap16(family == AF_INET ? raw->ipv4.sin_port : raw->ipv6.sin6_port);
    if (family == AF_INET)
        memcpy(address->host.s6_addr + IPV4_AT, &raw->ipv4.sin_addr, sizeof raw->ipv4.sin_addr);
    else
        address->host = raw->ipv6.sin6_addr;
    return 0;
}

int address_read(struct address *address, int family, user_address from, int length)
{
    union raw_address raw = {0};
    size_t size = (size_t)length;
    if (size < sizeof raw.any.ss_family || size > sizeof raw)
        return -EINVAL;
    if (user_read(&raw, from, size))
        return -EFAULT;
    if (raw.any.ss_family == AF_UNSPEC)
        family = AF_UNSPEC;
    *address = address_unbound(family);
    if (family == AF_UNSPEC || family == AF_NETLINK)
        return 0;
    return family == AF_UNIX ? parse_path(address, &raw, size)
                             : parse_host(address, family, &raw, size);
}

/* Returns the size. */
static size_t encode(union raw_address *raw, const struct address *address, int family)
{
    if (address->family == AF_UNSPEC)
        return 0;
    raw->any.ss_family = (sa_family_t)family;
    if (family == AF_NETLINK) /* each talks only to the kernel, so all can be number 0 */
        return sizeof(struct sockaddr_nl);
    if (family == AF_UNIX) {
        memcpy(raw->local.sun_path, address->path, address->path_length);
        return PATH_AT + address->path_length + (address->path[0] ? 1 : 0);
    }
    if (family == AF_INET) {
        raw->ipv4.sin_port = __builtin_bswap16(address->port);
        memcpy(&raw->ipv4.sin_addr, address->host.s6_addr + IPV4_AT, sizeof raw->ipv4.sin_addr);
        return sizeof raw->ipv4;
    }
    raw->ipv6.sin6_port = __builtin_bswap16(address->port);
    raw->ipv6.sin6_addr = address->host;
    return sizeof raw->ipv6;
}

int address_write(const struct address *address, int family, user_address to, user_address length)
{
    int room;
    if (user_read(&room, length, sizeof room))
        return -EFAULT;
    if (room < 0)
        return -EINVAL;
    union raw_address raw = {0};
    socklen_t size = (socklen_t)encode(&raw, address, family);
    if (user_write(to, &raw, min_of(size, (size_t)room)))
        return -EFAULT;
    return user_write(length, &size, sizeof size);
}
