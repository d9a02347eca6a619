#include "broker/http/site.h"

#include <ctype.h>
#include <stdlib.h>

#include "broker/entry.h"
#include "broker/http/runner.h"
#include "policy/scope.h"

#define CLIENTS_VERSION "/v1"

/* What asks a model a question, and nothing that reads or changes the account. */
static const char *const model_defaults[] = {
    "POST /v1/chat/completions",
    "POST /v1/completions",
    "POST /v1/responses",
    "POST /v1/embeddings",
    "POST /v1/messages",
    "POST /v1/messages/count_tokens",
    "GET /v1/models",
    "GET /v1/models/*",
};

static const char *const remote_keys[] = {UPSTREAM_KEYS, "allow", NULL};

/* True for /v1, /api/v1 and /v1beta/openai: these take the place of the clients' own /v1. */
static bool has_version(const struct site *site)
{
    struct reader path = reader_of(span_of_string(site->upstream->path));
    while (site->is_model && path.rest.length > 0) {
        struct reader segment = reader_of(reader_until(&path, '/'));
        if (reader_accept(&segment, "v") && isdigit(reader_peek(&segment)))
            return true;
    }
    return false;
}

static bool lacks_version(const struct site *site, struct span path)
{
    return has_version(site) && !span_starts_with(path, CLIENTS_VERSION "/");
}

bool site_put_path(const struct site *site, struct span path, struct buffer *out,
                   struct error *error)
{
    AUTO_BUFFER struct buffer normal = {0};
    if (!allow_normalise_path(path, &normal, error))
        return false;
    if (lacks_version(site, buffer_span(&normal)))
        buffer_put_string(out, CLIENTS_VERSION);
    buffer_put(out, buffer_span(&normal));
    return true;
}

char *site_target(const struct site *site, const char *path, struct span query)
{
    const struct upstream *upstream = site->upstream;
    AUTO_BUFFER struct buffer target = {0};
    buffer_put_string(&target, upstream->path);
    if (has_version(site))
        path = &path[strlen(CLIENTS_VERSION)];
    /* "/" is the URL itself, with or without a final slash. */
    if (target.length == 0 || strcmp(path, "/") != 0) {
        if (target.length > 0 && target.data[target.length - 1] == '/')
            buffer_truncate(&target, target.length - 1);
        buffer_put_string(&target, path);
    }
    if (*upstream->query || query.length > 0)
        buffer_put_format(&target, "?%s%s", upstream->query,
                          *upstream->query && query.length > 0 ? "&" : "");
    buffer_put(&target, query);
    return string_copy(buffer_string(&target));
}

char *site_variable(const struct site *site)
{
    char *variable =
        string_format("RVM_%s_%s_URL", site->is_model ? "MODEL" : "SERVICE", site->name);
    for (char *each = variable; *each; each++)
        *each = isalnum(*each) ? (char)toupper(*each) : '_';
    return variable;
}

static bool add_rule(struct site *site, const char *text, struct error *error)
{
    if (!allow_list_add(&site->allow, text, error))
        return fail_within(error, "\"allow\"");
    struct allow_rule *rule = &site->allow.items[site->allow.count - 1];
    bool covers_version = rule->is_prefix && !strcmp(rule->path, CLIENTS_VERSION);
    if (lacks_version(site, span_of_string(rule->path)) && !covers_version) {
        AUTO_FREE char *bare = rule->path;
        rule->path = string_format(CLIENTS_VERSION "%s", bare);
    }
    return true;
}

static bool read_allow(struct site *site, const cJSON *given, struct error *error)
{
    AUTO_STRING_LIST struct string_list texts = {0};
    if (!given && site->is_model) {
        for (size_t i = 0; i < COUNT_OF(model_defaults); i++)
            string_list_add(&texts, model_defaults[i]);
    } else if (!given || !string_list_from_json(&texts, given)) {
        return fail(error, ERROR_CONFIG,
                    "\"allow\" must list the requests that may pass, such as [\"GET /items/*\"]");
    }
    for (size_t i = 0; i < texts.count; i++) {
        if (!add_rule(site, texts.items[i], error))
            return false;
    }
    return true;
}

static bool has_network_grant(const struct grants *grants, const struct endpoint *endpoint)
{
    AUTO_BUFFER struct buffer text = {0};
    endpoint_put(&text, endpoint);
    for (size_t i = 0; i < grants->count; i++) {
        const struct grant *grant = &grants->items[i];
        if (grant->class == CLASS_NETWORK &&
            scope_holds(CLASS_NETWORK, grant->scope, buffer_span(&text)))
            return true;
    }
    return false;
}

static bool plan_local(struct site *site, struct services *services, const cJSON *entry,
                       cJSON *measured, struct error *error)
{
    site->upstream = upstream_plan_local(measured, error);
    site->runner = memory_new(1, sizeof *site->runner);
    *site->runner = (struct runner){.name = site->name, .upstream = site->upstream};
    return site->upstream && runner_plan(site->runner, services, entry, measured, error);
}

static bool plan_server(struct site *site, struct services *services, const cJSON *entry,
                        cJSON *measured, struct error *error)
{
    const struct grants *grants = services->settings.grants;
    bool is_local = site->is_model && !json_get(entry, "url") &&
                    (json_get(entry, "manifest") || json_get(entry, "runner"));
    site->is_granted =
        site->is_model && grants_find(grants, CLASS_MODEL, span_of_string(site->name));
    if (is_local)
        return plan_local(site, services, entry, site->is_granted ? measured : NULL, error);
    if (!entry_check_keys(entry, remote_keys, error))
        return false;
    site->upstream = upstream_plan(services, entry, NULL, error);
    if (!site->upstream)
        return false;
    if (!site->is_model)
        site->is_granted = has_network_grant(grants, &site->upstream->endpoint);
    return !site->is_granted || upstream_prepare(site->upstream, measured, error);
}

bool site_plan(struct site *site, struct services *services, const cJSON *entry,
               struct error *error)
{
    site->host =
        string_format("%s%s", site->name, site->is_model ? SITE_MODEL_DOMAIN : SITE_SERVICE_DOMAIN);
    AUTO_FREE char *authority = string_format("%s:80", site->host);
    if (!scope_is_name(span_of_string(site->name)) ||
        !scope_is_resource(CLASS_NETWORK, span_of_string(authority)))
        return fail(error, ERROR_CONFIG,
                    "the name becomes part of a host name; use letters, digits, '-', '_' and '.'");
    AUTO_JSON cJSON *measured = json_new_object();
    if (!plan_server(site, services, entry, measured, error) ||
        !read_allow(site, json_get(entry, "allow"), error))
        return false;
    allow_list_to_json(measured, "allow", &site->allow);
    if (site->is_granted)
        json_add(services_measured_group(services, site->is_model ? "models" : "services"),
                 site->name, TAKE(measured));
    return true;
}

void site_release(struct site *site)
{
    runner_release(&site->runner);
    upstream_release(&site->upstream);
    allow_list_release(&site->allow);
    free(site->host);
}
