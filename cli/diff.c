/* rvm diff: what an update changes. */
#include "cli/screen.h"
#include "supply/vet/changes.h"

static const char help[] =
    "Usage: rvm diff OLD.rvf NEW.rvf [--key PUB]\n\n"
    "Shows what an update changes: new permissions first, then its policy, entry point, base\n"
    "and files. Both must be whole. Runs nothing.\n\n"
    "  --key PUB             require a publisher's signature on both; may be repeated\n";

static bool open_agent(struct container *container, const char *path, const struct key_list *keys,
                       struct error *error)
{
    return container_map(container, path, error) &&
           container_audit(container, keys, false, error) &&
           (container->is_agent ||
            fail(error, ERROR_MANIFEST, "%s describes no agent; compare two that do", path));
}

static void show_side(struct invocation *invocation, const char *side,
                      const struct container *container)
{
    const struct manifest *manifest = &container->manifest;
    struct digest_text identity = digest_name(&container->image.identity);
    cJSON *item = json_add_object(invocation->data, side);
    json_add_string(item, "path", container->path);
    json_add_string(item, "identity", identity.text);
    json_add_string(item, "name", manifest->name);
    json_add_string(item, "version", manifest->version);
    json_add_string(item, "publisher", manifest->publisher);
    json_add_string(item, "keyId",
                    container->has_publisher ? key_id(&container->publisher).text : NULL);
    screen_say(invocation, "%s  %s", side, identity.text);
    screen_say(invocation, "     %s %s, by %s", manifest->name, manifest->version,
               manifest->publisher);
}

static void compare_signers(struct invocation *invocation, const struct container *old,
                            const struct container *new)
{
    bool changed = old->has_publisher != new->has_publisher ||
                   (old->has_publisher && !key_equal(&old->publisher, &new->publisher));
    json_add_bool(invocation->data, "signerChanged", changed);
    if (changed)
        json_add_format(invocation->warnings, NULL, "the signer has changed, from %s to %s",
                        old->has_publisher ? key_id(&old->publisher).text : "none that is named",
                        new->has_publisher ? key_id(&new->publisher).text : "none that is named");
}

static bool same_words(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static const struct permission *find_twin(const struct permissions *among,
                                          const struct permission *one)
{
    for (size_t i = 0; i < among->count; i++) {
        if (among->items[i].class == one->class && same_words(among->items[i].scope, one->scope))
            return &among->items[i];
    }
    return NULL;
}

static bool is_beyond(const struct permission *one, const struct permissions *others)
{
    return one->is_limit ? !permissions_allow(others, &one->limit) : !find_twin(others, one);
}

/* It asks for nothing more, but is a narrower scope, or has another reason. */
static bool is_restated(const struct permission *one, const struct permissions *others)
{
    const struct permission *twin = find_twin(others, one);
    return !is_beyond(one, others) && !(twin && same_words(twin->rationale, one->rationale));
}

static const struct part {
    const char *member;
    const char *title;
    char mark;
    bool (*shows)(const struct permission *one, const struct permissions *others);
} added = {"newPermissions", "new permissions", '+', is_beyond},
  dropped = {"droppedPermissions", "dropped permissions", '-', is_beyond},
  restated = {"restatedPermissions", "narrowed or reworded permissions", '~', is_restated};

static void show_permissions(struct invocation *invocation, const struct part *part,
                             const struct permissions *these, const struct permissions *others)
{
    cJSON *array = json_add_array(invocation->data, part->member);
    for (size_t i = 0; i < these->count; i++) {
        if (part->shows(&these->items[i], others))
            json_add(array, NULL, screen_describe_permission(these, &these->items[i]));
    }
    if (array->child || part == &added)
        command_say(invocation, "%s%s", part->title, array->child ? "" : ": none");
    const cJSON *item;
    cJSON_ArrayForEach (item, array)
        screen_say_permission(invocation, part->mark, item);
}

static void say_change(const struct invocation *invocation, const cJSON *item, bool with_values)
{
    const char *old = json_get_string(item, "old");
    const char *new = json_get_string(item, "new");
    char mark = json_string_is(item, "change", "added") ? '+' : '-';
    screen_say(invocation, "%c %s", old && new ? '~' : mark, json_get_string(item, "name"));
    if (old && (with_values || new))
        screen_say(invocation, "    was  %s", old);
    if (new && (with_values || old))
        screen_say(invocation, "    now  %s", new);
}

/* Takes `changes`. Without `with_values`, what was only added or removed is only named. */
static void show_changes(struct invocation *invocation, const char *member, const char *title,
                         cJSON *changes, bool with_values)
{
    json_add(invocation->data, member, changes);
    command_say(invocation, "%s%s", title, changes->child ? "" : ": the same");
    const cJSON *item;
    cJSON_ArrayForEach (item, changes)
        say_change(invocation, item, with_values);
}

static bool diff(struct invocation *invocation, void *settings, struct error *error)
{
    const struct string_list *key_names = settings;
    AUTO_KEY_LIST struct key_list keys = {0};
    if (!key_list_add_arguments(&keys, key_names, error))
        return false;
    AUTO_CONTAINER struct container old = {0};
    AUTO_CONTAINER struct container new = {0};
    if (!open_agent(&old, invocation->operands.items[0], &keys, error) ||
        !open_agent(&new, invocation->operands.items[1], &keys, error))
        return false;
    AUTO_JSON cJSON *policy = changes_of_policy(&old, &new, error);
    cJSON *files = policy ? changes_of_files(&old, &new, error) : NULL;
    if (!files)
        return false;

    AUTO_PERMISSIONS struct permissions before = {0};
    AUTO_PERMISSIONS struct permissions after = {0};
    permissions_read(&before, &old.manifest);
    permissions_read(&after, &new.manifest);
    show_permissions(invocation, &added, &after, &before);
    show_permissions(invocation, &dropped, &before, &after);
    show_permissions(invocation, &restated, &after, &before);
    show_changes(invocation, "policy", "policy", TAKE(policy), false);
    show_changes(invocation, "entry", "entry point", changes_of_entry(&old, &new), true);
    show_changes(invocation, "base", "base", changes_of_base(&old, &new), true);
    show_changes(invocation, "files", "files", files, false);
    show_side(invocation, "old", &old);
    show_side(invocation, "new", &new);
    compare_signers(invocation, &old, &new);
    json_add_bool(invocation->data, "identical",
                  digest_equal(&old.image.identity, &new.image.identity));
    return true;
}

int verb_diff(int argc, char **argv)
{
    AUTO_STRING_LIST struct string_list keys = {0};
    const struct command command = {.help = help,
                                    .options = {{"key", .values = &keys}},
                                    .min_operands = 2,
                                    .max_operands = 2,
                                    .run = diff};
    return command_main(&command, &keys, argc, argv);
}
