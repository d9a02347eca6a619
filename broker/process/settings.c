#include "broker/process/settings.h"

#include "broker/entry.h"
#include "policy/path.h"
#include "support/clock.h"
#include "support/suggest.h"
#include "support/text.h"

#define DEFAULT_TIMEOUT (60 * SECOND)
#define DEFAULT_OUTPUT_BYTES MIB
#define DEFAULT_INPUT_BYTES MIB
#define DEFAULT_PROCESSES 1024
/* Each stream of each running command is kept in the supervisor's memory. */
#define MOST_STREAM_BYTES (16 * MIB)

void program_settings_release(struct program_settings *settings)
{
    string_list_release(&settings->read_paths);
    string_list_release(&settings->env_allowlist);
    string_list_release(&settings->env_passthrough_prefixes);
    string_list_release(&settings->allowed_secrets);
    string_list_release(&settings->guest_env);
}

static bool is_word(const cJSON *value, const char *word)
{
    return cJSON_IsString(value) && strcmp(value->valuestring, word) == 0;
}

static bool read_path(const cJSON *value, void *member)
{
    const char *path = cJSON_GetStringValue(value);
    *(const char **)member = path;
    return path && *path;
}

static bool read_guest_path(const cJSON *value, void *member)
{
    return read_path(value, member) && path_is_normal(span_of_string(value->valuestring));
}

static bool read_pin(const cJSON *value, void *member)
{
    struct program_settings *settings = CONTAINER_OF(member, struct program_settings, pin);
    settings->is_pinned = true;
    const char *text = cJSON_GetStringValue(value);
    return digest_parse_hex(text, member) || digest_parse_name(text, member);
}

static bool read_network(const cJSON *value, void *member)
{
    *(bool *)member = cJSON_IsTrue(value) || is_word(value, "online");
    return cJSON_IsBool(value) || is_word(value, "online") || is_word(value, "offline");
}

const char *folder_use_name(enum folder_use use)
{
    static const char *const names[] = {
        [FOLDERS_GRANTED] = "granted", [FOLDERS_READ_ONLY] = "read-only", [FOLDERS_NONE] = "none"};
    return names[use];
}

static bool read_folders(const cJSON *value, void *member)
{
    for (enum folder_use use = FOLDERS_GRANTED; use <= FOLDERS_NONE; use++) {
        if (is_word(value, folder_use_name(use))) {
            *(enum folder_use *)member = use;
            return true;
        }
    }
    return false;
}

static bool read_paths(const cJSON *value, void *member)
{
    return string_list_from_json(member, value) &&
           cJSON_GetArraySize(value) <= SETTINGS_MAX_READ_PATHS;
}

static bool is_variable_name(const char *name)
{
    return *name && !strchr(name, '=');
}

static bool read_names(const cJSON *value, void *member)
{
    struct string_list *names = member;
    bool ok = string_list_from_json(names, value);
    for (size_t i = 0; ok && i < names->count; i++)
        ok = is_variable_name(names->items[i]);
    return ok;
}

static bool read_variables(const cJSON *value, void *member)
{
    *(const cJSON **)member = value;
    bool ok = cJSON_IsObject(value);
    for (const cJSON *each = value->child; ok && each; each = each->next)
        ok = is_variable_name(each->string) && cJSON_IsString(each);
    return ok;
}

static bool read_secrets(const cJSON *value, void *member)
{
    CONTAINER_OF(member, struct program_settings, allowed_secrets)->allow_any_secret =
        cJSON_IsTrue(value);
    return cJSON_IsBool(value) || read_names(value, member);
}

static bool read_count(const cJSON *value, void *member)
{
    int64_t count = 0;
    if (!json_as_integer(value, &count) || count <= 0)
        return false;
    *(uint64_t *)member = (uint64_t)count;
    return true;
}

static bool read_size(const cJSON *value, void *member)
{
    struct error malformed;
    if (!cJSON_IsString(value))
        return read_count(value, member);
    return text_parse_size(value->valuestring, member, &malformed) && *(uint64_t *)member > 0;
}

static bool read_stream_size(const cJSON *value, void *member)
{
    return read_size(value, member) && *(uint64_t *)member <= MOST_STREAM_BYTES;
}

static bool read_seconds(const cJSON *value, void *member)
{
    return entry_parse_timeout(value, member);
}

#define AT(member) offsetof(struct program_settings, member)
#define NAMES "a list of variables' names"
#define COUNT "a positive whole number"
#define SIZE "a number of bytes, or a size such as \"512M\""
#define STREAM_SIZE "a number of bytes, or a size, of at most \"16M\""

static const struct key {
    const char *name;
    bool (*read)(const cJSON *value, void *member);
    size_t offset;
    const char *form;
    bool only_for_commands;
} keys[] = {
    {"path", read_path, AT(path), "a program's path", true},
    {"sha256", read_pin, AT(pin), "64 lower-case hex digits", false},
    {"network", read_network, AT(online), "\"offline\" or \"online\"", false},
    {"folders", read_folders, AT(folders), "\"granted\", \"read-only\" or \"none\"", false},
    {"read_paths", read_paths, AT(read_paths), "a list of at most 32 paths", false},
    {"working_dir", read_guest_path, AT(working_dir), "a granted folder's path in the guest",
     false},
    {"env", read_variables, AT(env), "an object of variables' names and string values", false},
    {"env_allowlist", read_names, AT(env_allowlist), NAMES, false},
    {"env_passthrough_prefixes", read_names, AT(env_passthrough_prefixes), NAMES, false},
    {"allow_secret_env", read_secrets, AT(allowed_secrets), "true, false or " NAMES, false},
    {"guest_env", read_names, AT(guest_env), NAMES, true},
    {"timeout_seconds", read_seconds, AT(timeout), ENTRY_TIMEOUT_FORM, true},
    {"max_output_bytes", read_stream_size, AT(max_output_bytes), STREAM_SIZE, true},
    {"max_input_bytes", read_stream_size, AT(max_input_bytes), STREAM_SIZE, true},
    {"cpu_seconds", read_count, AT(limits.cpu_seconds), COUNT, false},
    {"address_space_bytes", read_size, AT(limits.address_space_bytes), SIZE, false},
    {"max_processes", read_count, AT(limits.max_processes), COUNT, false},
    {"max_file_size_bytes", read_size, AT(limits.max_file_size_bytes), SIZE, false},
    {"max_open_files", read_count, AT(limits.max_open_files), COUNT, false},
};

/* A command has no `own_keys`. */
static bool read_member(struct program_settings *settings, const cJSON *member,
                        const char *const *own_keys, struct error *error)
{
    struct suggestion suggestion = {.typed = span_of_string(member->string)};
    for (const char *const *own = own_keys; own && *own; own++) {
        if (strcmp(*own, member->string) == 0)
            return true;
        suggestion_offer(&suggestion, *own);
    }
    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++) {
        if (key->only_for_commands && own_keys)
            continue;
        if (strcmp(key->name, member->string) == 0)
            return key->read(member, (char *)settings + key->offset) ||
                   fail(error, ERROR_CONFIG, "'%s' must be %s", key->name, key->form);
        suggestion_offer(&suggestion, key->name);
    }
    return fail(error, ERROR_CONFIG, "unknown key '%s'; %s", member->string,
                suggestion_advice(&suggestion).text);
}

static bool read_entry(struct program_settings *settings, const cJSON *entry,
                       const char *const *own_keys, struct error *error)
{
    settings->limits.max_processes = DEFAULT_PROCESSES;
    if (entry && !cJSON_IsObject(entry))
        return fail(error, ERROR_CONFIG, "it must be an object of settings");
    for (const cJSON *member = entry ? entry->child : NULL; member; member = member->next) {
        if (!read_member(settings, member, own_keys, error))
            return false;
    }
    return true;
}

bool program_settings_for_command(struct program_settings *settings, const cJSON *entry,
                                  struct error *error)
{
    *settings = (struct program_settings){
        .timeout = DEFAULT_TIMEOUT,
        .max_output_bytes = DEFAULT_OUTPUT_BYTES,
        .max_input_bytes = DEFAULT_INPUT_BYTES,
    };
    return read_entry(settings, entry, NULL, error);
}

bool program_settings_for_server(struct program_settings *settings, const cJSON *entry,
                                 const char *const *own_keys, struct error *error)
{
    INVARIANT(own_keys);
    *settings = (struct program_settings){0};
    return read_entry(settings, entry, own_keys, error);
}

void program_settings_add_limits(cJSON *object, const struct program_settings *settings)
{
    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++) {
        if (key->read != read_count && key->read != read_size && key->read != read_stream_size)
            continue;
        uint64_t value = *(const uint64_t *)((const char *)settings + key->offset);
        if (value > 0)
            json_add_u64(object, key->name, value);
    }
}
