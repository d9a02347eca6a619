#include "guard/hooks/allowlist.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "crypto/random.h"
#include "policy/path.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/home.h"
#include "support/stored.h"
#include "support/text.h"

#define FILE_NAME "allowlist.json"
#define LOCK_NAME "allowlist.lock"
#define FILE_VERSION 1
#define ID_SIZE (8 + 1)

static const struct stored_format format = {FILE_VERSION, MIB, "{\"entries\": []}"};

void allowlist_release(struct allowlist *list)
{
    json_release(&list->file);
    self_release(&list->self);
    json_release(&list->excused);
}

cJSON *allowlist_entries(const struct allowlist *list)
{
    return cJSON_GetObjectItemCaseSensitive(list->file, "entries");
}

/* A misspelt member would make an exception wider than it was meant to be. */
static bool check_entry(const cJSON *entry, struct error *error)
{
    static const char *const known[] = {"id",     "added_at", "rule",       "command",
                                        "folder", "path",     "expires_at", "reason"};
    if (!json_get(entry, "rule") == !json_get(entry, "command"))
        return fail(error, ERROR_CONFIG, "an entry needs either a \"rule\" or a \"command\"");
    for (const cJSON *member = entry->child; member; member = member->next) {
        size_t i = 0;
        while (i < COUNT_OF(known) && strcmp(known[i], member->string) != 0)
            i++;
        if (i == COUNT_OF(known) || !cJSON_IsString(member) || !*member->valuestring)
            return fail(error, ERROR_CONFIG, "an entry's \"%s\" is unknown, empty or not a string",
                        member->string);
    }
    uint64_t time;
    const char *expiry = json_get_string(entry, "expires_at");
    return !expiry || clock_parse_timestamp(expiry, &time) ||
           fail(error, ERROR_CONFIG, "'%s' is not a time such as 2030-01-31T12:00:00Z", expiry);
}

bool allowlist_load(struct allowlist *list, struct error *error)
{
    AUTO_FREE char *path = home_path(FILE_NAME, error);
    if (!path)
        return false;
    list->file = stored_read(path, &format, error);
    if (!list->file)
        return false;
    if (!stored_fits(list->file, &format))
        return fail(error, ERROR_CONFIG, "%s is not an allowlist of version 1", path);
    for (const cJSON *entry = allowlist_entries(list)->child; entry; entry = entry->next) {
        if (!check_entry(entry, error))
            return fail_within(error, "%s", path);
    }
    return true;
}

bool allowlist_has_expired(const cJSON *entry)
{
    uint64_t expiry;
    return clock_parse_timestamp(json_get_string(entry, "expires_at"), &expiry) &&
           expiry <= clock_wall();
}

char *allowlist_describe(const cJSON *entry)
{
    static const char *const labels[][2] = {
        {"id", ""},          {"rule", "  rule "}, {"command", "  command "},
        {"folder", "  in "}, {"path", "  for "},  {"expires_at", "  until "},
        {"reason", "  # "}};
    AUTO_BUFFER struct buffer line = {0};
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        if (json_get(entry, labels[i][0]))
            buffer_put_format(&line, "%s%s", labels[i][1], json_get_string(entry, labels[i][0]));
    }
    return string_copy(buffer_string(&line));
}

static bool is_within(struct span path, const char *folder)
{
    return path_is_normal(path) && path_is_within(path, span_of_string(folder));
}

static bool works_in(const struct guard_call *call, const char *folder)
{
    AUTO_FREE char *real = realpath(call->folder, NULL);
    return is_within(span_of_string(real ?: call->folder), folder);
}

static bool covers(const cJSON *entry, const struct guard_call *call,
                   const struct guard_answer *refusal)
{
    const char *command = json_get_string(entry, "command");
    const char *folder = json_get_string(entry, "folder");
    const char *path = json_get_string(entry, "path");
    if (allowlist_has_expired(entry))
        return false;
    bool names_it = command
                        ? call->kind == CALL_COMMAND && (span_is(text_trim(call->text), command) ||
                                                         span_is(text_trim(refusal->part), command))
                        : json_string_is(entry, "rule", refusal->decision.rule ?: "");
    return names_it && (!folder || works_in(call, folder)) &&
           (!path || is_within(refusal->resource, path));
}

static bool excuses(const struct guard_answer *refusal, void *context)
{
    struct allowlist *list = context;
    if (list->covers_all)
        return true;
    for (const cJSON *entry = allowlist_entries(list)->child; entry; entry = entry->next) {
        if (!covers(entry, list->call, refusal))
            continue;
        const char *rule = refusal->decision.rule ?: reason_name(refusal->decision.reason);
        list->excused = list->excused ?: json_new_array();
        if (!json_lists(list->excused, rule))
            json_add_string(list->excused, NULL, rule);
        return true;
    }
    return false;
}

static const struct guard_rule *objects(const struct request *request, void *context)
{
    return self_objects(&((struct allowlist *)context)->self, request);
}

void allowlist_apply(struct allowlist *list, struct guard_call *call)
{
    json_release(&list->excused);
    list->call = call;
    call->excuses = excuses;
    call->objects = objects;
    call->context = list;
}

bool allowlist_is_in_vain(const struct guard *guard, struct guard_call call,
                          struct guard_answer *answer)
{
    AUTO_ALLOWLIST struct allowlist everything = {.covers_all = true};
    allowlist_apply(&everything, &call);
    guard_judge(guard, &call, answer);
    return answer->decision.verdict != VERDICT_ALLOW;
}

/* Returns the lock. */
static int load_to_change(struct allowlist *list, struct error *error)
{
    AUTO_FD int lock = home_lock(LOCK_NAME, error);
    return lock >= 0 && allowlist_load(list, error) ? fd_take(&lock) : -1;
}

static bool save(const struct allowlist *list, struct error *error)
{
    AUTO_FREE char *path = home_path(FILE_NAME, error);
    AUTO_BUFFER struct buffer text = {0};
    json_put_readable(&text, list->file);
    if (text.length > MIB)
        return fail(error, ERROR_USAGE, "the allowlist is full; remove some entries");
    return path &&
           file_publish(path, buffer_span(&text), S_IRUSR | S_IWUSR, FILE_REPLACE_EXISTING, error);
}

static bool has_same_scope(const cJSON *a, const cJSON *b)
{
    static const char *const scope[] = {"rule", "command", "folder", "path"};
    for (size_t i = 0; i < COUNT_OF(scope); i++) {
        if (strcmp(json_get_text(a, scope[i]), json_get_text(b, scope[i])) != 0)
            return false;
    }
    return true;
}

bool allowlist_add(cJSON *entry, struct error *error)
{
    AUTO_ALLOWLIST struct allowlist list = {0};
    AUTO_FD int lock = load_to_change(&list, error);
    if (lock < 0)
        return false;
    char id[ID_SIZE];
    random_hex(id, sizeof id);
    json_add_string(entry, "id", id);
    json_add_string(entry, "added_at", clock_timestamp(clock_wall()).text);
    cJSON *entries = allowlist_entries(&list);
    cJSON *same = entries->child;
    while (same && !has_same_scope(same, entry))
        same = same->next;
    cJSON_Delete(cJSON_DetachItemViaPointer(entries, same));
    json_add(entries, NULL, json_copy_object(entry));
    return check_entry(entry, error) && save(&list, error);
}

bool allowlist_remove(const char *name, cJSON *removed, struct error *error)
{
    AUTO_ALLOWLIST struct allowlist list = {0};
    AUTO_FD int lock = load_to_change(&list, error);
    if (lock < 0)
        return false;
    cJSON *entries = allowlist_entries(&list);
    for (cJSON *entry = entries->child, *next; entry; entry = next) {
        next = entry->next;
        if (json_string_is(entry, "id", name) || json_string_is(entry, "rule", name) ||
            json_string_is(entry, "command", name))
            json_add(removed, NULL, cJSON_DetachItemViaPointer(entries, entry));
    }
    if (!removed->child)
        return fail(error, ERROR_NOT_FOUND, "no entry is called '%s'; 'rvm allowlist' lists them",
                    name);
    return save(&list, error);
}
