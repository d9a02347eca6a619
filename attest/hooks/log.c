#include "attest/hooks/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attest/hooks/chain.h"
#include "attest/receipt.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/home.h"

#define LOGS "log"
#define DRAFTS "draft"

static int take_turn(const char *home, struct error *error)
{
    AUTO_FREE char *path = string_format("%s/lock", home);
    int lock = file_lock(path, error);
    if (lock >= 0 || error->system_code != ENOENT)
        return lock;
    return file_make_folders(home, S_IRWXU, error) ? file_lock(path, error) : -1;
}

static bool add_decisions(struct hook_chain *chain, const struct hook_entry *entry,
                          struct error *error)
{
    for (const cJSON *each = entry->decisions->child; each; each = each->next) {
        if (!hook_chain_add(chain, RECEIPT_DECISION, each, error))
            return false;
    }
    return hook_chain_commit(chain, entry->exit_code, NULL, error);
}

static bool attach_policy(const char *folder, const struct hook_entry *entry, cJSON *attachments,
                          struct error *error)
{
    AUTO_FREE char *part = string_format("%s/" WITNESS_POLICY_FOLDER, folder);
    if (!file_make_folders(part, S_IRWXU, error))
        return false;
    for (size_t i = 0; i < entry->policy_file_count; i++) {
        const struct witness_file *file = &entry->policy_files[i];
        AUTO_FREE char *name = string_format(WITNESS_POLICY_FOLDER "/%s", file->name);
        AUTO_FREE char *path = string_format("%s/%s", folder, name);
        struct digest digest = digest_of(file->bytes);
        json_add_string(attachments, name, digest_name(&digest).text);
        if (!file_replace_unsynced(path, file->bytes, S_IRUSR | S_IWUSR, error))
            return false;
    }
    return true;
}

/* Puts the log that `current` names in its place. A hook may have been killed just before that. */
static bool install_draft(const char *home, const char *current, struct error *error)
{
    char target[PATH_MAX] = "";
    if (readlink(current, target, sizeof target - 1) < 0)
        return fail_errno(error, "cannot read the link %s", current);
    AUTO_FREE char *draft = string_format("%s/" DRAFTS "/%s", home, basename(target));
    AUTO_FREE char *folder = string_format("%s/%s", home, target);
    return rename(draft, folder) == 0 || fail_errno(error, "cannot create %s", folder);
}

/* The link moves first, so that no log stands among the others without having been the current. */
static bool make_current(const char *home, const char *current, const char *name,
                         struct error *error)
{
    AUTO_FREE char *logs = string_format("%s/" LOGS, home);
    AUTO_FREE char *target = string_format(LOGS "/%s", name);
    AUTO_FREE char *link = string_format("%s/" DRAFTS "/%s.link", home, name);
    return file_make_folders(logs, S_IRWXU, error) &&
           ((symlink(target, link) == 0 && rename(link, current) == 0) ||
            fail_errno(error, "cannot create the link %s", current)) &&
           install_draft(home, current, error);
}

/* They sort by time, and have no character that a filesystem or scp minds. */
static char *name_log(const struct partition_id *id)
{
    struct timestamp now = clock_timestamp(clock_wall());
    for (char *colon; (colon = strchr(now.text, ':'));)
        *colon = '-';
    return string_format("%s-%.8s", now.text, id->text);
}

static bool begin(const char *home, const char *current, const struct hook_entry *entry,
                  const cJSON *previous, struct error *error)
{
    AUTO_HOOK_CHAIN struct hook_chain chain = HOOK_CHAIN_EMPTY;
    chain.key = *entry->key;
    chain.partition = witness_new_partition_id();
    if (entry->policy)
        chain.head.policy_digest = digest_name(entry->policy);
    AUTO_FREE char *name = name_log(&chain.partition);
    AUTO_FREE char *draft = string_format("%s/" DRAFTS "/%s", home, name);

    AUTO_JSON cJSON *launch = json_new_object();
    json_add_string(launch, "decision", "allow");
    json_add_integer(launch, "log_version", RECEIPT_HOOK_LOG_VERSION);
    if (previous->child)
        json_add(launch, HOOK_LOG_PREVIOUS, json_copy_object(previous));
    return attach_policy(draft, entry, json_add_object(launch, "attachments"), error) &&
           hook_chain_open(&chain, draft, O_CREAT, error) &&
           hook_chain_add(&chain, RECEIPT_LAUNCH, launch, error) &&
           add_decisions(&chain, entry, error) && make_current(home, current, name, error);
}

/* Why the entry belongs in another log, or NULL. */
static const char *reason_to_end(const struct hook_chain *chain, const struct hook_entry *entry)
{
    struct digest_text policy =
        entry->policy ? digest_name(entry->policy) : (struct digest_text){0};
    if (!key_equal(&chain->key.public_key, &entry->key->public_key))
        return "key_changed";
    if (strcmp(chain->head.policy_digest.text, policy.text) != 0)
        return "policy_changed";
    return chain->head.tree.size >= HOOK_LOG_MAX_RECEIPTS ? "full" : NULL;
}

static void describe_previous(cJSON *previous, const struct hook_chain *chain, const char *reason)
{
    const struct log_head *head = &chain->head;
    json_add_string(previous, "reason", reason);
    position_add(previous, "log",
                 &(struct log_position){chain->partition, head->tree.size - 1, head->last_line});
}

/* `previous` gets members if the current log cannot take the entry, and says why. */
static bool carry_on(const char *current, const struct hook_entry *entry, cJSON *previous,
                     struct error *error)
{
    AUTO_HOOK_CHAIN struct hook_chain chain = HOOK_CHAIN_EMPTY;
    if (!hook_chain_open(&chain, current, 0, error) ||
        !hook_chain_resume(&chain, entry->key, error)) {
        if (error->kind == ERROR_IO)
            return false;
        /* It is left as it was found, for a verifier to judge. */
        describe_previous(previous, &chain, error->kind == ERROR_KEY ? "key_gone" : "damaged");
        return true;
    }
    const char *reason = reason_to_end(&chain, entry);
    if (!reason)
        return add_decisions(&chain, entry, error);
    if (!hook_chain_commit(&chain, 0, reason, error))
        return false;
    describe_previous(previous, &chain, reason);
    return true;
}

static bool add_in(const char *home, const struct hook_entry *entry, struct error *error)
{
    AUTO_FD int lock = take_turn(home, error);
    if (lock < 0)
        return false;
    AUTO_FREE char *current = string_format("%s/current", home);
    AUTO_JSON cJSON *previous = json_new_object();
    struct stat status;
    struct error no_draft;
    bool has_log = access(current, F_OK) == 0 || install_draft(home, current, &no_draft) ||
                   lstat(current, &status) == 0;
    if (has_log && !carry_on(current, entry, previous, error))
        return false;
    return (has_log && !previous->child) || begin(home, current, entry, previous, error);
}

bool hook_log_add(const struct hook_entry *entry, struct error *error)
{
    AUTO_FREE char *home = home_path(HOOK_FOLDER, error);
    return home && (add_in(home, entry, error) ||
                    fail_within(error, "its receipt cannot be written in %s", home));
}
