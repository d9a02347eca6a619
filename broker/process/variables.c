#include "broker/process/variables.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

/* True for names such as GITHUB_TOKEN and AWS_SECRET_ACCESS_KEY. */
static bool looks_secret(const char *name)
{
    static const char *const shapes[] = {
        "*KEY*",    "*TOKEN*",   "*SECRET*",  "*PASSW*", "*PASSPHRASE*",  "*CREDENTIAL*",
        "*COOKIE*", "*SESSION*", "*PRIVATE*", "*AUTH",   "*AUTH_*",       "*AUTHORIZATION*",
        "*_PASS",   "*_PWD",     "*_PAT",     "*_DSN",   "*DATABASE_URL",
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        if (fnmatch(shapes[i], name, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

static bool is_permitted(const struct program_settings *settings, const char *name)
{
    return settings->allow_any_secret || !looks_secret(name) ||
           string_list_has(&settings->allowed_secrets, name);
}

static bool check_name(const struct program_settings *settings, const char *name,
                       struct error *error)
{
    return is_permitted(settings, name) ||
           fail(error, ERROR_CONFIG,
                "the variable %s looks like a secret, which the program could pass on to the "
                "agent; leave it out, or add \"allow_secret_env\": [\"%s\"]",
                name, name);
}

bool variables_check(const struct program_settings *settings, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < settings->env_allowlist.count; i++)
        ok = check_name(settings, settings->env_allowlist.items[i], error);
    for (const cJSON *each = settings->env ? settings->env->child : NULL; ok && each;
         each = each->next)
        ok = check_name(settings, each->string, error);
    return ok;
}

void variables_set(cJSON *variables, const char *name, const char *value)
{
    json_add(variables, name, cJSON_CreateString(value));
}

static bool is_passed_on(const struct program_settings *settings, const char *name)
{
    bool is_listed = string_list_has(&settings->env_allowlist, name);
    for (size_t i = 0; i < settings->env_passthrough_prefixes.count; i++)
        is_listed |=
            span_starts_with(span_of_string(name), settings->env_passthrough_prefixes.items[i]);
    return is_listed && is_permitted(settings, name);
}

cJSON *variables_build(const struct program_settings *settings)
{
    cJSON *variables = json_new_object();
    variables_set(variables, "PATH", SYSTEM_PATH);
    variables_set(variables, "LANG", "C.UTF-8");
    for (char **own = environ; *own; own++) {
        size_t length = strcspn(*own, "=");
        AUTO_FREE char *name = span_to_string(span_of(*own, length));
        if ((*own)[length] == '=' && is_passed_on(settings, name))
            variables_set(variables, name, *own + length + 1);
    }
    for (const cJSON *each = settings->env ? settings->env->child : NULL; each; each = each->next)
        variables_set(variables, each->string, each->valuestring);
    return variables;
}

void variables_add_names(cJSON *parent, const char *name, const cJSON *variables)
{
    cJSON *names = json_add_array(parent, name);
    for (const cJSON *each = variables ? variables->child : NULL; each; each = each->next)
        json_add_string(names, NULL, each->string);
}
