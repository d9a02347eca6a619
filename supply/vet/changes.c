#include "supply/vet/changes.h"

#include <stdlib.h>

#include "policy/policy_set.h"
#include "rvf/contents.h"
#include "support/text.h"

/* Of the table that aligns two policies. Past this, more lines are shown than differ. */
#define MAX_ALIGNMENT_CELLS (4 * MIB)

static cJSON *add_change(cJSON *changes, const char *change, struct span name)
{
    cJSON *item = json_add_object(changes, NULL);
    AUTO_FREE char *text = span_to_string(name);
    json_add_string(item, "change", change);
    if (text)
        json_add_string(item, "name", text);
    else
        json_add_bytes(item, "name", name);
    return item;
}

/* Either value is NULL where there is none. */
static void compare_values(cJSON *changes, const char *name, const char *before, const char *after)
{
    if (before == after || (before && after && strcmp(before, after) == 0))
        return;
    const char *change = before && after ? "changed" : after ? "added" : "removed";
    cJSON *item = add_change(changes, change, span_of_string(name));
    json_add_string(item, "old", before);
    json_add_string(item, "new", after);
}

struct lines {
    struct buffer text;
    struct span *items;
    size_t count;
};

static void lines_release(struct lines *lines)
{
    buffer_release(&lines->text);
    free(lines->items);
}

static bool read_policy(struct lines *lines, const struct container *container, struct error *error)
{
    const struct payload *policy = manifest_payload(&container->manifest, PAYLOAD_POLICY);
    if (policy && policy->length > POLICY_MAX_FILE_SIZE)
        return fail(error, ERROR_POLICY,
                    "%s has a policy of more than %zu MiB, so it cannot be run", container->path,
                    POLICY_MAX_FILE_SIZE / MIB);
    struct error ignored;
    if (policy && !text_decode(container_bytes(container, policy), &lines->text, &ignored))
        buffer_put(&lines->text, container_bytes(container, policy));
    for (struct reader rest = reader_of(buffer_span(&lines->text)); !reader_done(&rest);) {
        lines->items = memory_grow(lines->items, lines->count, sizeof *lines->items);
        lines->items[lines->count++] = reader_until(&rest, '\n');
    }
    return true;
}

/* common[i][j] is the length of the longest sequence that old[i...] and new[j...] share. */
static void align_lines(cJSON *changes, const struct span *old, size_t old_count,
                        const struct span *new, size_t new_count)
{
    size_t width = new_count + 1;
    bool fits = width <= MAX_ALIGNMENT_CELLS / (old_count + 1);
    AUTO_FREE uint32_t *common = fits ? memory_new((old_count + 1) * width, sizeof *common) : NULL;
    for (size_t i = old_count; fits && i-- > 0;) {
        for (size_t j = new_count; j-- > 0;) {
            uint32_t down = common[(i + 1) * width + j];
            uint32_t right = common[i * width + j + 1];
            common[i * width + j] = span_equal(old[i], new[j]) ? common[(i + 1) * width + j + 1] + 1
                                    : down > right             ? down
                                                               : right;
        }
    }
    for (size_t i = 0, j = 0; i < old_count || j < new_count;) {
        if (i < old_count && j < new_count && span_equal(old[i], new[j])) {
            i++;
            j++;
        } else if (j == new_count || (i < old_count && (!fits || common[(i + 1) * width + j] >=
                                                                     common[i * width + j + 1]))) {
            add_change(changes, "removed", old[i++]);
        } else {
            add_change(changes, "added", new[j++]);
        }
    }
}

cJSON *changes_of_policy(const struct container *old, const struct container *new,
                         struct error *error)
{
    AUTO(lines_release) struct lines before = {0};
    AUTO(lines_release) struct lines after = {0};
    if (!read_policy(&before, old, error) || !read_policy(&after, new, error))
        return NULL;
    cJSON *changes = json_new_array();
    /* An empty policy permits nothing, and none permits all that is granted. */
    compare_values(changes, "the policy",
                   manifest_payload(&old->manifest, PAYLOAD_POLICY) ? "it binds every run" : NULL,
                   manifest_payload(&new->manifest, PAYLOAD_POLICY) ? "it binds every run" : NULL);
    align_lines(changes, before.items, before.count, after.items, after.count);
    return changes;
}

/* As JSON, so that one sees where each item ends. NULL for an empty list. */
static char *spell_list(const struct string_list *list)
{
    AUTO_JSON cJSON *holder = json_new_object();
    AUTO_BUFFER struct buffer text = {0};
    string_list_to_json(holder, "list", list);
    json_put_compact(&text, holder->child);
    return list->count > 0 ? string_copy(buffer_string(&text)) : NULL;
}

static void compare_lists(cJSON *changes, const char *name, const struct string_list *old,
                          const struct string_list *new)
{
    AUTO_FREE char *before = spell_list(old);
    AUTO_FREE char *after = spell_list(new);
    compare_values(changes, name, before, after);
}

cJSON *changes_of_entry(const struct container *old, const struct container *new)
{
    const struct run_spec *before = &old->manifest.run;
    const struct run_spec *after = &new->manifest.run;
    cJSON *changes = json_new_array();
    compare_lists(changes, "entry", &before->entry, &after->entry);
    compare_lists(changes, "args", &before->args, &after->args);
    compare_lists(changes, "env", &before->env, &after->env);
    compare_values(changes, "workdir", before->workdir, after->workdir);
    compare_values(changes, "user", before->user, after->user);
    compare_values(changes, "guest", before->guest, after->guest);
    return changes;
}

static char *spell_base(const struct run_spec *run)
{
    return run->base_name
               ? string_format("%s (%s)", digest_name(&run->base_identity).text, run->base_name)
               : NULL;
}

static char *spell_payload(const struct container *container, enum payload_role role)
{
    const struct payload *payload = manifest_payload(&container->manifest, role);
    if (!payload)
        return NULL;
    /* The manifest's digest is only the publisher's word for it. */
    struct digest digest = image_digest(&container->image, container_bytes(container, payload));
    return string_copy(digest_name(&digest).text);
}

cJSON *changes_of_base(const struct container *old, const struct container *new)
{
    static const enum payload_role roles[] = {PAYLOAD_KERNEL, PAYLOAD_STATE};
    cJSON *changes = json_new_array();
    AUTO_FREE char *old_base = spell_base(&old->manifest.run);
    AUTO_FREE char *new_base = spell_base(&new->manifest.run);
    compare_values(changes, "base", old_base, new_base);
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        AUTO_FREE char *before = spell_payload(old, roles[i]);
        AUTO_FREE char *after = spell_payload(new, roles[i]);
        compare_values(changes, payload_role_name(roles[i]), before, after);
    }
    return changes;
}

/* One agent's files. A file's spelling is kept, since it may have any number of names. */
struct side {
    struct contents contents;
    char **spellings; /* by the node's number */
};

static void side_release(struct side *side)
{
    for (size_t i = 0; side->spellings && i < side->contents.tree.node_count; i++)
        free(side->spellings[i]);
    free(side->spellings);
    contents_release(&side->contents);
}

static void put_content(struct buffer *out, const struct contents *contents,
                        const struct tree_node *node)
{
    if (S_ISLNK(node->mode)) {
        buffer_put_string(out, "link to ");
        text_put_escaped(out, buffer_span(&node->content));
    } else if (S_ISREG(node->mode)) {
        const struct contents_file *file = contents_file(contents, node);
        struct digest digest = contents_digest(contents, node);
        buffer_put_format(out, "%zu bytes, %s", file->bytes.length + file->tail.length,
                          digest_name(&digest).text);
    } else if (S_ISDIR(node->mode)) {
        buffer_put_string(out, "folder");
    } else {
        buffer_put_format(out, "special file of type %o, device %ju", node->mode & S_IFMT,
                          (uintmax_t)node->device);
    }
}

/* All that counts about a node but its time and its children. */
static const char *spell_node(struct side *side, const struct tree_node *node)
{
    if (!node || side->spellings[node->number])
        return node ? side->spellings[node->number] : NULL;
    AUTO_BUFFER struct buffer text = {0};
    buffer_put_format(&text, "mode %04o, owner %u:%u, ", node->mode & ALLPERMS, node->owner,
                      node->group);
    for (size_t i = 0; i < node->attribute_count; i++) {
        struct digest value = digest_of(buffer_span(&node->attributes[i].value));
        buffer_put_format(&text, "attribute %s %s, ", node->attributes[i].name,
                          digest_name(&value).text);
    }
    put_content(&text, &side->contents, node);
    return side->spellings[node->number] = string_copy(buffer_string(&text));
}

/* Either node may be NULL. */
static void compare_nodes(cJSON *changes, struct side sides[2], struct buffer *path,
                          const struct tree_node *old, const struct tree_node *new)
{
    compare_values(changes, buffer_string(path), spell_node(&sides[0], old),
                   spell_node(&sides[1], new));
    size_t old_count = old ? old->entry_count : 0;
    size_t new_count = new ? new->entry_count : 0;
    size_t length = path->length;
    for (size_t i = 0, j = 0; i < old_count || j < new_count;) {
        int order = i == old_count   ? 1
                    : j == new_count ? -1
                                     : strcmp(old->entries[i].name, new->entries[j].name);
        buffer_put_format(path, "/%s", order < 0 ? old->entries[i].name : new->entries[j].name);
        compare_nodes(changes, sides, path, order <= 0 ? old->entries[i++].node : NULL,
                      order >= 0 ? new->entries[j++].node : NULL);
        buffer_truncate(path, length);
    }
}

cJSON *changes_of_files(const struct container *old, const struct container *new,
                        struct error *error)
{
    struct side sides[2] = {0};
    cJSON *changes = NULL;
    if (contents_add(&sides[0].contents, old, error) &&
        contents_add(&sides[1].contents, new, error)) {
        AUTO_BUFFER struct buffer path = {0};
        for (size_t i = 0; i < COUNT_OF(sides); i++)
            sides[i].spellings = memory_new(sides[i].contents.tree.node_count, sizeof(char *));
        changes = json_new_array();
        compare_nodes(changes, sides, &path, sides[0].contents.tree.root,
                      sides[1].contents.tree.root);
    }
    side_release(&sides[0]);
    side_release(&sides[1]);
    return changes;
}
