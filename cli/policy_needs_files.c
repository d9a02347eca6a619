/*
 * What a run needs of its folders. A grant keeps its host folder, and the policy does the
 * narrowing: a path beneath the folder is the agent's to choose, and might be a link by now.
 */
#include <stdlib.h>

#include "cli/policy_needs.h"
#include "policy/path.h"
#include "support/text.h"

/* A rename reads, lists or writes, and deletes its source; it deletes and writes its target. */
#define MAX_PARTS 6

/* One of the requests that an operation is made of. */
struct part {
    enum action action;
    struct span path;
};

struct parts {
    struct part items[MAX_PARTS];
    size_t count;
    enum file_kind kind;
};

static bool read_folder(struct needs *needs, const char *escaped)
{
    struct grants *folders = &needs->folders;
    AUTO_BUFFER struct buffer text = {0};
    if (!text_unescape(span_of_string(escaped), &text) || !text_is_utf8(buffer_span(&text)))
        return false;
    struct reader reader = reader_of(buffer_span(&text));
    if (!reader_accept(&reader, "filesystem="))
        return true;
    /* HOST:GUEST:MODE, of which only the host's path may have colons. */
    AUTO_FREE char *host = span_to_string(reader.rest);
    char *mode = host ? strrchr(host, ':') : NULL;
    char *guest = mode ? memrchr(host, ':', (size_t)(mode - host)) : NULL;
    if (!guest || folders->count == GRANT_MAX_COUNT)
        return false;
    needs->rights_given[folders->count] = RIGHT_READ | (strcmp(mode, ":rw") ? 0 : RIGHT_WRITE);
    *mode = *guest++ = '\0';
    folders->items = memory_grow(folders->items, folders->count, sizeof *folders->items);
    folders->items[folders->count++] = (struct grant){
        .class = CLASS_FILESYSTEM, .scope = string_copy(guest), .host_path = TAKE(host)};
    const struct grant *added = &folders->items[folders->count - 1];
    return path_is_normal(span_of_string(added->host_path)) &&
           path_is_normal(span_of_string(added->scope)) && strcmp(added->scope, "/") != 0;
}

bool needs_read_folders(struct needs *needs, const cJSON *launch, struct error *error)
{
    const cJSON *grants = json_get(json_get(launch, "grants"), "capabilities");
    if (!cJSON_IsArray(grants))
        return fail(error, ERROR_CONFIG, "it lists no grants");
    for (const cJSON *grant = grants->child; grant; grant = grant->next) {
        if (!cJSON_IsString(grant) || !read_folder(needs, grant->valuestring))
            return fail(error, ERROR_CONFIG, "one of its grants is malformed, or is not UTF-8");
    }
    return true;
}

void needs_grant_folders(struct needs *needs)
{
    for (size_t i = 0; i < needs->folders.count; i++) {
        struct grant *folder = &needs->folders.items[i];
        if (needs->lends_folders) {
            folder->rights |= needs->rights_given[i];
            draft_note(&needs->draft,
                       "kept the folder %s for host programs and peers; a host program uses all of "
                       "it, whatever the policy says",
                       folder->scope);
        }
        AUTO_BUFFER struct buffer text = {0};
        grant_put(&text, folder);
        if (folder->rights)
            draft_grant(&needs->draft, buffer_string(&text));
        else
            draft_note(&needs->draft,
                       "left out the folder %s: nothing in it is permitted; grant it again if the "
                       "agent only looks at names there, which leaves no receipt",
                       folder->scope);
    }
}

static struct grant *folder_of(const struct needs *needs, struct span path)
{
    for (size_t i = 0; path_is_normal(path) && i < needs->folders.count; i++) {
        if (path_is_within(path, span_of_string(needs->folders.items[i].scope)))
            return &needs->folders.items[i];
    }
    return NULL;
}

static bool is_operation(const struct attempt *attempt, const char *name)
{
    return json_string_is(attempt->receipt, "operation", name);
}

/* How often the operation is known to need `action`. Only an allow lists all that it needs. */
static size_t times_needed(const struct attempt *attempt, enum action action)
{
    const cJSON *actions = json_get(attempt->receipt, "actions");
    if (!cJSON_IsArray(actions))
        return attempt->action == action;
    size_t count = 0;
    for (const cJSON *each = actions->child; each; each = each->next)
        count += cJSON_IsString(each) && !strcmp(each->valuestring, action_name(action));
    return count;
}

static void add_part(struct parts *parts, bool is_needed, enum action action, struct span path)
{
    if (is_needed)
        parts->items[parts->count++] = (struct part){action, path};
}

static struct parts parts_of_plain(const struct attempt *attempt, struct span path)
{
    struct parts parts = {.kind = FILE_KIND_REGULAR};
    if (attempt->action == ACTION_FS_LIST || is_operation(attempt, "mkdir"))
        parts.kind = FILE_KIND_FOLDER;
    else if (is_operation(attempt, "symlink"))
        parts.kind = FILE_KIND_SYMLINK;
    for (enum action action = ACTION_FS_READ; action <= ACTION_FS_DELETE; action++)
        add_part(&parts, action == attempt->action || times_needed(attempt, action), action, path);
    return parts;
}

static struct parts parts_of_move(const struct attempt *attempt, struct span resource,
                                  struct span source, struct span target)
{
    bool is_link = is_operation(attempt, "link");
    bool is_folder = times_needed(attempt, ACTION_FS_LIST) > 0;
    /* Each end needs one of these anyway, so it is the second that says something. */
    bool writes_source = times_needed(attempt, ACTION_FS_WRITE) > span_equal(resource, target);
    bool replaces = times_needed(attempt, ACTION_FS_DELETE) > 1 ||
                    (attempt->action == ACTION_FS_DELETE && span_equal(resource, target));
    struct parts parts = {.kind = is_folder ? FILE_KIND_FOLDER : FILE_KIND_REGULAR};
    add_part(&parts, true, ACTION_FS_READ, source);
    add_part(&parts, is_folder, ACTION_FS_LIST, source);
    add_part(&parts, is_link || writes_source, ACTION_FS_WRITE, source);
    add_part(&parts, !is_link, ACTION_FS_DELETE, source);
    add_part(&parts, replaces, ACTION_FS_DELETE, target);
    add_part(&parts, true, ACTION_FS_WRITE, target);
    return parts;
}

/* An earlier check's refusal hides what the packs would have said, so they are asked here. */
static const char *forbidding_pack(const struct needs *needs, const struct grant *folder,
                                   const struct part *part, enum file_kind kind)
{
    struct capability capability = capability_from_grant(folder, &(struct digest){0});
    struct request request = {
        .capability = &capability, .action = part->action, .file = {part->path, kind}};
    return policy_set_judge(&needs->packs, &(struct agent){0}, &request).rule;
}

static bool check_part(struct needs *needs, const struct attempt *attempt, const struct part *part,
                       enum file_kind kind)
{
    const struct grant *folder = folder_of(needs, part->path);
    if (!folder)
        return needs_leave_out(needs, attempt, "it lies in none of the run's granted folders");
    const char *rule =
        attempt->reason == REASON_ALLOWED ? NULL : forbidding_pack(needs, folder, part, kind);
    AUTO_FREE char *why =
        rule ? string_format("%s (rule %s)", reason_meaning(REASON_PACK_FORBIDS), rule) : NULL;
    return !why || needs_leave_out(needs, attempt, why);
}

static bool name_or(const struct attempt *attempt, const char *member, struct buffer *out)
{
    return attempt_name(attempt, json_get(attempt->receipt, member) ? member : "resource", out);
}

bool needs_add_file(struct needs *needs, const struct attempt *attempt)
{
    AUTO_BUFFER struct buffer path = {0};
    AUTO_BUFFER struct buffer source = {0};
    AUTO_BUFFER struct buffer target = {0};
    bool is_move = is_operation(attempt, "rename") || is_operation(attempt, "link");
    if (!attempt_name(attempt, "resource", &path) ||
        (is_move && (!name_or(attempt, "source", &source) || !name_or(attempt, "target", &target))))
        return needs_leave_out(needs, attempt,
                               "Cedar cannot spell its name; permit the folder that holds it");
    struct parts parts = is_move ? parts_of_move(attempt, buffer_span(&path), buffer_span(&source),
                                                 buffer_span(&target))
                                 : parts_of_plain(attempt, buffer_span(&path));
    for (size_t i = 0; i < parts.count; i++) {
        if (!check_part(needs, attempt, &parts.items[i], parts.kind))
            return false;
    }
    /* A folder's rename is decided for all that it holds, and no receipt lists that. */
    const char *attribute = is_move && parts.kind == FILE_KIND_FOLDER ? DRAFT_BENEATH : "path";
    for (const struct part *part = parts.items; part < &parts.items[parts.count]; part++) {
        folder_of(needs, part->path)->rights |= action_traits(part->action)->rights;
        draft_permit(&needs->draft, part->action, attribute, part->path, "");
    }
    return true;
}
