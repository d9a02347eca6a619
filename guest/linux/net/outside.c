#include "guest/linux/net/outside.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <unistd.h>

#include <linux/if_link.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>

#include "guest/linux/net/trap.h"

#define LOOPBACK_INDEX 1
#define VETH_INDEX 2
#define VETH_NAME "eth0"
#define VETH_MTU 65535
#define IPV4_AT 12
/* Newer than the C library. */
#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif

/* Without ARP, a device sends to its own hardware address. So both ends have this one. */
static const uint8_t hardware_address[] = {0x02, 'r', 'v', 'm', 0, 1};

/* The agent's own. The first is from RFC 7335's range, which no network routes. */
static const struct own_address {
    uint8_t family;
    uint8_t size;
    uint8_t bytes[sizeof(struct in6_addr)];
} own_addresses[] = {
    {AF_INET, sizeof(struct in_addr), {192, 0, 0, 2}},
    {AF_INET6, sizeof(struct in6_addr), {0xfd, 'r', 'v', 'm', [15] = 2}},
};

static int inside, outside; /* the namespaces */
static uint64_t inside_cookie;

static void start_request(struct buffer *request, uint16_t type, struct span header)
{
    struct nlmsghdr start = {
        .nlmsg_type = type,
        .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE,
    };
    buffer_put(request, span_of(&start, sizeof start));
    buffer_put(request, header);
}

static void put_attribute(struct buffer *out, uint16_t type, struct span value)
{
    buffer_put_u16(out, (uint16_t)RTA_LENGTH(value.length));
    buffer_put_u16(out, type);
    buffer_put(out, value);
    buffer_put_zeros(out, RTA_ALIGN(value.length) - value.length);
}

static void put_number(struct buffer *out, uint16_t type, uint32_t value)
{
    put_attribute(out, type, span_of(&value, sizeof value));
}

static void submit(int netlink, struct buffer *request)
{
    struct {
        struct nlmsghdr header;
        struct nlmsgerr result;
    } reply;
    buffer_patch_u32(request, 0, (uint32_t)request->length);
    MUST(write(netlink, request->data, request->length));
    MUST(read(netlink, &reply, sizeof reply));
    if (reply.result.error)
        die("netlink refuses a request of type %u: %s", reply.result.msg.nlmsg_type,
            strerror(-reply.result.error));
}

static void bring_up(int netlink, int index)
{
    struct ifinfomsg link = {.ifi_index = index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    AUTO_BUFFER struct buffer request = {0};
    start_request(&request, RTM_NEWLINK, span_of(&link, sizeof link));
    submit(netlink, &request);
}

static void put_veth_end(struct buffer *out)
{
    struct ifinfomsg link = {
        .ifi_index = VETH_INDEX, .ifi_flags = IFF_NOARP, .ifi_change = IFF_NOARP};
    buffer_put(out, span_of(&link, sizeof link));
    put_attribute(out, IFLA_IFNAME, span_of(VETH_NAME, sizeof VETH_NAME));
    put_attribute(out, IFLA_ADDRESS, span_of(hardware_address, sizeof hardware_address));
    put_number(out, IFLA_MTU, VETH_MTU);
}

static void add_veth(int netlink)
{
    AUTO_BUFFER struct buffer peer = {0};
    put_veth_end(&peer);
    put_number(&peer, IFLA_NET_NS_FD, (uint32_t)outside);
    AUTO_BUFFER struct buffer data = {0};
    put_attribute(&data, VETH_INFO_PEER, buffer_span(&peer));
    AUTO_BUFFER struct buffer info = {0};
    put_attribute(&info, IFLA_INFO_KIND, span_of_string("veth"));
    put_attribute(&info, IFLA_INFO_DATA, buffer_span(&data));

    AUTO_BUFFER struct buffer request = {0};
    start_request(&request, RTM_NEWLINK, (struct span){0});
    put_veth_end(&request);
    put_attribute(&request, IFLA_LINKINFO, buffer_span(&info));
    submit(netlink, &request);
}

static void add_address(int netlink, const struct own_address *own)
{
    struct ifaddrmsg address = {
        .ifa_family = own->family,
        .ifa_prefixlen = (uint8_t)(own->size * 8),
        .ifa_flags = IFA_F_NODAD,
        .ifa_index = VETH_INDEX,
    };
    AUTO_BUFFER struct buffer request = {0};
    start_request(&request, RTM_NEWADDR, span_of(&address, sizeof address));
    put_attribute(&request, IFA_LOCAL, span_of(own->bytes, own->size));
    submit(netlink, &request);
}

/* To one address, or with an empty `to` to all. A local route's device is the loopback. */
static void add_route(int netlink, uint8_t family, uint8_t table, uint8_t type, struct span to)
{
    struct rtmsg route = {
        .rtm_family = family,
        .rtm_dst_len = (uint8_t)(to.length * 8),
        .rtm_table = table,
        .rtm_protocol = RTPROT_BOOT,
        .rtm_scope = type == RTN_LOCAL ? RT_SCOPE_HOST : RT_SCOPE_LINK,
        .rtm_type = type,
    };
    AUTO_BUFFER struct buffer request = {0};
    start_request(&request, RTM_NEWROUTE, span_of(&route, sizeof route));
    if (to.length)
        put_attribute(&request, RTA_DST, to);
    put_number(&request, RTA_OIF, type == RTN_LOCAL ? LOOPBACK_INDEX : VETH_INDEX);
    submit(netlink, &request);
}

/* Of the namespace that init is in. */
static int open_netlink(int *namespace)
{
    *namespace = MUST(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC));
    /* Nobody would answer these, and an idle guest should sleep. */
    setting_write(AT_FDCWD, "/proc/sys/net/ipv6/conf/default/router_solicitations", "0");
    return MUST(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
}

static uint64_t namespace_of(int socket)
{
    uint64_t cookie = 0;
    getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){sizeof cookie});
    return cookie;
}

void outside_open(void)
{
    AUTO_FD int near = open_netlink(&inside);
    inside_cookie = namespace_of(near);
    MUST(unshare(CLONE_NEWNET));
    AUTO_FD int far = open_netlink(&outside);
    /* Or every address in the world would seem to answer a ping. */
    setting_write(AT_FDCWD, "/proc/sys/net/ipv4/icmp_echo_ignore_all", "1");
    setting_write(AT_FDCWD, "/proc/sys/net/ipv6/icmp/echo_ignore_all", "1");
    MUST(setns(inside, CLONE_NEWNET));

    add_veth(near);
    for (int index = LOOPBACK_INDEX; index <= VETH_INDEX; index++) {
        bring_up(near, index);
        bring_up(far, index);
    }
    for (size_t i = 0; i < COUNT_OF(own_addresses); i++) {
        const struct own_address *own = &own_addresses[i];
        add_address(near, own);
        add_route(near, own->family, RT_TABLE_MAIN, RTN_UNICAST, (struct span){0});
        add_route(far, own->family, RT_TABLE_LOCAL, RTN_UNICAST, span_of(own->bytes, own->size));
        add_route(far, own->family, RT_TABLE_LOCAL, RTN_LOCAL, (struct span){0});
    }
}

int inside_socket(int type, const struct sockaddr_in6 *address)
{
    AUTO_FD int fd = socket(AF_INET6, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int yes = true;
    int no = false;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) < 0 ||
        setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &yes, sizeof yes) < 0 ||
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no) < 0 ||
        bind(fd, (const struct sockaddr *)address, sizeof *address) < 0)
        return -1;
    return fd_take(&fd);
}

int outside_socket(int type, const struct sockaddr_in6 *address)
{
    MUST(setns(outside, CLONE_NEWNET));
    int fd = inside_socket(type, address);
    int error = errno;
    MUST(setns(inside, CLONE_NEWNET));
    errno = error;
    return fd;
}

static bool is_own(const struct in6_addr *host)
{
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(host);
    const struct own_address *own = &own_addresses[is_ipv4 ? 0 : 1];
    return memcmp(host->s6_addr + (is_ipv4 ? IPV4_AT : 0), own->bytes, own->size) == 0;
}

/* Connecting a datagram socket sends nothing, but picks a route, and so a source address. */
bool outside_has(const struct sockaddr_in6 *address)
{
    AUTO_FD int probe = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in6 source;
    return !is_own(&address->sin6_addr) &&
           untrapped_connect(probe, address, sizeof *address) == 0 &&
           getsockname(probe, (struct sockaddr *)&source, &(socklen_t){sizeof source}) == 0 &&
           is_own(&source.sin6_addr);
}

bool outside_is_next_to(int socket)
{
    return namespace_of(socket) == inside_cookie;
}

bool address_from(const struct sockaddr_storage *name, size_t length, struct sockaddr_in6 *address)
{
    if (name->ss_family == AF_INET6) {
        memcpy(address, name, sizeof *address);
        return length >= offsetof(struct sockaddr_in6, sin6_scope_id);
    }
    struct sockaddr_in ipv4;
    memcpy(&ipv4, name, sizeof ipv4);
    *address = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = ipv4.sin_port};
    address->sin6_addr.s6_addr16[IPV4_AT / 2 - 1] = UINT16_MAX;
    address->sin6_addr.s6_addr32[IPV4_AT / 4] = ipv4.sin_addr.s_addr;
    return name->ss_family == AF_INET && length >= sizeof ipv4;
}
