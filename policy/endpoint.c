#include "policy/endpoint.h"

#include <ctype.h>

#include "policy/cedar/extension.h"
#include "support/text.h"

#define MAX_LABEL 63
#define IPV4_SIZE 4
#define MAPPED_PREFIX_SIZE 12

struct ip_address ip_from_bytes(int family, const void *bytes)
{
    static const uint8_t mapped[MAPPED_PREFIX_SIZE] = {[10] = 0xff, [11] = 0xff};
    if (family == AF_INET6 && memcmp(bytes, mapped, sizeof mapped) == 0)
        return ip_from_bytes(AF_INET, (const uint8_t *)bytes + sizeof mapped);
    struct ip_address ip = {.family = family};
    memcpy(ip.bytes, bytes, family == AF_INET ? IPV4_SIZE : sizeof ip.bytes);
    return ip;
}

bool ip_parse(struct span text, struct ip_address *ip)
{
    AUTO_FREE char *string = span_to_string(text);
    int family = string && strchr(string, ':') ? AF_INET6 : AF_INET;
    uint8_t bytes[sizeof ip->bytes];
    if (!string || inet_pton(family, string, bytes) != 1)
        return false;
    *ip = ip_from_bytes(family, bytes);
    return true;
}

struct ip_text ip_to_text(const struct ip_address *ip)
{
    struct ip_text text = {0};
    INVARIANT(inet_ntop(ip->family, ip->bytes, text.text, sizeof text.text));
    return text;
}

static bool is_in_range(const struct ip_address *ip, const char *range_text)
{
    uint8_t bits = ip->family == AF_INET ? CEDAR_IPV4_BITS : CEDAR_IPV6_BITS;
    struct cedar_ip address = {.bits = bits, .prefix = bits};
    memcpy(address.address, ip->bytes, sizeof address.address);
    struct cedar_ip range;
    INVARIANT(cedar_parse_ip(span_of_string(range_text), &range));
    return cedar_ip_is_within(&address, &range);
}

bool ip_is_public(const struct ip_address *ip)
{
    /* From IANA's registries of special-purpose addresses, but for the last. */
    static const char *const special[] = {
        "0.0.0.0/8",        /* this network: Linux dials the host itself */
        "10.0.0.0/8",       /* private */
        "100.64.0.0/10",    /* carrier NAT, overlay networks, and one cloud's metadata */
        "127.0.0.0/8",      /* loopback */
        "169.254.0.0/16",   /* link-local, and most clouds' metadata */
        "172.16.0.0/12",    /* private */
        "192.0.0.0/24",     /* protocol assignments */
        "192.0.2.0/24",     /* documentation */
        "192.88.99.0/24",   /* 6to4 relays */
        "192.168.0.0/16",   /* private */
        "198.18.0.0/15",    /* benchmarking, and the guest's stand-ins */
        "198.51.100.0/24",  /* documentation */
        "203.0.113.0/24",   /* documentation */
        "224.0.0.0/3",      /* multicast, reserved and broadcast */
        "2001::/23",        /* protocol assignments, Teredo among them */
        "2001:db8::/32",    /* documentation */
        "2002::/16",        /* 6to4, which holds any IPv4 address */
        "3fff::/20",        /* documentation */
        "168.63.129.16/32", /* Azure's host agent */
    };
    /* NAT64 stands for the IPv4 address at its end. */
    if (is_in_range(ip, "64:ff9b::/96")) {
        struct ip_address inner = ip_from_bytes(AF_INET, &ip->bytes[MAPPED_PREFIX_SIZE]);
        return ip_is_public(&inner);
    }
    for (size_t i = 0; i < COUNT_OF(special); i++) {
        if (is_in_range(ip, special[i]))
            return false;
    }
    return ip->family == AF_INET || is_in_range(ip, "2000::/3");
}

bool ip_is_loopback(const struct ip_address *ip)
{
    return ip->family && (is_in_range(ip, "127.0.0.0/8") || is_in_range(ip, "::1/128"));
}

static int is_label_byte(int byte)
{
    return isalnum(byte) || byte == '-' || byte == '_';
}

static bool is_number(struct span label)
{
    struct reader reader = reader_of(label);
    bool is_hex = reader_accept(&reader, "0x") || reader_accept(&reader, "0X");
    reader_take_while(&reader, is_hex ? isxdigit : isdigit);
    return reader_done(&reader);
}

static bool is_name(struct span name)
{
    struct reader reader = reader_of(name);
    struct span label;
    do {
        label = reader_take_while(&reader, is_label_byte);
        if (label.length == 0 || label.length > MAX_LABEL)
            return false;
    } while (reader_accept(&reader, "."));
    return reader_done(&reader) && !is_number(label);
}

static bool parse_host(struct span host, bool is_scope, struct endpoint *endpoint)
{
    struct reader reader = reader_of(host);
    bool bracketed = reader_accept(&reader, "[");
    struct span address = bracketed ? reader_until(&reader, ']') : host;
    bool has_colon = span_has(address, ':');
    if (bracketed == has_colon && address.length + (bracketed ? 2 : 0) == host.length &&
        ip_parse(address, &endpoint->literal)) {
        *endpoint = endpoint_of_address(&endpoint->literal, endpoint->port);
        return true;
    }

    if (host.length > 1 && host.data[host.length - 1] == '.')
        host.length--;
    reader = reader_of(host);
    if (is_scope)
        reader_accept(&reader, "*.");
    if (host.length > ENDPOINT_MAX_HOST ||
        !(is_name(reader.rest) || (is_scope && span_is(host, "*"))))
        return false;
    for (size_t i = 0; i < host.length; i++)
        endpoint->host[i] = (char)tolower(host.data[i]);
    return true;
}

static bool parse(struct span text, bool is_scope, struct endpoint *endpoint, struct error *error)
{
    *endpoint = (struct endpoint){0};
    const uint8_t *colon = text.length ? memrchr(text.data, ':', text.length) : NULL;
    if (!colon || span_has(text, '/'))
        return fail(error, ERROR_USAGE, "it is not HOST:PORT; write it like example.com:443");
    struct reader reader = reader_of(text);
    struct span host = reader_take(&reader, (size_t)(colon - text.data));
    reader_u8(&reader);

    uint64_t port = 0;
    if (!(is_scope && span_is(reader.rest, "*")) &&
        (!text_parse_u64(reader.rest, &port) || port == 0 || port > UINT16_MAX))
        return fail(error, ERROR_USAGE, "the port is not a number from 1 to 65535");
    endpoint->port = (uint16_t)port;
    return parse_host(host, is_scope, endpoint) ||
           fail(error, ERROR_USAGE,
                "the host is not an ASCII name%s or an address; an IPv6 address goes in brackets",
                is_scope ? ", *.suffix, *" : "");
}

bool endpoint_parse(struct span text, struct endpoint *endpoint, struct error *error)
{
    return parse(text, false, endpoint, error);
}

bool endpoint_parse_scope(struct span text, struct endpoint *scope, struct error *error)
{
    return parse(text, true, scope, error);
}

struct endpoint endpoint_of_address(const struct ip_address *ip, uint16_t port)
{
    struct endpoint endpoint = {.port = port, .literal = *ip};
    memcpy(endpoint.host, ip_to_text(ip).text, sizeof(struct ip_text));
    return endpoint;
}

void endpoint_put(struct buffer *out, const struct endpoint *endpoint)
{
    buffer_put_format(out, endpoint->literal.family == AF_INET6 ? "[%s]:" : "%s:", endpoint->host);
    if (endpoint->port)
        buffer_put_format(out, "%u", endpoint->port);
    else
        buffer_put_string(out, "*");
}

char *endpoint_spell_scope(struct span text, struct error *error)
{
    struct endpoint scope;
    if (!endpoint_parse_scope(text, &scope, error))
        return NULL;
    AUTO_BUFFER struct buffer spelling = {0};
    endpoint_put(&spelling, &scope);
    return string_copy(buffer_string(&spelling));
}

static bool is_beneath(const char *host, const char *suffix)
{
    return strlen(host) > strlen(suffix) && span_ends_with(span_of_string(host), suffix);
}

bool endpoint_is_in_domain(const struct endpoint *endpoint, const char *domain)
{
    return is_beneath(endpoint->host, domain) || strcmp(endpoint->host, &domain[1]) == 0;
}

bool endpoint_is_within(const struct endpoint *inner, const struct endpoint *scope)
{
    if (scope->port && scope->port != inner->port)
        return false;
    if (scope->host[0] != '*')
        return strcmp(inner->host, scope->host) == 0;
    const char *suffix = &scope->host[1];
    if (inner->literal.family)
        return !suffix[0] && ip_is_public(&inner->literal);
    return is_beneath(inner->host, suffix);
}
