#include "partition/settings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_CONFIG_SIZE MIB

static const struct {
    const char *name;
    enum option_shape shape;
    char letter;
} forms[OPTION_COUNT] = {
    [OPTION_KEY] = {"key", SHAPE_LIST},
    [OPTION_IDENTITY] = {"identity", SHAPE_SINGLE},
    [OPTION_BASE] = {"base", SHAPE_SINGLE},
    [OPTION_REGISTRY] = {"registry", SHAPE_SINGLE},
    [OPTION_GRANT] = {"grant", SHAPE_LIST},
    [OPTION_RESOLVE] = {"resolve", SHAPE_NAMED},
    [OPTION_UPSTREAM_PROXY] = {"upstream-proxy", SHAPE_SINGLE},
    [OPTION_POLICY] = {"policy", SHAPE_LIST},
    [OPTION_NO_PACK] = {"no-pack", SHAPE_LIST},
    [OPTION_QUOTA] = {"quota", SHAPE_NAMED},
    [OPTION_APPROVAL_WAIT] = {"approval-wait", SHAPE_SINGLE},
    [OPTION_NAME] = {"name", SHAPE_SINGLE},
    [OPTION_MEMORY] = {"memory", SHAPE_SINGLE},
    [OPTION_CPUS] = {"cpus", SHAPE_SINGLE},
    [OPTION_TIMEOUT] = {"timeout", SHAPE_SINGLE},
    [OPTION_ENV_FILE] = {"env-file", SHAPE_LIST},
    [OPTION_ENV] = {"env", SHAPE_NAMED},
    [OPTION_WORKDIR] = {"workdir", SHAPE_SINGLE},
    [OPTION_USER] = {"user", SHAPE_SINGLE},
    [OPTION_TTY] = {"tty", SHAPE_SWITCH, 't'},
    [OPTION_INTERACTIVE] = {"interactive", SHAPE_SWITCH, 'i'},
    [OPTION_PRIVATE_MEMORY] = {"private-memory", SHAPE_SWITCH},
    [OPTION_GUEST] = {"guest", SHAPE_SINGLE},
    [OPTION_KERNEL] = {"kernel", SHAPE_SINGLE},
    [OPTION_BACKEND] = {"backend", SHAPE_SINGLE},
    [OPTION_LIBVIRT] = {"libvirt", SHAPE_SINGLE},
    [OPTION_WAIVE] = {"waive", SHAPE_LIST},
    [OPTION_EVIDENCE] = {"evidence", SHAPE_SINGLE},
    [OPTION_NONCE] = {"nonce", SHAPE_SINGLE},
    [OPTION_TPM] = {"tpm", SHAPE_SWITCH},
    [OPTION_SYNC] = {"sync", SHAPE_SINGLE},
    [OPTION_DETACH] = {"detach", SHAPE_SWITCH, 'd'},
    [OPTION_REMOVE] = {"rm", SHAPE_SWITCH},
    [OPTION_LOG_SIZE] = {"log-size", SHAPE_SINGLE},
    [OPTION_JSON] = {"json", SHAPE_SWITCH},
    [OPTION_EVENTS] = {"events", SHAPE_SWITCH},
    [OPTION_CONFIG] = {"config", SHAPE_SINGLE},
};

static const char *const service_keys[] = {"models", "services", "commands", "mcp"};

const char *option_name(enum run_option option)
{
    return forms[option].name;
}

enum option_shape option_shape(enum run_option option)
{
    return forms[option].shape;
}

char option_letter(enum run_option option)
{
    return forms[option].letter;
}

void settings_release(struct settings *settings)
{
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        struct string_list *values = &settings->values[i];
        for (size_t at = 0; at < values->count; at++)
            free((char *)values->items[at]);
        string_list_release(values);
    }
    json_release(&settings->config);
}

void settings_add(struct settings *settings, enum run_option option, const char *value)
{
    string_list_add(&settings->values[option], string_copy(value));
}

/* Adds a string, number or boolean as it would be typed, after `name` and "=" if there is one. */
static bool add_scalar(struct settings *settings, enum run_option option, const char *name,
                       const cJSON *value, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (name)
        buffer_put_format(&text, "%s=", name);

    int64_t integer;
    if (cJSON_IsString(value))
        buffer_put_string(&text, value->valuestring);
    else if (json_as_integer(value, &integer))
        buffer_put_format(&text, "%" PRId64, integer);
    else if (cJSON_IsNumber(value) && !name)
        buffer_put_format(&text, "%g", value->valuedouble);
    else if (cJSON_IsBool(value) && name)
        buffer_put_string(&text, cJSON_IsTrue(value) ? "true" : "false");
    else
        return fail(error, ERROR_CONFIG, "expected the value of %s as a string",
                    name ? name : "this option");
    settings_add(settings, option, buffer_string(&text));
    return true;
}

static bool add_member(struct settings *settings, enum run_option option, const cJSON *value,
                       struct error *error)
{
    enum option_shape shape = option_shape(option);
    if (cJSON_IsNull(value))
        return true;
    if (shape == SHAPE_SWITCH) {
        if (cJSON_IsTrue(value))
            settings_add(settings, option, "");
        return cJSON_IsBool(value) || fail(error, ERROR_CONFIG, "expected true or false");
    }
    bool several = (cJSON_IsArray(value) && shape != SHAPE_SINGLE) ||
                   (cJSON_IsObject(value) && shape == SHAPE_NAMED);
    if (!several)
        return add_scalar(settings, option, NULL, value, error);

    const cJSON *item;
    cJSON_ArrayForEach (item, value) {
        if (!add_scalar(settings, option, item->string, item, error))
            return false;
    }
    return true;
}

static bool is_service_key(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(service_keys); i++) {
        if (!strcmp(name, service_keys[i]))
            return true;
    }
    return false;
}

static bool find_key(const char *name, enum run_option *option, struct error *error)
{
    /* OPTION_CONFIG comes last: one config file cannot name another. */
    for (*option = 0; *option < OPTION_CONFIG; (*option)++) {
        if (!strcmp(name, option_name(*option)))
            return true;
    }
    AUTO_BUFFER struct buffer known = {0};
    for (enum run_option each = 0; each < OPTION_CONFIG; each++)
        buffer_put_format(&known, "%s%s", each ? ", " : "", option_name(each));
    for (size_t i = 0; i < COUNT_OF(service_keys); i++)
        buffer_put_format(&known, ", %s", service_keys[i]);
    return fail(error, ERROR_CONFIG, "unknown key \"%s\"; the keys are %s", name,
                buffer_string(&known));
}

bool settings_read_config(struct settings *settings, const char *path, struct error *error)
{
    const cJSON *config = settings->config = json_read_file(path, MAX_CONFIG_SIZE, error);
    if (!config)
        return false;
    if (!cJSON_IsObject(config))
        return fail(error, ERROR_CONFIG, "%s: expected an object, such as {\"memory\": \"512M\"}",
                    path);
    const cJSON *member;
    cJSON_ArrayForEach (member, config) {
        enum run_option option;
        if (is_service_key(member->string))
            continue;
        if (!find_key(member->string, &option, error))
            return fail_within(error, "%s", path);
        if (!add_member(settings, option, member, error))
            return fail_within(error, "%s: \"%s\"", path, member->string);
    }
    return true;
}
