#include "rvf/manifest.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "rvf/user.h"
#include "support/text.h"

#define SCHEMA "rvforge.agent-manifest/1"
#define RUN_VERSION 1

void manifest_release(struct manifest *manifest)
{
    json_release(&manifest->json);
    free(manifest->payloads);
    string_list_release(&manifest->run.entry);
    string_list_release(&manifest->run.args);
    string_list_release(&manifest->run.env);
    *manifest = (struct manifest){0};
}

/* But for the first, each is also the member of the run spec that gives the payload's index. */
const char *payload_role_name(enum payload_role role)
{
    static const char *const names[PAYLOAD_ROLE_COUNT] = {
        [PAYLOAD_FILE] = "file",   [PAYLOAD_ROOT] = "root",     [PAYLOAD_POLICY] = "policy",
        [PAYLOAD_STATE] = "state", [PAYLOAD_KERNEL] = "kernel",
    };
    return names[role];
}

const struct payload *manifest_payload(const struct manifest *manifest, enum payload_role role)
{
    for (size_t i = 0; i < manifest->payload_count; i++) {
        if (manifest->payloads[i].role == role)
            return &manifest->payloads[i];
    }
    return NULL;
}

static bool is_text(const char *string)
{
    return text_is_utf8(span_of_string(string));
}

static bool check_arguments(const struct string_list *list, struct error *error)
{
    for (size_t i = 0; i < list->count; i++) {
        if (!is_text(list->items[i]))
            return fail(error, ERROR_MANIFEST, "the argument '%s' is not UTF-8", list->items[i]);
    }
    return true;
}

bool run_spec_check(const struct run_spec *run, struct error *error)
{
    const struct string_list *first = run->entry.count > 0 ? &run->entry : &run->args;
    if (first->count > 0 && !*first->items[0])
        return fail(error, ERROR_MANIFEST, "the entry point is empty; name a program");
    if (!check_arguments(&run->entry, error) || !check_arguments(&run->args, error))
        return false;
    if (run->env.count > RUN_MAX_VARIABLES)
        return fail(error, ERROR_MANIFEST, "it sets more than %d variables", RUN_MAX_VARIABLES);
    for (size_t i = 0; i < run->env.count; i++) {
        const char *variable = run->env.items[i];
        if (*variable == '=' || !strchr(variable, '=') || !is_text(variable))
            return fail(error, ERROR_MANIFEST, "the variable '%s' is not NAME=VALUE in UTF-8",
                        variable);
    }
    if (run->workdir && (*run->workdir != '/' || !is_text(run->workdir)))
        return fail(error, ERROR_MANIFEST, "the working folder '%s' is not an absolute UTF-8 path",
                    run->workdir);
    if (run->user && !user_check(run->user, error))
        return fail(error, ERROR_MANIFEST, "%s", error->text);
    if (run->guest && strcmp(run->guest, "micro") != 0 && strcmp(run->guest, "linux") != 0)
        return fail(error, ERROR_MANIFEST, "the guest '%s' is neither micro nor linux", run->guest);
    return true;
}

static bool malformed(struct error *error, const char *member)
{
    return fail(error, ERROR_MANIFEST, "the manifest's '%s' is missing or malformed", member);
}

static bool parse_classes(struct manifest *manifest, struct error *error)
{
    AUTO_STRING_LIST struct string_list names = {0};
    if (!string_list_from_json(&names, json_get(manifest->json, "capabilities")))
        return malformed(error, "capabilities");
    for (size_t i = 0; i < names.count; i++) {
        if (!class_set_add(&manifest->classes, span_of_string(names.items[i]), error))
            return fail_within(error, "in the manifest");
    }
    return true;
}

static bool is_relative_path(const char *path)
{
    size_t length = path ? strlen(path) : 0;
    if (length == 0 || length >= PATH_MAX || path[length - 1] == '/')
        return false;
    for (struct reader rest = reader_of(span_of(path, length)); !reader_done(&rest);) {
        struct span part = reader_until(&rest, '/');
        if (part.length == 0 || part.length > NAME_MAX || span_is(part, ".") || span_is(part, ".."))
            return false;
    }
    return true;
}

static bool parse_payloads(struct manifest *manifest, struct error *error)
{
    const cJSON *array = json_get(manifest->json, "payloads");
    size_t count = (size_t)cJSON_GetArraySize(array);
    if (!cJSON_IsArray(array))
        return malformed(error, "payloads");
    if (count >= MANIFEST_MAX_FILES + PAYLOAD_ROLE_COUNT)
        return fail(error, ERROR_MANIFEST, "the manifest's 'payloads' has more than %d files",
                    MANIFEST_MAX_FILES);
    manifest->payloads = memory_new(count + 1, sizeof *manifest->payloads);
    const cJSON *item;
    cJSON_ArrayForEach (item, array) {
        struct payload *payload = &manifest->payloads[manifest->payload_count++];
        payload->source = json_get_string(item, "source");
        if (!is_relative_path(payload->source))
            return malformed(error, "payloads[].source");
        if (!json_get_u64(item, "bytes", &payload->length))
            return malformed(error, "payloads[].bytes");
        if (manifest->bound && !digest_parse_hex(json_get_string(item, "sha256"), &payload->digest))
            return malformed(error, "payloads[].sha256");
    }
    return true;
}

static bool parse_role(struct manifest *manifest, const cJSON *member, enum payload_role role)
{
    int64_t index;
    if (!json_as_integer(member, &index) || index < 0 || (size_t)index >= manifest->payload_count ||
        manifest->payloads[index].role != PAYLOAD_FILE)
        return false;
    manifest->payloads[index].role = role;
    return true;
}

static bool is_request(const cJSON *request, const struct class_set *declared)
{
    const char *name = json_get_string(request, "class");
    enum capability_class class;
    struct error ignored;
    if (!name || !class_parse(span_of_string(name), &class, &ignored) || !declared->has[class])
        return false;
    const cJSON *member;
    cJSON_ArrayForEach (member, request) {
        struct span key = span_of_string(member->string);
        if (!cJSON_IsString(member) ||
            !(span_is(key, "class") || span_is(key, "scope") || span_is(key, "rationale")))
            return false;
    }
    return true;
}

static bool parse_requests(struct manifest *manifest, const cJSON *array)
{
    if (!cJSON_IsArray(array))
        return false;
    const cJSON *request;
    cJSON_ArrayForEach (request, array) {
        if (!is_request(request, &manifest->classes))
            return false;
    }
    manifest->run.requests = array;
    return true;
}

/* A member that we do not know might restrict the agent, so it is refused rather than skipped. */
static bool parse_run_member(struct manifest *manifest, const cJSON *member)
{
    struct run_spec *run = &manifest->run;
    struct span name = span_of_string(member->string);
    for (enum payload_role role = PAYLOAD_ROOT; role < PAYLOAD_ROLE_COUNT; role++) {
        if (span_is(name, payload_role_name(role)))
            return parse_role(manifest, member, role);
    }
    if (span_is(name, "entry"))
        return string_list_from_json(&run->entry, member);
    if (span_is(name, "args"))
        return string_list_from_json(&run->args, member);
    if (span_is(name, "env"))
        return string_list_from_json(&run->env, member);
    if (span_is(name, "workdir"))
        return (run->workdir = cJSON_GetStringValue(member)) != NULL;
    if (span_is(name, "user"))
        return (run->user = cJSON_GetStringValue(member)) != NULL;
    if (span_is(name, "guest"))
        return (run->guest = cJSON_GetStringValue(member)) != NULL;
    if (span_is(name, "requests"))
        return parse_requests(manifest, member);
    if (span_is(name, "base"))
        return (run->base_name = json_get_string(member, "name")) != NULL &&
               digest_parse_name(json_get_string(member, "identity"), &run->base_identity);
    return span_is(name, "version");
}

static bool parse_run(struct manifest *manifest, struct error *error)
{
    const cJSON *run = json_get(manifest->json, "run");
    uint64_t version;
    if (!json_get_u64(run, "version", &version))
        return malformed(error, "run.version");
    if (version != RUN_VERSION)
        return fail(error, ERROR_MANIFEST,
                    "the manifest's run spec has version %ju, which needs a newer rvm",
                    (uintmax_t)version);
    if (cJSON_GetArraySize(json_get(run, "requests")) > MANIFEST_MAX_REQUESTS)
        return fail(error, ERROR_MANIFEST,
                    "the manifest's 'run.requests' has more than %d requests",
                    MANIFEST_MAX_REQUESTS);
    const cJSON *member;
    cJSON_ArrayForEach (member, run) {
        if (!parse_run_member(manifest, member))
            return fail(error, ERROR_MANIFEST,
                        "the manifest's 'run.%s' is malformed, or needs a newer rvm",
                        member->string);
    }
    const char *guest = manifest->run.guest;
    if (manifest_payload(manifest, PAYLOAD_KERNEL) && !(guest && !strcmp(guest, "linux")))
        return fail(error, ERROR_MANIFEST, "the manifest has a kernel, but not the linux guest");
    return run_spec_check(&manifest->run, error);
}

static bool parse_binding(struct manifest *manifest, struct error *error)
{
    const cJSON *json = manifest->json;
    manifest->bound = json_get(json, "bodySha256") || json_get(json, "run");
    if (!manifest->bound)
        return true;
    if (!digest_parse_hex(json_get_string(json, "bodySha256"), &manifest->body_digest))
        return malformed(error, "bodySha256");
    manifest->names_signer = json_get(json, "signer") != NULL;
    const char *signer = json_get_string(json, "signer");
    if (manifest->names_signer &&
        (!signer || !text_from_hex(span_of_string(signer), manifest->signer.bytes, KEY_SIZE)))
        return malformed(error, "signer");
    return true;
}

bool manifest_parse(struct manifest *manifest, struct span text, struct error *error)
{
    if (text.length > MANIFEST_MAX_SIZE)
        return fail(error, ERROR_MANIFEST, "the manifest is larger than %zu bytes",
                    MANIFEST_MAX_SIZE);
    manifest->json = json_parse(text, error);
    if (!manifest->json)
        return fail(error, ERROR_MANIFEST, "the manifest is not JSON: %s", error->text);
    if (!json_string_is(manifest->json, "schema", SCHEMA))
        return fail(error, ERROR_MANIFEST, "the manifest's schema is not " SCHEMA);
    manifest->name = json_get_string(manifest->json, "name");
    manifest->version = json_get_string(manifest->json, "version");
    manifest->publisher = json_get_string(manifest->json, "publisher");
    if (!manifest->name || !manifest->version || !manifest->publisher)
        return fail(error, ERROR_MANIFEST, "the manifest lacks a name, a version or a publisher");
    return parse_binding(manifest, error) && parse_classes(manifest, error) &&
           parse_payloads(manifest, error) && (!manifest->bound || parse_run(manifest, error));
}

static cJSON *add_run(cJSON *parent, const struct run_spec *spec)
{
    cJSON *run = json_add_object(parent, "run");
    json_add_integer(run, "version", RUN_VERSION);
    string_list_to_json(run, "entry", &spec->entry);
    if (spec->args.count > 0)
        string_list_to_json(run, "args", &spec->args);
    string_list_to_json(run, "env", &spec->env);
    if (spec->workdir)
        json_add_string(run, "workdir", spec->workdir);
    if (spec->user)
        json_add_string(run, "user", spec->user);
    if (spec->guest)
        json_add_string(run, "guest", spec->guest);
    if (spec->requests && spec->requests->child)
        json_add(run, "requests", cJSON_Duplicate(spec->requests, true));
    if (spec->base_name) {
        cJSON *base = json_add_object(run, "base");
        json_add_string(base, "name", spec->base_name);
        json_add_string(base, "identity", digest_name(&spec->base_identity).text);
    }
    return run;
}

void manifest_put(struct buffer *out, const struct manifest *manifest, const cJSON *about)
{
    AUTO_JSON cJSON *json = json_copy_object(about);
    json_add_string(json, "schema", SCHEMA);
    json_add_string(json, "name", manifest->name);
    json_add_string(json, "version", manifest->version);
    json_add_string(json, "publisher", manifest->publisher);
    class_set_to_json(json, "capabilities", &manifest->classes);
    json_add_string(json, "bodySha256", digest_hex(&manifest->body_digest).text);
    if (manifest->names_signer)
        json_add_string(json, "signer", key_hex(&manifest->signer).text);

    cJSON *run = add_run(json, &manifest->run);
    cJSON *payloads = json_add_array(json, "payloads");
    for (size_t i = 0; i < manifest->payload_count; i++) {
        const struct payload *payload = &manifest->payloads[i];
        cJSON *item = json_add_object(payloads, NULL);
        json_add_string(item, "source", payload->source);
        json_add_u64(item, "bytes", payload->length);
        json_add_string(item, "sha256", digest_hex(&payload->digest).text);
        if (payload->role != PAYLOAD_FILE)
            json_add_u64(run, payload_role_name(payload->role), i);
    }
    INVARIANT(json_put_canonical(out, json));
    buffer_put_u8(out, '\n');
}
