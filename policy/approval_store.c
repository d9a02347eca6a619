#include "policy/approval_store.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/file.h"
#include "support/home.h"
#include "support/listing.h"

#define FOLDER "approvals"
#define NOTICE_SUFFIX ".request"
#define ANSWER_SUFFIX ".approval"
#define SPENT_SUFFIX ".spent"
#define FILE_MODE (S_IRUSR | S_IWUSR)
#define MAX_NOTICE_SIZE (64 * MIB)
#define MAX_ANSWER_SIZE KIB
#define BOOT_ID_FILE "/proc/sys/kernel/random/boot_id"

static char *path_of(const char *stem, const char *suffix, struct error *error)
{
    AUTO_FREE char *name = string_format(FOLDER "/%s%s", stem, suffix);
    return home_path(name, error);
}

static bool has(const char *stem, const char *suffix)
{
    struct error ignored;
    AUTO_FREE char *path = path_of(stem, suffix, &ignored);
    return path && access(path, F_OK) == 0;
}

static void discard(const char *stem, const char *suffix)
{
    struct error ignored;
    AUTO_FREE char *path = path_of(stem, suffix, &ignored);
    if (path)
        unlink(path);
}

/* path_of, once the folder is there. */
static char *prepare(const char *stem, const char *suffix, struct error *error)
{
    AUTO_FREE char *folder = home_prepare(FOLDER, error);
    return folder && file_make_folders(folder, S_IRWXU, error) ? path_of(stem, suffix, error)
                                                               : NULL;
}

/* Empty where the host does not say. */
static struct buffer boot_id(void)
{
    struct buffer id = {0};
    struct error unknown;
    if (!file_read(BOOT_ID_FILE, KIB, &id, &unknown))
        buffer_truncate(&id, 0);
    return id;
}

static bool publish(const char *stem, const char *suffix, const struct approval *approval,
                    enum file_existing existing, struct error *error)
{
    AUTO_FREE char *path = prepare(stem, suffix, error);
    AUTO_JSON cJSON *json = approval_to_json(approval);
    AUTO_BUFFER struct buffer boot = boot_id();
    json_add_string(json, "boot", buffer_string(&boot));
    json_add_u64(json, "seconds_after_boot", clock_since_boot() / SECOND);
    AUTO_BUFFER struct buffer text = {0};
    json_put_readable(&text, json);
    return path && file_publish(path, buffer_span(&text), FILE_MODE, existing, error);
}

/* An agent decides how often this happens, so it must not make the supervisor wait for the disk. */
bool approval_store_post(const struct approval_request *request, cJSON *notice, struct error *error)
{
    INVARIANT(request->code.text[0]);
    json_add_string(notice, "code", request->code.text);
    json_add_string(notice, "asked_at", clock_timestamp(clock_wall()).text);
    json_add(notice, "request", json_copy_object(request->json));
    AUTO_FREE char *path = prepare(request->code.text, NOTICE_SUFFIX, error);
    AUTO_BUFFER struct buffer text = {0};
    json_put_readable(&text, notice);
    return path && file_replace_unsynced(path, buffer_span(&text), FILE_MODE, error);
}

bool approval_store_is_posted(const struct approval_code *code)
{
    return has(code->text, NOTICE_SUFFIX);
}

void approval_store_withdraw(const struct approval_code *code)
{
    discard(code->text, NOTICE_SUFFIX);
}

cJSON *approval_store_read(const struct signing_key *key, const struct approval_code *code,
                           struct buffer *request, struct error *error)
{
    AUTO_FREE char *path = path_of(code->text, NOTICE_SUFFIX, error);
    if (!path)
        return NULL;
    if (access(path, F_OK) != 0) {
        error_set(error, ERROR_NOT_FOUND,
                  "no request has the code %s: it may have been used, or have expired; 'rvm "
                  "approvals' lists those that wait",
                  code->text);
        return NULL;
    }
    AUTO_JSON cJSON *notice = json_read_file(path, MAX_NOTICE_SIZE, error);
    if (!notice)
        return NULL;
    AUTO_APPROVAL_REQUEST struct approval_request exact =
        approval_request_of(key, cJSON_Duplicate(json_get(notice, "request"), true));
    if (strcmp(exact.code.text, code->text) == 0) {
        buffer_put(request, buffer_span(&exact.canonical));
        return TAKE(notice);
    }
    error_set(
        error, ERROR_VERIFICATION,
        "%s is not the request that was given this code; remove it, and let the agent ask again",
        path);
    return NULL;
}

static bool list_folder(struct listing *listing, struct error *error)
{
    AUTO_FREE char *folder = home_path(FOLDER, error);
    return folder && listing_read_if_any(listing, folder, error);
}

static int compare_times(const void *a, const void *b)
{
    return strcmp(json_get_text(*(cJSON *const *)a, "asked_at"),
                  json_get_text(*(cJSON *const *)b, "asked_at"));
}

cJSON *approval_store_list(const struct signing_key *key, struct error *error)
{
    AUTO_LISTING struct listing listing = {0};
    if (!list_folder(&listing, error))
        return NULL;
    AUTO_FREE cJSON **found = memory_new(listing.count + 1, sizeof(cJSON *));
    size_t count = 0;
    for (size_t i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;
        AUTO_FREE char *stem = string_format("%.*s", APPROVAL_CODE_LENGTH, name);
        struct approval_code code;
        if (!approval_code_parse(stem, &code) || strcmp(&name[strlen(stem)], NOTICE_SUFFIX) != 0)
            continue;
        AUTO_BUFFER struct buffer request = {0};
        struct error unsound;
        cJSON *notice = approval_store_read(key, &code, &request, &unsound);
        if (notice)
            found[count++] = notice;
    }
    qsort(found, count, sizeof(cJSON *), compare_times);
    cJSON *notices = json_new_array();
    for (size_t i = 0; i < count; i++)
        json_add(notices, NULL, found[i]);
    return notices;
}

bool approval_store_give(const struct approval_code *code, const struct approval *approval,
                         struct error *error)
{
    return publish(code->text, ANSWER_SUFFIX, approval, FILE_REPLACE_EXISTING, error);
}

/*
 * The calendar may step back, and so cannot alone say that an approval is in date. Within a boot,
 * the time since that boot can. After it, only a step of more than the lifetime shows.
 */
static bool has_outlived(const struct approval *approval, const cJSON *stored)
{
    const uint64_t lifetime = APPROVAL_LIFETIME / SECOND;
    AUTO_BUFFER struct buffer boot = boot_id();
    uint64_t given;
    if (boot.length > 0 && json_string_is(stored, "boot", buffer_string(&boot)) &&
        json_get_u64(stored, "seconds_after_boot", &given))
        return clock_since_boot() / SECOND >= given + lifetime;
    return approval->expires > clock_wall() / SECOND + 2 * lifetime;
}

bool approval_store_find(const struct approval_code *code, struct approval *approval)
{
    struct error absent;
    AUTO_FREE char *path = path_of(code->text, ANSWER_SUFFIX, &absent);
    AUTO_JSON cJSON *json = path ? json_read_file(path, MAX_ANSWER_SIZE, &absent) : NULL;
    return approval_from_json(json, approval) && !has_outlived(approval, json) &&
           !has(approval_id(approval).text, SPENT_SUFFIX);
}

bool approval_store_spend(const struct approval_code *code, const struct approval *approval,
                          struct error *error)
{
    if (!publish(approval_id(approval).text, SPENT_SUFFIX, approval, FILE_KEEP_EXISTING, error))
        return false;
    discard(code->text, ANSWER_SUFFIX);
    discard(code->text, NOTICE_SUFFIX);
    return true;
}

/* A mark is made after its approval was signed, so it outlasts it. */
void approval_store_prune(void)
{
    AUTO_LISTING struct listing listing = {0};
    struct error ignored;
    if (!list_folder(&listing, &ignored))
        return;
    for (size_t i = 0; i < listing.count; i++) {
        AUTO_FREE char *path = path_of(listing.entries[i]->d_name, "", &ignored);
        struct stat status;
        if (lstat(path, &status) == 0 &&
            (uint64_t)status.st_mtime < (clock_wall() - APPROVAL_LIFETIME) / SECOND)
            unlink(path);
    }
}
