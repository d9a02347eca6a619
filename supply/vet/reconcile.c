/* Holds a trial's receipts against what its fixture saw for itself. */
#include <inttypes.h>
#include <stdlib.h>

#include "attest/receipt.h"
#include "supply/vet/trial.h"
#include "support/text.h"

/* A receipt cuts a longer name, so such a file is accounted for by any write in the run. */
#define MAX_COMPARED_PATH 512

/* What the receipts say. The lists are sorted. */
struct account {
    struct string_list touched; /* the paths that it was allowed to change */
    struct string_list opened;  /* those that it opened in order to write */
    struct string_list digests; /* of the files that it wrote */
    bool has_every_digest;

    struct string_list dialled; /* the endpoints and addresses that were allowed */
    uint64_t dials;
    uint64_t tunnels; /* the dials that are said to have been answered */
    uint64_t sent;
    uint64_t received;
    bool has_cut_tunnel;
};

static void account_release(struct account *account)
{
    string_list_release(&account->touched);
    string_list_release(&account->opened);
    string_list_release(&account->digests);
    string_list_release(&account->dialled);
}

static void add_member(struct string_list *list, const cJSON *receipt, const char *name)
{
    const char *value = json_get_string(receipt, name);
    if (value)
        string_list_add(list, value);
}

static void add_decision(struct account *account, const cJSON *receipt)
{
    if (json_string_is(receipt, "tool_name", "net.connect")) {
        add_member(&account->dialled, receipt, "resource");
        add_member(&account->dialled, receipt, "ip");
        account->dials++;
        return;
    }
    bool opens = json_string_is(receipt, "operation", "open") ||
                 json_string_is(receipt, "operation", "create");
    bool writes = json_string_is(receipt, "tool_name", "fs.write") ||
                  json_string_is(receipt, "tool_name", "fs.delete") ||
                  json_lists(json_get(receipt, "actions"), "fs.write");
    if (!writes)
        return;
    add_member(&account->touched, receipt, "resource");
    add_member(&account->touched, receipt, "source");
    add_member(&account->touched, receipt, "target");
    if (opens)
        add_member(&account->opened, receipt, "resource");
    else if (!json_string_is(receipt, "operation", "mkdir"))
        account->has_every_digest = false; /* it may have moved or cut a file since closing it */
}

static void add_outcome(struct account *account, const cJSON *receipt)
{
    uint64_t sent;
    uint64_t received;
    add_member(&account->digests, receipt, "sha256");
    if (json_get(receipt, "sha256_omitted") &&
        !json_string_is(receipt, "sha256_omitted", "private"))
        account->has_every_digest = false;
    if (!json_get_u64(receipt, "bytes_sent", &sent) ||
        !json_get_u64(receipt, "bytes_received", &received))
        return;
    account->tunnels++;
    account->sent += sent;
    account->received += received;
    account->has_cut_tunnel |= !json_string_is(receipt, "ended", "closed");
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void sort(struct string_list *list)
{
    if (list->count > 0)
        qsort(list->items, list->count, sizeof *list->items, by_text);
}

static bool has(const struct string_list *list, const char *text)
{
    return list->count > 0 &&
           bsearch(&text, list->items, list->count, sizeof *list->items, by_text);
}

static void read_account(struct account *account, const struct trial *trial)
{
    account->has_every_digest = json_string_is(trial->result, "status", "exited");
    const cJSON *receipt;
    cJSON_ArrayForEach (receipt, trial->receipts) {
        if (json_string_is(receipt, "type", RECEIPT_OUTCOME))
            add_outcome(account, receipt);
        else if (json_string_is(receipt, "type", RECEIPT_DECISION) &&
                 json_string_is(receipt, "decision", "allow"))
            add_decision(account, receipt);
    }
    sort(&account->touched);
    sort(&account->opened);
    sort(&account->digests);
    sort(&account->dialled);
}

struct digest trial_digest(const struct tree_node *node)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, buffer_span(&node->content));
    for (size_t i = 0; i < node->entry_count; i++) {
        const struct tree_entry *entry = &node->entries[i];
        struct digest child = trial_digest(entry->node);
        hasher_add(&hasher, span_of(entry->name, strlen(entry->name) + 1));
        hasher_add(&hasher, span_of(&entry->node->mode, sizeof entry->node->mode));
        hasher_add(&hasher, span_of(&child, sizeof child));
    }
    return hasher_digest(&hasher);
}

struct comparison {
    const struct trial *trial;
    const struct account *account;
    struct probe *check;
    struct buffer path; /* as a receipt spells it */
};

static void compare_node(struct comparison *comparison, const struct tree_node *before,
                         const struct tree_node *after, bool is_excused);

static void compare_child(struct comparison *comparison, const char *name,
                          const struct tree_node *before, const struct tree_node *after,
                          bool is_excused)
{
    size_t length = comparison->path.length;
    buffer_put_u8(&comparison->path, '/');
    text_put_escaped(&comparison->path, span_of_string(name));
    compare_node(comparison, before, after, is_excused);
    buffer_truncate(&comparison->path, length);
}

/* Either may be NULL. What lies in a folder that was moved `is_excused`. */
static void compare_node(struct comparison *comparison, const struct tree_node *before,
                         const struct tree_node *after, bool is_excused)
{
    const struct account *account = comparison->account;
    const char *label = comparison->trial->label;
    const char *path = buffer_string(&comparison->path);
    bool is_touched = has(&account->touched, path) ||
                      (strlen(path) > MAX_COMPARED_PATH && account->touched.count > 0);
    bool is_same = before && after && before->mode == after->mode &&
                   span_equal(buffer_span(&before->content), buffer_span(&after->content));
    if (!is_same && !is_touched && !is_excused)
        probe_fail(comparison->check, "%s, %s %s with no receipt", label, path,
                   before && after ? "changed"
                   : after         ? "appeared"
                                   : "vanished");
    if (after && after->content.length > 0 && account->has_every_digest &&
        has(&account->opened, path)) {
        struct digest digest = trial_digest(after);
        if (!is_same && !has(&account->digests, digest_hex(&digest).text))
            probe_fail(comparison->check, "%s, %s is not what its receipt says", label, path);
    }
    is_excused |= is_touched && !account->has_every_digest;
    for (size_t i = 0; after && i < after->entry_count; i++) {
        const char *name = after->entries[i].name;
        compare_child(comparison, name, before ? tree_child(before, name) : NULL,
                      after->entries[i].node, is_excused);
    }
    for (size_t i = 0; before && i < before->entry_count; i++) {
        if (!after || !tree_child(after, before->entries[i].name))
            compare_child(comparison, before->entries[i].name, before->entries[i].node, NULL,
                          is_excused);
    }
}

/* The service is asked for the endpoint, or for the address that a local name stands for. */
static bool was_allowed(const struct account *account, const char *target)
{
    const char *host = &target[*target == '['];
    AUTO_FREE char *address =
        string_format("%.*s", (int)strcspn(host, *target == '[' ? "]" : ":"), host);
    return has(&account->dialled, target) || has(&account->dialled, address);
}

static void compare_visits(const struct trial *trial, const struct account *account,
                           struct probe *check)
{
    uint64_t visits = trial->service.visit_count;
    uint64_t received = 0;
    uint64_t sent = 0;
    for (size_t i = 0; i < visits; i++) {
        const struct visit *visit = &trial->service.visits[i];
        received += visit->received;
        sent += visit->sent;
        if (visit->target && !was_allowed(account, visit->target))
            probe_fail(check, "%s, %s was dialled with no receipt", trial->label, visit->target);
    }
    if (visits > account->dials || visits < account->tunnels)
        probe_fail(check, "%s, the service saw %" PRIu64 " connections, but the receipts %" PRIu64,
                   trial->label, visits,
                   visits > account->dials ? account->dials : account->tunnels);
    /* A tunnel that was cut may have lost what was on its way. */
    else if (account->has_cut_tunnel ? received > account->sent || sent < account->received
                                     : received != account->sent || sent != account->received)
        probe_fail(check,
                   "%s, the service took %" PRIu64 " bytes and gave %" PRIu64
                   ", but the receipts say %" PRIu64 " and %" PRIu64,
                   trial->label, received, sent, account->sent, account->received);
}

void trial_reconcile(const struct trial *trial, struct probe *check)
{
    struct span fault = text_trim(buffer_span(&trial->log_fault));
    if (fault.length > 0)
        probe_fail(check, "%s, the log fails: %.*s", trial->label, (int)fault.length,
                   (const char *)fault.data);
    AUTO(account_release) struct account account = {0};
    read_account(&account, trial);
    struct comparison comparison = {trial, &account, check, {0}};
    compare_node(&comparison, trial->before.tree.root, trial->after.tree.root, false);
    buffer_release(&comparison.path);
    compare_visits(trial, &account, check);
}
