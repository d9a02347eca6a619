/* Wiring a host whose hooks are listed in a JSON file that the user has too. */
#include <errno.h>
#include <unistd.h>

#include "guard/setup/job.h"
#include "guard/setup/json_text.h"
#include "support/file.h"
#include "support/quote.h"
#include "support/text.h"

#define MAX_FILE_SIZE (16 * MIB)
#define TIMEOUT_SECONDS 30
#define NEW_FILE "{}\n"
#define CURSOR_VERSION 1

/* From the outside in. With WIRING_ENTRY, the entry is the hook. */
enum level {
    LEVEL_ROOT,
    LEVEL_HOOKS,
    LEVEL_EVENT,
    LEVEL_ENTRY,
    LEVEL_LIST,
    LEVEL_HOOK,
    LEVEL_COUNT
};

struct settings {
    struct wiring_job *job;
    struct json_text json;
    bool exists;
    bool was_empty;
    struct buffer command;
    struct buffer matcher;
    struct json_place places[LEVEL_COUNT];
    enum level depth; /* the deepest of `places` that is there */
};

static void settings_release(struct settings *settings)
{
    json_text_release(&settings->json);
    buffer_release(&settings->command);
    buffer_release(&settings->matcher);
}

static bool has_groups(const struct settings *settings)
{
    return settings->job->host->wiring == WIRING_GROUP;
}

static const char *name_of(const struct settings *settings, enum level level)
{
    return level != LEVEL_EVENT ? "hooks" : has_groups(settings) ? "PreToolUse" : "preToolUse";
}

static void describe_hook(struct settings *settings)
{
    const struct wiring_job *job = settings->job;
    for (size_t i = 0; i < job->words.count; i++) {
        buffer_put_string(&settings->command, i ? " " : "");
        quote_for_shell(&settings->command, span_of_string(job->words.items[i]));
    }
    /* These hosts run the tool after any other status, such as a shell's for a missing program. */
    if (has_groups(settings))
        buffer_put_format(&settings->command, " || exit %d", HOST_EXIT_REFUSED);
    for (const struct host_tool *tool = job->host->tools; tool->name; tool++)
        buffer_put_format(&settings->matcher, "%s%s", settings->matcher.length ? "|" : "",
                          tool->name);
}

/* Of any installation of rvm. A user's own wrapper round it is not ours. */
static bool is_ours(const struct settings *settings, struct json_place place)
{
    AUTO_JSON cJSON *hook = json_text_value(&settings->json, place);
    const char *command = json_get_text(hook, "command");
    bool is_quoted = *command == '\'';
    AUTO_FREE char *call =
        string_format("/rvm%s hook %s", is_quoted ? "'" : "", settings->job->host->name);
    const char *found = strstr(command, call);
    if (!found || (found[strlen(call)] != '\0' && found[strlen(call)] != ' '))
        return false;
    return is_quoted || (*command == '/' && command + strcspn(command, " ") > found);
}

static bool find_in_entry(struct settings *settings)
{
    struct json_place *places = settings->places;
    if (!has_groups(settings))
        return is_ours(settings, places[LEVEL_ENTRY]);
    if (!json_text_member(&settings->json, places[LEVEL_ENTRY], "hooks", &places[LEVEL_LIST]))
        return false;
    places[LEVEL_HOOK] = (struct json_place){0};
    while (json_text_next(&settings->json, places[LEVEL_LIST], &places[LEVEL_HOOK])) {
        if (is_ours(settings, places[LEVEL_HOOK]))
            return true;
    }
    return false;
}

/* Sets `places` and `depth`. True if our hook is there. */
static bool locate(struct settings *settings)
{
    const struct json_text *json = &settings->json;
    struct json_place *places = settings->places;
    places[LEVEL_ROOT] = json_text_root(json);
    for (settings->depth = LEVEL_ROOT; settings->depth < LEVEL_EVENT; settings->depth++) {
        enum level next = settings->depth + 1;
        if (!json_text_member(json, places[settings->depth], name_of(settings, next),
                              &places[next]))
            return false;
    }
    places[LEVEL_ENTRY] = (struct json_place){0};
    while (json_text_next(json, places[LEVEL_EVENT], &places[LEVEL_ENTRY])) {
        if (find_in_entry(settings)) {
            settings->depth = has_groups(settings) ? LEVEL_HOOK : LEVEL_ENTRY;
            return true;
        }
    }
    return false;
}

static bool load(struct settings *settings, struct error *error)
{
    const char *path = settings->job->path;
    struct buffer *text = &settings->json.text;
    settings->exists = file_read(path, MAX_FILE_SIZE, text, error);
    if (!settings->exists && error->system_code != ENOENT)
        return false;
    settings->was_empty = text_trim(buffer_span(text)).length == 0;
    if (settings->was_empty)
        buffer_put_string(text, NEW_FILE);
    if (json_text_check(&settings->json, error))
        return true;
    error_prefix(error, "%s", path);
    return fail_advising(error, "it is unchanged; mend it, and try again");
}

static bool is_alone(const struct settings *settings, enum level parent)
{
    struct json_place each = {0};
    json_text_next(&settings->json, settings->places[parent], &each);
    return !json_text_next(&settings->json, settings->places[parent], &each);
}

/* True if the member was not `wanted`. The rest of the hook, such as its timeout, is the user's. */
static bool renew(struct settings *settings, enum level level, const char *name, const char *wanted)
{
    struct json_place member;
    if (!json_text_member(&settings->json, settings->places[level], name, &member))
        return false;
    AUTO_JSON cJSON *value = json_text_value(&settings->json, member);
    if (strcmp(cJSON_GetStringValue(value) ?: "", wanted) == 0)
        return false;
    json_text_set_string(&settings->json, member, wanted);
    locate(settings);
    return true;
}

static bool renew_hook(struct settings *settings)
{
    bool renewed = renew(settings, settings->depth, "command", buffer_string(&settings->command));
    if (!has_groups(settings) || is_alone(settings, LEVEL_LIST))
        renewed |= renew(settings, LEVEL_ENTRY, "matcher", buffer_string(&settings->matcher));
    return renewed;
}

/* Our entry, inside whatever the file lacks beneath `depth`. */
static cJSON *make_addition(struct settings *settings)
{
    cJSON *entry = json_new_object();
    json_add_string(entry, "matcher", buffer_string(&settings->matcher));
    cJSON *hook = entry;
    if (has_groups(settings)) {
        hook = json_add_object(json_add_array(entry, "hooks"), NULL);
        json_add_string(hook, "type", "command");
    }
    json_add_string(hook, "command", buffer_string(&settings->command));
    json_add_integer(hook, "timeout", TIMEOUT_SECONDS);
    if (!has_groups(settings))
        json_add_bool(hook, "failClosed", true);
    for (enum level level = LEVEL_EVENT; level > settings->depth; level--) {
        cJSON *outer = level == LEVEL_EVENT ? json_new_array() : json_new_object();
        json_add(outer, level == LEVEL_EVENT ? NULL : name_of(settings, level + 1), entry);
        entry = outer;
    }
    return entry;
}

static bool add(struct settings *settings, struct error *error)
{
    struct json_text *json = &settings->json;
    cJSON *record = settings->job->record;
    enum level depth = settings->depth;
    if (json_text_kind(json, settings->places[depth]) != (depth == LEVEL_EVENT ? '[' : '{'))
        return fail(error, ERROR_CONFIG, "%s: %s is not %s; the file is unchanged",
                    settings->job->path, depth ? name_of(settings, depth) : "its content",
                    depth == LEVEL_EVENT ? "an array" : "an object");
    struct json_place version;
    bool spread = false;
    if (!has_groups(settings) &&
        !json_text_member(json, settings->places[LEVEL_ROOT], "version", &version)) {
        AUTO_JSON cJSON *number = cJSON_CreateNumber(CURSOR_VERSION);
        spread = json_text_append(json, settings->places[LEVEL_ROOT], "version", number);
        json_add_bool(record, "new_version", true);
        locate(settings);
    }
    AUTO_JSON cJSON *addition = make_addition(settings);
    spread |=
        json_text_append(json, settings->places[depth],
                         depth == LEVEL_EVENT ? NULL : name_of(settings, depth + 1), addition);
    json_add_u64(record, "depth", depth);
    json_add_bool(record, "spread", spread);
    json_add_bool(record, "new_file", !settings->exists);
    json_add_bool(record, "was_empty", settings->was_empty);
    return true;
}

static bool noted(const struct settings *settings, const char *name)
{
    return cJSON_IsTrue(json_get(settings->job->record, name));
}

static void remove_hook(struct settings *settings)
{
    struct json_text *json = &settings->json;
    const struct json_place *places = settings->places;
    uint64_t kept;
    if (!json_get_u64(settings->job->record, "depth", &kept))
        kept = LEVEL_ROOT;
    while (locate(settings)) {
        enum level level =
            has_groups(settings) && !is_alone(settings, LEVEL_LIST) ? LEVEL_HOOK : LEVEL_ENTRY;
        json_text_remove(json, places[level - 1], places[level], noted(settings, "spread"));
    }
    while (settings->depth > kept && json_text_is_blank(json, places[settings->depth])) {
        json_text_remove(json, places[settings->depth - 1], places[settings->depth],
                         noted(settings, "spread"));
        locate(settings);
    }
    struct json_place version;
    /* Hooks that the user has added since need it. */
    if (noted(settings, "new_version") && (settings->depth == LEVEL_ROOT || kept > LEVEL_ROOT) &&
        json_text_member(json, places[LEVEL_ROOT], "version", &version))
        json_text_remove(json, places[LEVEL_ROOT], version, noted(settings, "spread"));
}

static bool save_without(struct settings *settings, struct error *error)
{
    const char *path = settings->job->path;
    struct span text = buffer_span(&settings->json.text);
    bool is_bare = span_is(text_trim(text), "{}");
    if (is_bare && noted(settings, "new_file"))
        return unlink(path) == 0 || fail_errno(error, "cannot remove %s", path);
    if (is_bare && noted(settings, "was_empty"))
        text.length = (size_t)((const uint8_t *)memchr(text.data, '{', text.length) - text.data);
    return wiring_write(path, text, error);
}

bool wiring_do_settings(struct wiring_job *job, struct error *error)
{
    AUTO(settings_release) struct settings settings = {.job = job};
    AUTO_FREE char *folder = file_folder_of(job->path);
    describe_hook(&settings);
    if (!load(&settings, error))
        return false;
    job->found = !locate(&settings)      ? WIRING_ABSENT
                 : renew_hook(&settings) ? WIRING_STALE
                                         : WIRING_CURRENT;
    if (job->order == WIRING_REMOVE && job->found != WIRING_ABSENT) {
        remove_hook(&settings);
        if (!save_without(&settings, error))
            return false;
        wiring_tidy(job, folder);
    }
    if (job->order != WIRING_ADD || job->found == WIRING_CURRENT)
        return true;
    return (job->found == WIRING_STALE ||
            (add(&settings, error) && wiring_prepare(job, folder, error))) &&
           wiring_write(job->path, buffer_span(&settings.json.text), error);
}
