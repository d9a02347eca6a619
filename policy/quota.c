#include "policy/quota.h"

#include <inttypes.h>
#include <stdlib.h>

#include "support/clock.h"
#include "support/suggest.h"
#include "support/text.h"

#define UNLIMITED_WORD "unlimited"

/* An hourly default stops a runaway agent, and never one that is merely old. */
static const struct {
    const char *name;
    uint64_t default_limit;
    enum quota_period default_period;
    bool counts_bytes;
} kinds[QUOTA_COUNT] = {
    [QUOTA_ACTIONS] = {"actions", 10000000, PERIOD_HOUR, false},
    [QUOTA_READ_BYTES] = {"read-bytes", QUOTA_UNLIMITED, PERIOD_RUN, true},
    [QUOTA_WRITE_BYTES] = {"write-bytes", 256 * GIB, PERIOD_HOUR, true},
    [QUOTA_NET_BYTES] = {"net-bytes", 256 * GIB, PERIOD_HOUR, true},
    [QUOTA_CONNECTIONS] = {"connections", 100000, PERIOD_HOUR, false},
    [QUOTA_TOKENS] = {"tokens", 100000000, PERIOD_HOUR, false},
    [QUOTA_REFUSALS] = {"refusals", 100000, PERIOD_HOUR, false},
    [QUOTA_CPU_SECONDS] = {"cpu-seconds", QUOTA_UNLIMITED, PERIOD_RUN, false},
    [QUOTA_EVIDENCE_BYTES] = {"evidence-bytes", 16 * GIB, PERIOD_RUN, true},
};

static const struct {
    const char *suffix;
    uint64_t length;
} periods[PERIOD_COUNT] = {
    [PERIOD_RUN] = {"", UINT64_MAX},
    [PERIOD_SECOND] = {"/s", SECOND},
    [PERIOD_HOUR] = {"/h", 3600 * SECOND},
};

static uint64_t add_saturating(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static void lift_limits(struct quotas *quotas, enum quota quota)
{
    for (size_t period = 0; period < PERIOD_COUNT; period++)
        quotas->limits[quota][period] = QUOTA_UNLIMITED;
}

struct quotas quotas_default(void)
{
    struct quotas quotas = {0};
    for (enum quota quota = 0; quota < QUOTA_COUNT; quota++) {
        lift_limits(&quotas, quota);
        quotas.limits[quota][kinds[quota].default_period] = kinds[quota].default_limit;
    }
    return quotas;
}

static bool parse_name(struct span name, enum quota *quota, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    for (*quota = 0; *quota < QUOTA_COUNT; ++*quota) {
        if (span_is(name, kinds[*quota].name))
            return true;
        suggestion_offer(&suggestion, kinds[*quota].name);
    }
    return fail(error, ERROR_USAGE, "there is no such quota; %s",
                suggestion_advice(&suggestion).text);
}

static bool parse_limit(struct span text, enum quota quota, uint64_t *limit, struct error *error)
{
    if (span_is(text, UNLIMITED_WORD)) {
        *limit = QUOTA_UNLIMITED;
        return true;
    }
    if (kinds[quota].counts_bytes) {
        AUTO_FREE char *size = span_to_string(text);
        return text_parse_size(size, limit, error);
    }
    if (!text_parse_u64(text, limit))
        return fail(error, ERROR_USAGE, "the limit is not a whole number; write it like %s=1000",
                    kinds[quota].name);
    return true;
}

static bool parse_period(struct span suffix, enum quota_period *period, struct error *error)
{
    for (*period = 0; *period < PERIOD_COUNT; ++*period) {
        if (span_is(suffix, periods[*period].suffix))
            return true;
    }
    return fail(error, ERROR_USAGE, "a rate is for a second or an hour; end it with /s or /h");
}

static int is_not_slash(int byte)
{
    return byte != '/';
}

bool quotas_set(struct quotas *quotas, const char *text, struct error *error)
{
    struct reader reader = reader_of(span_of_string(text));
    struct span name = reader_until(&reader, '=');
    struct span amount = reader_take_while(&reader, is_not_slash);
    if (amount.length == 0)
        return fail(error, ERROR_USAGE, "--quota %s: the limit is missing; write NAME=N[/s|/h]",
                    text);

    enum quota quota;
    uint64_t limit;
    enum quota_period period;
    if (!parse_name(name, &quota, error) || !parse_limit(amount, quota, &limit, error) ||
        !parse_period(reader.rest, &period, error))
        return fail_within(error, "--quota %s", text);

    if (!quotas->chosen[quota])
        lift_limits(quotas, quota);
    quotas->chosen[quota] = true;
    quotas->limits[quota][period] = limit;
    return true;
}

void quotas_put(struct buffer *out, const struct quotas *quotas)
{
    const char *separator = "";
    for (size_t quota = 0; quota < QUOTA_COUNT; quota++) {
        for (size_t period = 0; period < PERIOD_COUNT; period++) {
            uint64_t limit = quotas->limits[quota][period];
            if (limit == QUOTA_UNLIMITED)
                continue;
            buffer_put_format(out, "%s%s=%" PRIu64 "%s", separator, kinds[quota].name, limit,
                              periods[period].suffix);
            separator = " ";
        }
    }
}

bool quotas_inherit(struct quotas *quotas, struct span limits, struct error *error)
{
    struct quotas inherited = {0};
    for (enum quota quota = 0; quota < QUOTA_COUNT; quota++)
        lift_limits(&inherited, quota);
    for (struct reader words = reader_of(limits); !reader_done(&words);) {
        AUTO_FREE char *word = span_to_string(reader_until(&words, ' '));
        if (!quotas_set(&inherited, word ? word : "", error))
            return false;
    }
    for (enum quota quota = 0; quota < QUOTA_COUNT; quota++) {
        if (quotas->chosen[quota])
            continue;
        memcpy(quotas->limits[quota], inherited.limits[quota], sizeof quotas->limits[quota]);
        quotas->chosen[quota] = inherited.chosen[quota];
    }
    return true;
}

static const struct quota_use *uses_of(const struct quotas *quotas, enum quota quota)
{
    if (!quotas->pool)
        return quotas->uses.of[quota];
    quotas->pool->hold(quotas->pool);
    return quotas->pool->uses.of[quota];
}

static uint64_t period_room(const struct quotas *quotas, enum quota quota, enum quota_period period,
                            uint64_t now)
{
    uint64_t limit = quotas->limits[quota][period];
    if (limit == QUOTA_UNLIMITED)
        return QUOTA_UNLIMITED;
    const struct quota_use *use = &uses_of(quotas, quota)[period];
    uint64_t used = now < use->period_end ? use->used : 0;
    return used < limit ? limit - used : 0;
}

uint64_t quotas_room(const struct quotas *quotas, enum quota quota, uint64_t now)
{
    uint64_t room = QUOTA_UNLIMITED;
    for (enum quota_period period = 0; period < PERIOD_COUNT; period++) {
        uint64_t left = period_room(quotas, quota, period, now);
        if (left < room)
            room = left;
    }
    return room;
}

bool quotas_are_half_used(const struct quotas *quotas, enum quota quota, uint64_t now)
{
    const struct quota_use *uses = uses_of(quotas, quota);
    for (size_t period = 0; period < PERIOD_COUNT; period++) {
        if (now < uses[period].period_end && uses[period].used >= quotas->limits[quota][period] / 2)
            return true;
    }
    return false;
}

uint64_t quotas_refill_time(const struct quotas *quotas, enum quota quota, uint64_t now)
{
    bool only_waits = period_room(quotas, quota, PERIOD_SECOND, now) == 0 &&
                      quotas->limits[quota][PERIOD_SECOND] > 0 &&
                      period_room(quotas, quota, PERIOD_HOUR, now) > 0 &&
                      period_room(quotas, quota, PERIOD_RUN, now) > 0;
    return only_waits ? uses_of(quotas, quota)[PERIOD_SECOND].period_end : 0;
}

bool quota_uses_cap_periods(struct quota_uses *uses, uint64_t now)
{
    bool has_changed = false;
    for (size_t quota = 0; quota < QUOTA_COUNT; quota++) {
        for (size_t period = 0; period < PERIOD_COUNT; period++) {
            uint64_t *end = &uses->of[quota][period].period_end;
            uint64_t latest = add_saturating(now, periods[period].length);
            has_changed |= *end > latest;
            *end = size_min(*end, latest);
        }
    }
    return has_changed;
}

void quotas_consume(struct quotas *quotas, enum quota quota, uint64_t amount, uint64_t now)
{
    struct quota_pool *pool = quotas->pool;
    if (pool)
        pool->hold(pool);
    for (size_t period = 0; period < PERIOD_COUNT; period++) {
        struct quota_use *use = &(pool ? &pool->uses : &quotas->uses)->of[quota][period];
        if (now >= use->period_end) {
            use->used = 0;
            use->period_end = add_saturating(now, periods[period].length);
        }
        use->used = add_saturating(use->used, amount);
    }
    if (pool)
        pool->store(pool);
}

const char *quota_name(enum quota quota)
{
    return kinds[quota].name;
}
