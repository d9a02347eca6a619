#include "guest/micro/ipc/interfaces.h"

#include <linux/rtnetlink.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#define LOOPBACK_NAME "lo"
#define LOOPBACK_INDEX 1
#define LOOPBACK_MTU 65536

/* Adds to the last message. */
static void append(struct netlink_answer *answer, const void *bytes, size_t length)
{
    INVARIANT(answer->length + length <= sizeof answer->bytes);
    memcpy(answer->bytes + answer->length, bytes, length);
    answer->length += NLMSG_ALIGN(length);
    ((struct nlmsghdr *)(answer->bytes + answer->last_message))->nlmsg_len =
        (uint32_t)(answer->length - answer->last_message);
}

static void add_message(struct netlink_answer *answer, const struct nlmsghdr *request,
                        uint16_t type, const void *body, size_t length)
{
    struct nlmsghdr header = {.nlmsg_type = type,
                              .nlmsg_flags = type == NLMSG_ERROR ? 0 : NLM_F_MULTI,
                              .nlmsg_seq = request->nlmsg_seq};
    answer->last_message = answer->length;
    append(answer, &header, sizeof header);
    append(answer, body, length);
}

static void add_attribute(struct netlink_answer *answer, uint16_t type, const void *value,
                          size_t length)
{
    append(answer, &(struct rtattr){(uint16_t)RTA_LENGTH(length), type}, sizeof(struct rtattr));
    append(answer, value, length);
}

static void list_link(struct netlink_answer *answer, const struct nlmsghdr *request)
{
    struct ifinfomsg link = {.ifi_type = ARPHRD_LOOPBACK,
                             .ifi_index = LOOPBACK_INDEX,
                             .ifi_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    add_message(answer, request, RTM_NEWLINK, &link, sizeof link);
    add_attribute(answer, IFLA_IFNAME, LOOPBACK_NAME, sizeof LOOPBACK_NAME);
    add_attribute(answer, IFLA_MTU, &(uint32_t){LOOPBACK_MTU}, sizeof(uint32_t));
    add_attribute(answer, IFLA_ADDRESS, (uint8_t[ETH_ALEN]){0}, ETH_ALEN);
}

static void list_addresses(struct netlink_answer *answer, const struct nlmsghdr *request,
                           uint8_t family)
{
    static const struct {
        uint8_t family;
        uint8_t prefix_bits;
        uint8_t length;
        uint8_t bytes[sizeof(struct in6_addr)];
    } hosts[] = {
        {AF_INET, 8, 4, {127, 0, 0, 1}},
        /* Under AI_ADDRCONFIG, glibc looks up no IPv4 address unless it sees one beside that. */
        {AF_INET, 8, 4, {127, 0, 0, 2}},
        {AF_INET6, 128, 16, {[15] = 1}},
    };

    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        struct ifaddrmsg address = {hosts[i].family, hosts[i].prefix_bits, IFA_F_PERMANENT,
                                    RT_SCOPE_HOST, LOOPBACK_INDEX};
        if (family != AF_UNSPEC && family != hosts[i].family)
            continue;
        add_message(answer, request, RTM_NEWADDR, &address, sizeof address);
        add_attribute(answer, IFA_ADDRESS, hosts[i].bytes, hosts[i].length);
    }
}

int interfaces_answer(struct io *request, struct netlink_answer *answer)
{
    struct nlmsghdr header;
    uint8_t family;
    if (io_get(request, &header, sizeof header) != sizeof header ||
        io_get(request, &family, sizeof family) != sizeof family)
        return -EINVAL;

    bool is_dump = header.nlmsg_flags & NLM_F_DUMP;
    if (is_dump && header.nlmsg_type == RTM_GETLINK) {
        list_link(answer, &header);
    } else if (is_dump && header.nlmsg_type == RTM_GETADDR) {
        list_addresses(answer, &header, family);
    } else {
        struct nlmsgerr refusal = {-EOPNOTSUPP, header};
        add_message(answer, &header, NLMSG_ERROR, &refusal, sizeof refusal);
        return 0;
    }
    add_message(answer, &header, NLMSG_DONE, &(int){0}, sizeof(int));
    return 0;
}

int interfaces_look_up(unsigned request, user_address argument)
{
    struct ifreq interface;
    if (user_read(&interface, argument, sizeof interface))
        return -EFAULT;
    if (request == SIOCGIFNAME ? interface.ifr_ifindex != LOOPBACK_INDEX
                               : strncmp(interface.ifr_name, LOOPBACK_NAME, IFNAMSIZ) != 0)
        return -ENODEV;
    memcpy(interface.ifr_name, LOOPBACK_NAME, sizeof LOOPBACK_NAME);
    interface.ifr_ifindex = LOOPBACK_INDEX;
    return user_write(argument, &interface, sizeof interface);
}
