/* Planning the sites, and the variables that lead the agent's clients to them. */
#include "broker/http/http.h"

#include <stdlib.h>
#include <strings.h>

#include "broker/http/headers.h"
#include "broker/http/runner.h"
#include "broker/http/site.h"
#include "broker/state.h"

#define MAX_SITES 64

/* The clients will not start without a key. The host drops it. */
#define PLACEHOLDER_KEY "rvm-placeholder"

static const struct client_family {
    const char *prefix; /* of its variables */
    const char *base_path;
    const char *usual_path;
    bool uses_api_key_header;
} families[] = {
    {"OPENAI", "/v1", "/v1/chat/completions", false},
    {"ANTHROPIC", "", "/v1/messages", true},
};

static void offer(struct services *services, char *setting)
{
    struct http *http = services->http;
    http->variables = memory_grow(http->variables, http->variable_count, sizeof *http->variables);
    http->variables[http->variable_count++] = setting;
    string_list_add(&services->needs.environment, setting);
}

/* 0 for a site that these clients cannot use. */
static unsigned suitability(const struct site *site, const struct client_family *family)
{
    if (!site->is_model || !site->is_granted)
        return 0;
    if (!allow_list_has(&site->allow, "POST", family->usual_path))
        return 1;
    const char *header = site->upstream->header_name;
    bool uses_api_key_header = header && header_name_is(span_of_string(header), "x-api-key");
    return uses_api_key_header == family->uses_api_key_header ? 3 : 2;
}

static void offer_to_family(struct services *services, const struct client_family *family)
{
    const struct http *http = services->http;
    const struct site *best = NULL;
    for (size_t i = 0; i < http->site_count; i++) {
        if (suitability(&http->sites[i], family) > (best ? suitability(best, family) : 0))
            best = &http->sites[i];
    }
    if (!best)
        return;
    offer(services,
          string_format("%s_BASE_URL=http://%s%s", family->prefix, best->host, family->base_path));
    offer(services, string_format("%s_API_KEY=" PLACEHOLDER_KEY, family->prefix));
}

static bool add_site(struct services *services, const cJSON *entry, bool is_model,
                     struct error *error)
{
    struct http *http = services->http;
    if (http->site_count == MAX_SITES)
        return fail(error, ERROR_CONFIG, "there are more than %d models and services", MAX_SITES);
    http->sites = memory_grow(http->sites, http->site_count, sizeof *http->sites);
    struct site *site = &http->sites[http->site_count++];
    *site = (struct site){.name = entry->string, .is_model = is_model};
    if (!site_plan(site, services, entry, error))
        return false;

    AUTO_FREE char *variable = site_variable(site);
    for (const struct site *other = http->sites; other < site; other++) {
        AUTO_FREE char *taken = site_variable(other);
        if (!strcmp(variable, taken))
            return fail(error, ERROR_CONFIG, "it would share %s with \"%s\"; rename one", variable,
                        other->name);
    }
    if (site->is_granted)
        offer(services, string_format("%s=http://%s", variable, site->host));
    return true;
}

static bool add_sites(struct services *services, const char *key, struct error *error)
{
    const struct service_settings *settings = &services->settings;
    const cJSON *group = json_get(settings->config, key);
    if (group && !cJSON_IsObject(group))
        return fail(error, ERROR_CONFIG, "%s: \"%s\" must be like {\"NAME\": {\"url\": \"URL\"}}",
                    settings->config_path, key);
    const cJSON *entry;
    cJSON_ArrayForEach (entry, group) {
        if (!services->http)
            services->http = memory_new(1, sizeof *services->http);
        if (!add_site(services, entry, !strcmp(key, "models"), error))
            return fail_within(error, "%s: %s.%s", settings->config_path, key, entry->string);
    }
    return true;
}

static bool check_grants(const struct service_settings *settings, struct error *error)
{
    for (size_t i = 0; i < settings->grants->count; i++) {
        const struct grant *grant = &settings->grants->items[i];
        if (grant->class == CLASS_MODEL &&
            !json_get(json_get(settings->config, "models"), grant->scope))
            return fail(error, ERROR_CONFIG,
                        "--grant model=%s: no such model is configured; give --config a file with "
                        "{\"models\": {\"%s\": {\"url\": \"URL\", \"secret_file\": \"FILE\"}}}",
                        grant->scope, grant->scope);
    }
    return true;
}

bool http_plan(struct services *services, struct error *error)
{
    if (!add_sites(services, "models", error) || !add_sites(services, "services", error) ||
        !check_grants(&services->settings, error))
        return false;
    for (size_t i = 0; services->http && i < COUNT_OF(families); i++)
        offer_to_family(services, &families[i]);
    return true;
}

const struct site *http_find_site(const struct http *http, const char *host)
{
    for (size_t i = 0; http && i < http->site_count; i++) {
        if (!strcasecmp(http->sites[i].host, host))
            return &http->sites[i];
    }
    return NULL;
}

bool http_start(const struct services *services, struct error *error)
{
    const struct http *http = services->http;
    for (size_t i = 0; http && i < http->site_count; i++) {
        const struct site *site = &http->sites[i];
        if (site->runner && site->is_granted && !weights_load(&site->runner->weights, error))
            return fail_within(error, "the model %s", site->name);
    }
    return true;
}

void http_stop(const struct services *services)
{
    const struct http *http = services->http;
    for (size_t i = 0; http && i < http->site_count; i++) {
        client_program_stop(&http->sites[i].upstream->program);
        if (http->sites[i].runner)
            runner_stop(http->sites[i].runner);
    }
}

void http_release(struct http **http)
{
    struct http *self = TAKE(*http);
    if (!self)
        return;
    for (size_t i = 0; i < self->site_count; i++)
        site_release(&self->sites[i]);
    for (size_t i = 0; i < self->variable_count; i++)
        free(self->variables[i]);
    free(self->sites);
    free(self->variables);
    free(self);
}
