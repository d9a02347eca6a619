#include "attest/appraise.h"

#include <inttypes.h>

#include "attest/finding.h"
#include "support/clock.h"
#include "support/json_equal.h"
#include "support/stored.h"
#include "support/text.h"

/* How far ahead of the reader's clock a host's may be. */
#define CLOCK_LEEWAY (60 * SECOND)

/* Weakest first. */
static const char *const walls[] = {"qemu-tcg", "qemu-kvm", "kvm", NULL};
static const char *const trust_levels[] = {"software", "tpm", NULL};

enum rule_kind {
    RULE_ONE_OF,   /* the claim is the value, or one of the values in an array */
    RULE_ALL_OF,   /* the claim, an array, has each of them */
    RULE_ONLY,     /* the claim, an array, has no others */
    RULE_AT_LEAST, /* the claim is no weaker on `scale` */
    RULE_AGE,
    RULE_DIGESTS,     /* an object, with RULE_ONE_OF for each member */
    RULE_MEASUREMENTS /* the same, with only the names that a launch measures */
};

static const struct rule {
    const char *member;
    enum rule_kind kind;
    const char *claim;
    const char *within; /* the claim that holds it, if it is not at the top */
    const char *const *scale;
} rules[] = {
    {"rvm_measurements", RULE_MEASUREMENTS, .claim = "rvm_measurements"},
    {"publisher", RULE_ONE_OF, .claim = "publisher", .within = "agent"},
    {"weakest_wall", RULE_AT_LEAST, .claim = "sandbox_backend", .scale = walls},
    {"weakest_trust", RULE_AT_LEAST, .claim = "trust", .scale = trust_levels},
    {"virtualization", RULE_ONE_OF, .claim = "virtualization"},
    {"origin", RULE_ONE_OF, .claim = "origin"},
    {"jail", RULE_ALL_OF, .claim = "jail"},
    {"waivable", RULE_ONLY, .claim = "waived"},
    {"events", RULE_ONLY, .claim = "events"},
    {"tpm_pcrs", RULE_DIGESTS, .claim = "pcrs", .within = "rvm_tpm"},
    {"tpm_start", RULE_ONE_OF, .claim = "start", .within = "rvm_tpm"},
    {"nonce", RULE_ONE_OF, .claim = "eat_nonce"},
    {"max_age", RULE_AGE, .claim = "iat"},
};

/* A lone value stands for a list of one. */
static const cJSON *first_of(const cJSON *values)
{
    return cJSON_IsArray(values) ? values->child : values;
}

static const cJSON *next_of(const cJSON *values, const cJSON *value)
{
    return cJSON_IsArray(values) ? value->next : NULL;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `value` is declared here
#define FOR_EACH_VALUE(value, values) \
    for (const cJSON *value = first_of(values); value; value = next_of(values, value))
// NOLINTEND(bugprone-macro-parentheses)

/* From 1 up; 0 for what is not on the scale. */
static size_t rank_of(const char *const *scale, const cJSON *value)
{
    for (size_t i = 0; cJSON_IsString(value) && scale[i]; i++) {
        if (!strcmp(scale[i], value->valuestring))
            return i + 1;
    }
    return 0;
}

static bool check_digests(const struct rule *rule, const cJSON *listed, struct error *error)
{
    if (!cJSON_IsObject(listed) || !listed->child)
        return fail(error, ERROR_CONFIG, "expected an object, as 'rvm measure' writes");
    for (const cJSON *values = listed->child; values; values = values->next) {
        enum measured part = 0;
        while (part < MEASURE_COUNT && strcmp(measure_name(part), values->string) != 0)
            part++;
        if (rule->kind == RULE_MEASUREMENTS && part == MEASURE_COUNT)
            return fail(error, ERROR_CONFIG, "no launch measures a \"%s\"", values->string);
        FOR_EACH_VALUE (value, values) {
            struct digest digest;
            if (!cJSON_IsNull(value) && !digest_parse_name(cJSON_GetStringValue(value), &digest))
                return fail(error, ERROR_CONFIG,
                            "%s: expected sha256: and 64 lower-case hex digits, or null",
                            values->string);
        }
    }
    return true;
}

static bool check_scale(const char *const *scale, const cJSON *value, struct error *error)
{
    AUTO_BUFFER struct buffer known = {0};
    for (size_t i = 0; scale[i]; i++)
        buffer_put_format(&known, "%s%s", i ? ", " : "", scale[i]);
    return rank_of(scale, value) > 0 ||
           fail(error, ERROR_CONFIG, "expected one of %s", buffer_string(&known));
}

static bool check_values(const struct rule *rule, const cJSON *values, struct error *error)
{
    uint64_t age;
    if (rule->kind == RULE_MEASUREMENTS || rule->kind == RULE_DIGESTS)
        return check_digests(rule, values, error);
    if (rule->kind == RULE_AT_LEAST)
        return check_scale(rule->scale, values, error);
    if (rule->kind == RULE_AGE)
        return (cJSON_IsString(values) && text_parse_duration(values->valuestring, &age, error)) ||
               fail(error, ERROR_CONFIG, "expected a duration in quotes, such as \"10m\"");
    FOR_EACH_VALUE (value, values) {
        if (!cJSON_IsString(value) && !cJSON_IsNull(value))
            return fail(error, ERROR_CONFIG, "expected a string, or an array of strings");
    }
    return true;
}

bool reference_check(const cJSON *reference, struct error *error)
{
    if (!stored_has_version(reference, REFERENCE_VERSION))
        return fail(error, ERROR_CONFIG,
                    "expected reference values with \"version\": 1, as 'rvm measure' writes");
    for (const cJSON *member = reference->child; member; member = member->next) {
        const struct rule *rule = rules;
        while (rule < rules + COUNT_OF(rules) && strcmp(rule->member, member->string) != 0)
            rule++;
        if (rule == rules + COUNT_OF(rules) && strcmp(member->string, "version") != 0)
            return fail(error, ERROR_CONFIG, "the member \"%s\" is unknown", member->string);
        if (rule < rules + COUNT_OF(rules) && !check_values(rule, member, error))
            return fail_within(error, "%s", member->string);
    }
    return cJSON_GetArraySize(reference) > 1 ||
           fail(error, ERROR_CONFIG, "it expects nothing of a report");
}

void appraise_add_mismatch(cJSON *mismatches, const char *claim, const char *problem)
{
    cJSON *item = json_add_object(mismatches, NULL);
    json_add_string(item, "claim", claim);
    json_add_string(item, "problem", problem);
}

/* Takes `problem`. */
static void mismatch_in_words(cJSON *mismatches, const char *claim, char *problem)
{
    AUTO_FREE char *text = problem;
    appraise_add_mismatch(mismatches, claim, text);
}

static void put_value(struct buffer *out, const cJSON *value)
{
    buffer_put_string(out, cJSON_IsString(value) ? value->valuestring : "none");
}

static void mismatch(cJSON *mismatches, const char *claim, const cJSON *found, const char *relation,
                     const cJSON *expected)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_put_format(&text, "its %s is ", claim);
    put_value(&text, found);
    buffer_put_format(&text, ", %s ", relation);
    FOR_EACH_VALUE (value, expected) {
        buffer_put_string(&text, value == first_of(expected) ? "" : " or ");
        put_value(&text, value);
    }
    buffer_put_string(&text, first_of(expected) ? "" : "allowed");
    appraise_add_mismatch(mismatches, claim, buffer_string(&text));
}

/* A claim that is absent counts as null. */
static bool is_among(const cJSON *found, const cJSON *values)
{
    FOR_EACH_VALUE (value, values) {
        if (found ? json_equal(found, value) : cJSON_IsNull(value))
            return true;
    }
    return false;
}

static void expect_one_of(const char *claim, const cJSON *found, const cJSON *values,
                          cJSON *mismatches)
{
    if (!is_among(found, values))
        mismatch(mismatches, claim, found, "not", values);
}

static void expect_subset(const char *claim, const cJSON *part, const char *relation,
                          const cJSON *whole, cJSON *mismatches)
{
    FOR_EACH_VALUE (value, part) {
        if (!is_among(value, whole))
            mismatch_in_words(mismatches, claim,
                              string_format("its %s %s %s", claim, relation,
                                            cJSON_GetStringValue(value) ?: "none"));
    }
}

static void expect_age(const cJSON *claims, const char *most, uint64_t now, cJSON *mismatches)
{
    struct error unused;
    uint64_t limit;
    uint64_t issued;
    INVARIANT(text_parse_duration(most, &limit, &unused));
    if (!json_get_u64(claims, "iat", &issued) || issued > (now + CLOCK_LEEWAY) / SECOND)
        appraise_add_mismatch(mismatches, "iat", "it is undated, or dated in the future");
    else if (now / SECOND > issued && now / SECOND - issued > limit / SECOND)
        mismatch_in_words(mismatches, "iat",
                          string_format("it is %" PRIu64 " s old, and may be %s at most",
                                        now / SECOND - issued, most));
}

static void apply(const struct rule *rule, const cJSON *claims, const cJSON *values, uint64_t now,
                  cJSON *mismatches)
{
    const cJSON *found =
        json_get(rule->within ? json_get(claims, rule->within) : claims, rule->claim);
    switch (rule->kind) {
    case RULE_DIGESTS:
        for (const cJSON *part = values->child; part; part = part->next) {
            AUTO_FREE char *name = string_format("%s.%s", rule->claim, part->string);
            expect_one_of(name, json_get(found, part->string), part, mismatches);
        }
        break;
    case RULE_MEASUREMENTS:
        for (const cJSON *part = values->child; part; part = part->next)
            expect_one_of(part->string, json_get(found, part->string), part, mismatches);
        /* A running partition's policy may have been replaced since it was measured. */
        if (json_get(values, "policy") && json_get(claims, "policy_digest"))
            expect_one_of("policy_digest", json_get(claims, "policy_digest"),
                          json_get(values, "policy"), mismatches);
        break;
    case RULE_ONE_OF:
        expect_one_of(rule->claim, found, values, mismatches);
        break;
    case RULE_ALL_OF:
        expect_subset(rule->claim, values, "lacks", found, mismatches);
        break;
    case RULE_ONLY:
        expect_subset(rule->claim, found, "claim includes", values, mismatches);
        break;
    case RULE_AT_LEAST:
        if (rank_of(rule->scale, found) < rank_of(rule->scale, values))
            mismatch(mismatches, rule->claim, found, "which is weaker than", values);
        break;
    case RULE_AGE:
        expect_age(claims, values->valuestring, now, mismatches);
        break;
    }
}

void appraise(const cJSON *claims, const cJSON *reference, uint64_t now, cJSON *mismatches)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        const cJSON *values = json_get(reference, rules[i].member);
        if (values)
            apply(&rules[i], claims, values, now, mismatches);
    }
}

bool appraise_conclude(const cJSON *mismatches, struct error *error)
{
    if (!mismatches->child)
        return true;
    if (!mismatches->child->next)
        return fail_invalid(error, "%s", json_get_string(mismatches->child, "problem"));
    AUTO_BUFFER struct buffer names = {0};
    for (const cJSON *item = mismatches->child; item; item = item->next)
        buffer_put_format(&names, "%s%s", names.length ? ", " : "", json_get_string(item, "claim"));
    return fail_invalid(error, "it is not as expected in these claims: %s", buffer_string(&names));
}
