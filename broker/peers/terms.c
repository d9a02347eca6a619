#include "broker/peers/terms.h"

#include <ctype.h>
#include <stdio.h>

#include "crypto/random.h"
#include "policy/endpoint.h"
#include "policy/path.h"
#include "support/clock.h"
#include "support/text.h"

#define MODE_LENGTH (sizeof ":ro" - 1)

bool party_equal(const struct party *a, const struct party *b)
{
    return strcmp(a->partition.text, b->partition.text) == 0;
}

void party_add(cJSON *parent, const char *member, const struct party *party)
{
    cJSON *object = json_add_object(parent, member);
    json_add_string(object, "name", party->name);
    json_add_string(object, "partition", party->partition.text);
    json_add_string(object, "artifact", party->artifact.text);
}

static bool get_word(const cJSON *object, const char *member, char *out, size_t size)
{
    const char *text = json_get_string(object, member);
    return text && scope_is_name(span_of_string(text)) &&
           (size_t)snprintf(out, size, "%s", text) < size;
}

bool party_get(const cJSON *parent, const char *member, struct party *party)
{
    const cJSON *object = json_get(parent, member);
    struct digest artifact;
    if (!digest_parse_name(json_get_string(object, "artifact"), &artifact))
        return false;
    party->artifact = digest_name(&artifact);
    return get_word(object, "name", party->name, sizeof party->name) &&
           get_word(object, "partition", party->partition.text, sizeof party->partition.text);
}

struct capability_id capability_id_new(void)
{
    struct capability_id id;
    random_hex(id.text, sizeof id.text);
    return id;
}

struct capability_id capability_id_of_grant(size_t index)
{
    struct capability_id id;
    snprintf(id.text, sizeof id.text, "g%u", (unsigned)index + 1);
    return id;
}

void terms_release(struct terms *terms)
{
    memory_release(&terms->scope);
}

static bool is_plain_text(struct span text)
{
    for (size_t i = 0; i < text.length; i++) {
        if (iscntrl(text.data[i]))
            return false;
    }
    return text_is_utf8(text);
}

static bool parse_folder(struct span path, struct terms *terms, struct error *error)
{
    struct span mode = {0};
    if (path.length >= MODE_LENGTH &&
        span_slice(path, path.length - MODE_LENGTH, MODE_LENGTH, &mode) &&
        (span_is(mode, ":ro") || span_is(mode, ":rw"))) {
        terms->rights = RIGHT_READ | (span_is(mode, ":rw") ? RIGHT_WRITE : 0);
        path.length -= MODE_LENGTH;
    }
    while (path.length > 0 && path.data[path.length - 1] == '/')
        path.length--;
    if (!path_is_normal(path) || !is_plain_text(path) || span_has(path, ':'))
        return fail(error, ERROR_USAGE,
                    "write a folder like filesystem=/workspace/docs:ro, with an absolute path in "
                    "UTF-8 that has no '.', '..', colon or control character");
    terms->scope = span_to_string(path);
    return true;
}

static bool parse_endpoints(struct span text, struct terms *terms, struct error *error)
{
    terms->scope = endpoint_spell_scope(text, error);
    return terms->scope != NULL;
}

bool terms_parse(struct span text, struct terms *terms, struct error *error)
{
    struct reader reader = reader_of(text);
    struct span class = reader_until(&reader, '=');
    terms->expires = CAPABILITY_NEVER_EXPIRES;
    if (reader.rest.length == 0)
        return fail(error, ERROR_USAGE,
                    "a capability is CLASS=SCOPE; write it like filesystem=/workspace/docs:ro");
    if (!class_parse(class, &terms->class, error))
        return false;
    switch (terms->class) {
    case CLASS_FILESYSTEM:
        return parse_folder(reader.rest, terms, error);
    case CLASS_NETWORK:
        return parse_endpoints(reader.rest, terms, error);
    case CLASS_PROCESS:
    case CLASS_MODEL:
    case CLASS_MCP:
        terms->scope = span_to_string(reader.rest);
        return scope_check_name(reader.rest, error);
    default:
        return fail(error, ERROR_USAGE,
                    "%s cannot be handed over; filesystem, network, model, process and mcp can",
                    class_name(terms->class));
    }
}

struct capability terms_capability(const struct terms *terms)
{
    return (struct capability){
        .class = terms->class,
        .scope = terms->scope,
        .rights = terms->rights,
        .expires = terms->expires,
    };
}

char *terms_text(const struct capability *capability)
{
    const char *mode = capability->rights & RIGHT_WRITE ? ":rw" : ":ro";
    return string_format("%s=%s%s", class_name(capability->class), capability->scope,
                         capability->class == CLASS_FILESYSTEM ? mode : "");
}

uint64_t terms_deadline(uint64_t duration)
{
    uint64_t deadline;
    return __builtin_add_overflow(clock_monotonic(), duration, &deadline) ? CAPABILITY_NEVER_EXPIRES
                                                                          : deadline;
}

void terms_add(cJSON *parent, const struct capability_id *id, const struct capability *capability)
{
    AUTO_FREE char *text = terms_text(capability);
    json_add_string(parent, "capability_id", id->text);
    json_add_string(parent, "capability", text);
    uint64_t now = clock_monotonic();
    if (capability->expires != CAPABILITY_NEVER_EXPIRES)
        json_add_u64(parent, "expires_in_ms",
                     capability->expires > now ? (capability->expires - now) / MILLISECOND : 0);
}

bool terms_get(const cJSON *parent, struct terms *terms)
{
    const char *text = json_get_string(parent, "capability");
    struct error malformed;
    if (!text || !terms_parse(span_of_string(text), terms, &malformed) ||
        !get_word(parent, "capability_id", terms->id.text, sizeof terms->id.text))
        return false;
    if (!json_get(parent, "expires_in_ms"))
        return true;
    uint64_t left;
    if (!json_get_u64(parent, "expires_in_ms", &left) || left > UINT64_MAX / MILLISECOND)
        return false;
    terms->expires = terms_deadline(left * MILLISECOND);
    return true;
}
