#include "broker/network/network.h"

#include <stdlib.h>

static bool plan_answers(struct services *services, struct error *error)
{
    const struct string_list *texts = &services->settings.resolve;
    struct answers *answers = &services->network->answers;
    for (size_t i = 0; i < texts->count; i++) {
        if (!answers_add(answers, texts->items[i], error))
            return false;
    }
    if (answers->count > 0)
        answers_describe(answers, json_add_object(services->needs.measured, "resolve"));
    return true;
}

static bool plan_proxy(struct services *services, struct error *error)
{
    const struct service_settings *settings = &services->settings;
    struct proxy *proxy = &services->network->proxy;
    if (!settings->upstream_proxy)
        return true;
    if (!proxy_parse(proxy, settings->upstream_proxy, error))
        return fail_within(error, "--upstream-proxy");
    json_add_string(services->needs.measured, "upstream_proxy", proxy->name);
    /* An agent may read its config, unless it has a password, even one that a flag overrides. */
    const char *configured = json_get_string(settings->config, "upstream-proxy");
    if (configured && strchr(configured, '@'))
        string_list_add(&services->needs.secret_files, settings->config_path);
    return true;
}

bool network_plan(struct services *services, struct error *error)
{
    services->network = memory_new(1, sizeof *services->network);
    return plan_answers(services, error) && plan_proxy(services, error);
}

void network_release(struct network **network)
{
    struct network *self = TAKE(*network);
    if (!self)
        return;
    answers_release(&self->answers);
    proxy_release(&self->proxy);
    free(self);
}
