#include "policy/cedar/function.h"

#include "policy/cedar/extension.h"

enum ordering {
    LESS = 1 << 0,
    SAME = 1 << 1,
    MORE = 1 << 2,
};

static bool give(struct cedar_call *call, int64_t number)
{
    call->result.number = number;
    return true;
}

static bool contains(struct cedar_call *call)
{
    return give(call, cedar_set_contains(call->arguments[0].set, &call->arguments[1]));
}

static size_t count_shared(const struct cedar_call *call)
{
    struct cedar_set wanted = call->arguments[1].set;
    size_t shared = 0;
    for (size_t i = 0; i < wanted.count; i++)
        shared += cedar_set_contains(call->arguments[0].set, &wanted.items[i]);
    return shared;
}

static bool contains_all(struct cedar_call *call)
{
    return give(call, count_shared(call) == call->arguments[1].set.count);
}

static bool contains_any(struct cedar_call *call)
{
    return give(call, count_shared(call) > 0);
}

static bool is_empty(struct cedar_call *call)
{
    return give(call, call->arguments[0].set.count == 0);
}

static const struct cedar_value *find_tag(const struct cedar_call *call)
{
    const struct cedar_entity *entity = cedar_store_find(call->store, call->arguments[0].entity);
    return entity ? cedar_record_get(entity->tags, call->arguments[1].string) : NULL;
}

static bool has_tag(struct cedar_call *call)
{
    return give(call, find_tag(call) != NULL);
}

static bool get_tag(struct cedar_call *call)
{
    const struct cedar_value *tag = find_tag(call);
    if (tag)
        call->result = *tag;
    return tag != NULL;
}

static bool make_ip(struct cedar_call *call)
{
    struct cedar_ip *ip = arena_new(call->arena, 1, sizeof *ip);
    call->result.ip = ip;
    return cedar_parse_ip(call->arguments[0].string, ip);
}

static bool has_bits(struct cedar_call *call)
{
    return give(call, call->arguments[0].ip->bits == call->function->constant);
}

static bool is_in_either(struct cedar_call *call, struct cedar_ip four, struct cedar_ip six)
{
    const struct cedar_ip *ip = call->arguments[0].ip;
    return give(call, cedar_ip_is_within(ip, &four) || cedar_ip_is_within(ip, &six));
}

static bool is_loopback(struct cedar_call *call)
{
    return is_in_either(call, (struct cedar_ip){CEDAR_IPV4_BITS, 8, {127}},
                        (struct cedar_ip){CEDAR_IPV6_BITS, CEDAR_IPV6_BITS, {[15] = 1}});
}

static bool is_multicast(struct cedar_call *call)
{
    return is_in_either(call, (struct cedar_ip){CEDAR_IPV4_BITS, 4, {224}},
                        (struct cedar_ip){CEDAR_IPV6_BITS, 8, {0xff}});
}

static bool is_in_range(struct cedar_call *call)
{
    return give(call, cedar_ip_is_within(call->arguments[0].ip, call->arguments[1].ip));
}

static bool make_decimal(struct cedar_call *call)
{
    return cedar_parse_decimal(call->arguments[0].string, &call->result.number);
}

static bool is_ordered(struct cedar_call *call)
{
    int order = cedar_compare(&call->arguments[0], &call->arguments[1]);
    enum ordering ordering = order < 0 ? LESS : order > 0 ? MORE : SAME;
    return give(call, (call->function->constant & ordering) != 0);
}

static bool make_datetime(struct cedar_call *call)
{
    return cedar_parse_datetime(call->arguments[0].string, &call->result.number);
}

static bool make_duration(struct cedar_call *call)
{
    return cedar_parse_duration(call->arguments[0].string, &call->result.number);
}

static bool offset(struct cedar_call *call)
{
    return !__builtin_add_overflow(call->arguments[0].number, call->arguments[1].number,
                                   &call->result.number);
}

static bool duration_since(struct cedar_call *call)
{
    return !__builtin_sub_overflow(call->arguments[0].number, call->arguments[1].number,
                                   &call->result.number);
}

static int64_t since_midnight(int64_t datetime)
{
    return (datetime % CEDAR_DAY + CEDAR_DAY) % CEDAR_DAY;
}

static bool to_date(struct cedar_call *call)
{
    int64_t datetime = call->arguments[0].number;
    return !__builtin_sub_overflow(datetime, since_midnight(datetime), &call->result.number);
}

static bool to_time(struct cedar_call *call)
{
    return give(call, since_midnight(call->arguments[0].number));
}

static bool to_unit(struct cedar_call *call)
{
    return give(call, call->arguments[0].number / call->function->constant);
}

const struct cedar_function cedar_functions[] = {
    {"contains", true, 2, {CEDAR_SET, CEDAR_ANY}, CEDAR_BOOL, contains, 0},
    {"containsAll", true, 2, {CEDAR_SET, CEDAR_SET}, CEDAR_BOOL, contains_all, 0},
    {"containsAny", true, 2, {CEDAR_SET, CEDAR_SET}, CEDAR_BOOL, contains_any, 0},
    {"isEmpty", true, 1, {CEDAR_SET}, CEDAR_BOOL, is_empty, 0},

    {"hasTag", true, 2, {CEDAR_ENTITY, CEDAR_STRING}, CEDAR_BOOL, has_tag, 0},
    {"getTag", true, 2, {CEDAR_ENTITY, CEDAR_STRING}, CEDAR_ANY, get_tag, 0},

    {"ip", false, 1, {CEDAR_STRING}, CEDAR_IP, make_ip, 0},
    {"isIpv4", true, 1, {CEDAR_IP}, CEDAR_BOOL, has_bits, CEDAR_IPV4_BITS},
    {"isIpv6", true, 1, {CEDAR_IP}, CEDAR_BOOL, has_bits, CEDAR_IPV6_BITS},
    {"isLoopback", true, 1, {CEDAR_IP}, CEDAR_BOOL, is_loopback, 0},
    {"isMulticast", true, 1, {CEDAR_IP}, CEDAR_BOOL, is_multicast, 0},
    {"isInRange", true, 2, {CEDAR_IP, CEDAR_IP}, CEDAR_BOOL, is_in_range, 0},

    {"decimal", false, 1, {CEDAR_STRING}, CEDAR_DECIMAL, make_decimal, 0},
    {"lessThan", true, 2, {CEDAR_DECIMAL, CEDAR_DECIMAL}, CEDAR_BOOL, is_ordered, LESS},
    {"lessThanOrEqual",
     true,
     2,
     {CEDAR_DECIMAL, CEDAR_DECIMAL},
     CEDAR_BOOL,
     is_ordered,
     LESS | SAME},
    {"greaterThan", true, 2, {CEDAR_DECIMAL, CEDAR_DECIMAL}, CEDAR_BOOL, is_ordered, MORE},
    {"greaterThanOrEqual",
     true,
     2,
     {CEDAR_DECIMAL, CEDAR_DECIMAL},
     CEDAR_BOOL,
     is_ordered,
     MORE | SAME},

    {"datetime", false, 1, {CEDAR_STRING}, CEDAR_DATETIME, make_datetime, 0},
    {"offset", true, 2, {CEDAR_DATETIME, CEDAR_DURATION}, CEDAR_DATETIME, offset, 0},
    {"durationSince", true, 2, {CEDAR_DATETIME, CEDAR_DATETIME}, CEDAR_DURATION, duration_since, 0},
    {"toDate", true, 1, {CEDAR_DATETIME}, CEDAR_DATETIME, to_date, 0},
    {"toTime", true, 1, {CEDAR_DATETIME}, CEDAR_DURATION, to_time, 0},

    {"duration", false, 1, {CEDAR_STRING}, CEDAR_DURATION, make_duration, 0},
    {"toMilliseconds", true, 1, {CEDAR_DURATION}, CEDAR_LONG, to_unit, 1},
    {"toSeconds", true, 1, {CEDAR_DURATION}, CEDAR_LONG, to_unit, CEDAR_SECOND},
    {"toMinutes", true, 1, {CEDAR_DURATION}, CEDAR_LONG, to_unit, CEDAR_MINUTE},
    {"toHours", true, 1, {CEDAR_DURATION}, CEDAR_LONG, to_unit, CEDAR_HOUR},
    {"toDays", true, 1, {CEDAR_DURATION}, CEDAR_LONG, to_unit, CEDAR_DAY},
    {0},
};
