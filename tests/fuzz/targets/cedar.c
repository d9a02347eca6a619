/* Cedar: parsing, the schema's check and evaluation; and the names and scopes that it judges. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "policy/arguments.h"
#include "policy/capability.h"
#include "policy/cedar/evaluate.h"
#include "policy/cedar/partial.h"
#include "policy/entities.h"
#include "policy/holder.h"
#include "policy/pack.h"
#include "policy/path.h"
#include "policy/policy_set.h"
#include "policy/quota.h"
#include "policy/scope.h"
#include "policy/vocabulary.h"
#include "support/file.h"
#include "support/quote.h"
#include "support/text.h"
#include "tests/fuzz/fuzz.h"

#define TEXT(literal)                                   \
    {                                                   \
        (const uint8_t *)(literal), sizeof(literal) - 1 \
    }

static struct error error;
static const struct agent agent = {.name = "analyst", .version = "1"};
static const struct grant folder = {CLASS_FILESYSTEM, "/workspace", "/home/me/work", RIGHT_READ, 0};
static const struct capability capability = {.grant = &folder};
static const struct span words[] = {TEXT("push"), TEXT("--force")};

static struct request requests[] = {
    {&capability, ACTION_FS_READ, .file = {TEXT("/workspace/src/.env"), .links = 2}},
    {&capability, ACTION_NET_CONNECT, .endpoint = {TEXT("api.example.com:443"), {AF_INET, {10}}}},
    {&capability, ACTION_PROCESS_EXEC, .command = {TEXT("git"), words, COUNT_OF(words)}},
    {&capability, ACTION_DELEGATE, .peer = {TEXT("helper")}},
    {&capability, ACTION_MCP_CALL, .tool = {TEXT("notes"), TEXT("write")}},
};
static struct request *const tool_call = &requests[COUNT_OF(requests) - 1];
static struct cedar_request described[COUNT_OF(requests)];
static struct arena lasting;

/* The two shortcuts, skipping by scope and partial evaluation, never hide an outcome. */
static void check_shortcuts(const struct cedar_policy *policy, size_t index, struct arena *arena)
{
    struct cedar_request request = described[index];
    request.arena = arena;
    enum cedar_outcome outcome = cedar_apply(&request, policy);
    enum action action = requests[index].action;
    struct cedar_uid uid = vocabulary_action(action);
    INVARIANT(outcome == CEDAR_UNSATISFIED ||
              cedar_may_apply(policy, &uid, vocabulary_resource_type(action), arena));
    if (action != ACTION_MCP_CALL)
        return;

    for (enum tool_openness openness = TOOL_ANY_ARGUMENTS; openness <= TOOL_ANY; openness++) {
        struct request open = *tool_call;
        open.tool.arguments = NULL;
        open.tool.openness = openness;
        if (openness == TOOL_ANY)
            open.tool.name = span_of_string(TOOL_ANY_NAME);
        request = entities_describe(&agent, &open, arena);
        INVARIANT(cedar_apply_partly(&request, policy, entities_unknown(&open)) &
                  CEDAR_OUTCOME_BIT(outcome));
    }
}

static void read_policy(struct span text)
{
    AUTO_ARENA struct arena arena = {0};
    const struct cedar_policy *policy;
    if (!text_is_utf8(text) ||
        !cedar_parse(&(struct cedar_source){"fuzz", text}, &arena, &policy, &error))
        return;
    for (; policy; policy = policy->next)
        for (size_t i = 0; i < COUNT_OF(requests); i++)
            check_shortcuts(policy, i, &arena);

    AUTO_POLICY_SET struct policy_set set = {0};
    bool is_operators = policy_set_add(&set, POLICY_OPERATOR, "fuzz", text, &error);
    bool is_publishers = policy_set_add(&set, POLICY_PUBLISHER, "fuzz", text, &error);
    INVARIANT(is_operators || !is_publishers);
    if (is_operators)
        policy_set_judge(&set, &agent, &requests[text.length % COUNT_OF(requests)]);
}

/* Another partition's policies. Those that it calls packs skip the schema's check. */
static void read_holder(struct span bytes)
{
    AUTO_FD int fd = memfd_create("holder", MFD_CLOEXEC);
    AUTO_HOLDER struct holder holder = {0};
    INVARIANT(pwrite(fd, bytes.data, bytes.length, 0) == (ssize_t)bytes.length);
    if (holder_read(&holder, fd, &error))
        policy_set_judge(&holder.policies, &holder.agent, tool_call);
}

static void read_quoted(struct span text)
{
    if (!text_is_utf8(text))
        return;
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer source = {0};
    buffer_put_string(&source, "@a(");
    quote_for_cedar(&source, text);
    buffer_put_string(&source, ") permit (principal, action, resource);");
    const struct cedar_policy *policy;
    FUZZ_OK(
        cedar_parse(&(struct cedar_source){"fuzz", buffer_span(&source)}, &arena, &policy, &error),
        &error);
    INVARIANT(span_equal(policy->annotations->value, text));
}

static void read_arguments(struct span text)
{
    AUTO_JSON cJSON *arguments = json_parse_exact(text, &error);
    if (!cJSON_IsObject(arguments) || !arguments_can_be_judged(arguments))
        return;
    AUTO_ARENA struct arena arena = {0};
    arguments_text(arguments, &arena);
    arguments_names(arguments, &arena);
    /* With two tags of one name, policy would see only one of the values. */
    struct cedar_record tags = arguments_tags(arguments, &arena);
    for (size_t i = 0; i < tags.count; i++) {
        INVARIANT(arguments_can_have_tag(tags.fields[i].name));
        INVARIANT(i == 0 || !span_equal(tags.fields[i - 1].name, tags.fields[i].name));
    }
}

static void check_endpoint(struct span text)
{
    struct endpoint endpoint, again;
    AUTO_BUFFER struct buffer written = {0};
    if (!endpoint_parse(text, &endpoint, &error))
        return;
    endpoint_put(&written, &endpoint);
    FUZZ_OK(endpoint_parse(buffer_span(&written), &again, &error), &error);
    INVARIANT(!strcmp(endpoint.host, again.host) && endpoint.port == again.port);
}

/* A folder's grant is left out, as it would look the host's folder up. */
static void check_grant(const char *text)
{
    AUTO_GRANTS struct grants grants = {0}, again = {0};
    AUTO_BUFFER struct buffer first = {0}, second = {0};
    if (strstr(text, class_name(CLASS_FILESYSTEM)) || !grants_add(&grants, text, &error))
        return;
    grant_put(&first, &grants.items[0]);
    FUZZ_OK(grants_add(&again, buffer_string(&first), &error), &error);
    grant_put(&second, &again.items[0]);
    INVARIANT(span_equal(buffer_span(&first), buffer_span(&second)));
}

static void check_quota(const char *text)
{
    struct quotas quotas = quotas_default(), heir = quotas_default();
    AUTO_BUFFER struct buffer first = {0}, second = {0};
    if (!quotas_set(&quotas, text, &error))
        return;
    quotas_put(&first, &quotas);
    FUZZ_OK(quotas_inherit(&heir, buffer_span(&first), &error), &error);
    quotas_put(&second, &heir);
    INVARIANT(span_equal(buffer_span(&first), buffer_span(&second)));
}

static void read_option(struct span bytes)
{
    AUTO_BUFFER struct buffer folded = {0};
    AUTO_FREE char *text = span_to_string(bytes);
    check_endpoint(bytes);
    if (path_is_normal(bytes))
        path_put_folded(&folded, bytes);
    if (text) {
        check_grant(text);
        check_quota(text);
    }
}

/* What a narrower scope holds, the wider one holds too: delegation rests on that. */
static void read_scopes(struct span pieces)
{
    static const enum capability_class classes[] = {CLASS_FILESYSTEM, CLASS_NETWORK, CLASS_MCP};
    struct reader rest = reader_of(pieces);
    AUTO_FREE char *outer = fuzz_take_string(&rest);
    AUTO_FREE char *middle = fuzz_take_string(&rest);
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        AUTO(grant_release) struct grant limit = {0};
        if (grant_parse_limit(classes[i], outer, &limit) &&
            scope_holds(classes[i], limit.scope, span_of_string(middle)) &&
            scope_holds(classes[i], middle, rest.rest))
            INVARIANT(scope_holds(classes[i], limit.scope, rest.rest));
    }
}

static const struct fuzz_part parts[] = {
    {'p', read_policy},    {'h', read_holder}, {'q', read_quoted},
    {'a', read_arguments}, {'o', read_option}, {'s', read_scopes},
};

static const char *const conditions[] = {
    "resource.hasTag(\"c\")",
    "if resource has ip.a then -resource.port * 2 + 1 - 3 < 7 else !(context == {a: [1], \"b\": "
    "2})",
    "resource.ip.isInRange(ip(\"10.0.0.0/8\")) || ip(\"fe80::1/10\").isLoopback()",
    "decimal(\"-1.25\").lessThanOrEqual(decimal(\"922337203685477.5807\"))",
    "datetime(\"2026-01-02T03:04:05.678+0100\").offset(duration(\"-1d2h3m4s5ms\")).toDate() <= "
    "datetime(\"2026-01-02\")",
    "datetime(\"9999-12-31\").durationSince(datetime(\"0000-01-01\")).toHours() != "
    "9223372036854775807",
    "resource is Tool && resource.hasTag(\"a.b#type\") && resource.getTag(\"c\") like "
    "\"x*\\*\\u{e9}\"",
    "resource == Tool::\"notes/write\" || resource[\"name\"] == \"write\" || [principal].isEmpty()",
    "resource is A::File in [File::\"/workspace\"] && resource.args.containsAny([\"\\x41\\n\"])",
};

/* A rule at a time, since small inputs run faster. */
static void seed_rules(struct span text)
{
    for (struct reader rest = reader_of(text); !reader_done(&rest);) {
        AUTO_BUFFER struct buffer rule = {0};
        buffer_put(&rule, reader_until(&rest, ';'));
        buffer_put_u8(&rule, ';');
        fuzz_seed_part('p', buffer_span(&rule));
    }
}

static void seed_policies(void)
{
    AUTO_BUFFER struct buffer sample = {0};
    const char *path = harness_path("%s/bench/gate/policy.cedar", getenv("RVM_SOURCE"));
    FUZZ_OK(file_read(path, MIB, &sample, &error), &error);
    seed_rules(buffer_span(&sample));
    for (const struct pack *pack = pack_list; pack->name; pack++)
        seed_rules(pack->text);
    for (size_t i = 0; i < COUNT_OF(conditions); i++)
        fuzz_seed_text(
            'p', harness_path("permit (principal, action, resource) when { %s };", conditions[i]));
}

static void seed_holder(void)
{
    AUTO_POLICY_SET struct policy_set set = {0};
    AUTO_BUFFER struct buffer bytes = {0};
    struct span rule = span_of_string("@id(\"a\") @approval permit (principal, action, resource);");
    FUZZ_OK(policy_set_add(&set, POLICY_OPERATOR, "fuzz", rule, &error), &error);
    AUTO_FD int fd = holder_write(&agent, &set, &error);
    FUZZ_OK(fd >= 0 && file_read_fd(fd, "the holder", KIB, &bytes, &error), &error);
    fuzz_seed_part('h', buffer_span(&bytes));
}

void fuzz_start(void)
{
    static const char arguments[] = "{\"a\": {\"b\": [1.50, null, true]}, \"c\": \"x*\\né\"}";
    tool_call->tool.arguments = json_parse_exact(span_of_string(arguments), &error);
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        described[i] = entities_describe(&agent, &requests[i], &lasting);

    seed_policies();
    seed_holder();
    fuzz_seed_text('q', "a\"\\\n\xe2\x80\xa8");
    fuzz_seed_text('a', arguments);
    static const char *const options[] = {"network=*.Example.com:*",
                                          "persistent-state=notes:1M:ro",
                                          "mcp=notes",
                                          "[::ffff:1.2.3.4]:80",
                                          "example.com.:443",
                                          "actions=10/s",
                                          "read-bytes=1.5G/h",
                                          "/a/.Env. /\xe2\x80\x8b"};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        fuzz_seed_text('o', options[i]);
    fuzz_seed_text('s', "*:*" FUZZ_BREAK "*.example.com:443" FUZZ_BREAK "a.example.com:443");
    fuzz_seed_text('s', "*:80" FUZZ_BREAK "8.8.8.8:80" FUZZ_BREAK "[::ffff:8.8.8.8]:80");
    fuzz_seed_text('s', "/a:ro" FUZZ_BREAK "/a/b" FUZZ_BREAK "/a/b/c");
}

void fuzz_one(struct span input)
{
    fuzz_dispatch(parts, COUNT_OF(parts), input);
}
