#include "broker/network/answers.h"

#include "guest/abi/channel.h"

void answers_release(struct answers *answers)
{
    memory_release(&answers->items);
    answers->count = 0;
}

static bool parse_name(struct reader *reader, struct endpoint *scope, struct error *error)
{
    bool has_port = !span_has(reader->rest, '=');
    AUTO_BUFFER struct buffer text = {0};
    buffer_put(&text, reader_until(reader, has_port ? ':' : '='));
    buffer_put_string(&text, ":");
    buffer_put(&text, has_port ? reader_until(reader, ':') : span_of_string("*"));
    if (reader_done(reader))
        return fail(error, ERROR_USAGE, "write it as NAME=ADDRESS or NAME:PORT:ADDRESS");
    if (!endpoint_parse_scope(buffer_span(&text), scope, error))
        return false;
    if (scope->literal.family)
        return fail(error, ERROR_USAGE, "an address needs no answer; give a name first");
    if (endpoint_is_in_domain(scope, CHANNEL_DOMAIN))
        return fail(error, ERROR_USAGE, "names in %s are rvm's own; choose another",
                    CHANNEL_DOMAIN);
    return true;
}

static struct span without_brackets(struct span text)
{
    struct reader reader = reader_of(text);
    bool has_brackets = reader_accept(&reader, "[") && text.data[text.length - 1] == ']';
    return has_brackets ? reader_take(&reader, reader.rest.length - 1) : text;
}

static bool parse_addresses(struct reader *reader, struct addresses *addresses, struct error *error)
{
    while (!reader_done(reader)) {
        struct span text = without_brackets(reader_until(reader, ','));
        if (addresses->count == LOOKUP_MAX_ADDRESSES)
            return fail(error, ERROR_USAGE, "give a name at most %d addresses",
                        LOOKUP_MAX_ADDRESSES);
        if (!ip_parse(text, &addresses->items[addresses->count++]))
            return fail(error, ERROR_USAGE,
                        "the answer is not an address; write one like 127.0.0.1 or ::1");
    }
    return true;
}

bool answers_add(struct answers *answers, const char *text, struct error *error)
{
    struct reader reader = reader_of(span_of_string(text));
    struct answer answer = {0};
    if (!parse_name(&reader, &answer.scope, error) ||
        !parse_addresses(&reader, &answer.addresses, error))
        return fail_within(error, "--resolve %s", text);

    /* A later one replaces an earlier, so that a flag wins over the config. */
    size_t place = 0;
    while (place < answers->count &&
           (answers->items[place].scope.port != answer.scope.port ||
            strcmp(answers->items[place].scope.host, answer.scope.host) != 0))
        place++;
    if (place == answers->count)
        answers->items = memory_grow(answers->items, answers->count++, sizeof answer);
    answers->items[place] = answer;
    return true;
}

/* Of two scopes that hold the same endpoint. The host counts before the port. */
static bool is_narrower(const struct endpoint *scope, const struct endpoint *other)
{
    if (strcmp(scope->host, other->host) == 0)
        return scope->port != 0;
    return other->host[0] == '*' &&
           (scope->host[0] != '*' || strlen(scope->host) > strlen(other->host));
}

const struct addresses *answers_find(const struct answers *answers, const struct endpoint *endpoint)
{
    const struct answer *best = NULL;
    for (size_t i = 0; i < answers->count; i++) {
        const struct answer *each = &answers->items[i];
        if (endpoint_is_within(endpoint, &each->scope) &&
            (!best || is_narrower(&each->scope, &best->scope)))
            best = each;
    }
    return best ? &best->addresses : NULL;
}

void answers_describe(const struct answers *answers, cJSON *object)
{
    for (size_t i = 0; i < answers->count; i++) {
        const struct answer *answer = &answers->items[i];
        AUTO_BUFFER struct buffer scope = {0};
        endpoint_put(&scope, &answer->scope);
        cJSON *list = json_add_array(object, buffer_string(&scope));
        for (size_t j = 0; j < answer->addresses.count; j++)
            json_add_string(list, NULL, ip_to_text(&answer->addresses.items[j]).text);
    }
}
