/* Loading policies. policy_check.c applies them. */
#include "policy/policy_set.h"

#include <limits.h>
#include <string.h>

#include "attest/measure.h"
#include "policy/cedar/evaluate.h"
#include "policy/cedar/report.h"
#include "policy/vocabulary.h"
#include "support/file.h"
#include "support/json.h"
#include "support/suggest.h"
#include "support/text.h"

#define MAX_RULE_ID 128
#define MAX_OPERATOR_FILES 16

_Static_assert(PACK_MAX_COUNT + MAX_OPERATOR_FILES + 1 <= POLICY_MAX_FILES,
               "a set has room for the packs, the operator's files and the publisher's");

void policy_set_release(struct policy_set *set)
{
    arena_release(&set->arena);
    set->count = 0;
}

/* A misspelt @approval would permit without asking, so it is not passed over as a remark. */
static void check_annotation(struct cedar_report *report, const struct cedar_policy *policy,
                             const struct cedar_annotation *annotation)
{
    struct span value = annotation->value;
    if (span_is(annotation->name, "id")) {
        if (value.length == 0 || value.length > MAX_RULE_ID || span_has(value, '\0'))
            cedar_report(report, annotation->offset,
                         "give @id a name of 1 to %d bytes, with no NUL", MAX_RULE_ID);
    } else if (span_is(annotation->name, "approval")) {
        if (policy->forbids)
            cedar_report(report, annotation->offset,
                         "no approval lifts a forbid; put @approval on a permit");
    } else {
        struct suggestion suggestion = {.typed = annotation->name};
        suggestion_offer(&suggestion, "approval");
        struct span name = annotation->name;
        if (suggestion.closest || span_contains(name, "pprov"))
            cedar_report(report, annotation->offset,
                         "unknown annotation '%.*s'; did you mean 'approval'?", CEDAR_QUOTE(name));
    }
}

_Static_assert(ACTION_COUNT <= sizeof(unsigned) * CHAR_BIT, "a rule has a bit for each action");

static unsigned actions_of(const struct cedar_policy *policy, struct arena *arena)
{
    unsigned actions = 0;
    for (enum action action = 0; action < ACTION_COUNT; action++) {
        struct cedar_uid uid = vocabulary_action(action);
        if (cedar_may_apply(policy, &uid, vocabulary_resource_type(action), arena))
            actions |= 1U << action;
    }
    return actions;
}

static struct policy_rule make_rule(const struct cedar_policy *policy, const char *file_name,
                                    struct arena *arena)
{
    const struct cedar_annotation *id = cedar_annotation(policy, span_of_string("id"));
    AUTO_FREE char *place = id ? NULL : string_format("%s:%u", file_name, policy->line);
    return (struct policy_rule){
        .cedar = policy,
        .id = arena_string(arena, id ? id->value : span_of_string(place)),
        .needs_approval = cedar_annotation(policy, span_of_string("approval")) != NULL,
        .actions = actions_of(policy, arena),
    };
}

static bool make_rules(struct policy_file *file, const struct cedar_source *source,
                       struct arena *arena, struct error *error)
{
    const struct cedar_policy *first;
    if (!cedar_parse(source, arena, &first, error))
        return false;
    /* Packs are fixed when rvm is built, and the tests check them, so no launch need. */
    if (file->author != POLICY_PACK &&
        !schema_check(&vocabulary_schema, source, first, file->author == POLICY_OPERATOR, error))
        return false;

    for (const struct cedar_policy *policy = first; policy; policy = policy->next)
        file->rule_count++;
    struct policy_rule *rules = arena_new(arena, file->rule_count, sizeof *rules);
    file->rules = rules;
    struct cedar_report report = {.source = source, .error = error};
    for (const struct cedar_policy *policy = first; policy; policy = policy->next) {
        for (const struct cedar_annotation *each = policy->annotations;
             each && file->author != POLICY_PACK; each = each->next)
            check_annotation(&report, policy, each);
        *rules++ = make_rule(policy, file->name, arena);
    }
    return !report.failed;
}

static bool add(struct policy_set *set, struct policy_file file, const struct cedar_source *source,
                struct error *error)
{
    INVARIANT(set->count < POLICY_MAX_FILES);
    if (!make_rules(&file, source, &set->arena, error))
        return false;
    file.origin = arena_string(&set->arena, span_of_string(source->origin));
    size_t place = set->count++;
    for (; place > 0 && strcmp(set->files[place - 1].name, file.name) > 0; place--)
        set->files[place] = set->files[place - 1];
    set->files[place] = file;
    return true;
}

bool policy_set_add_packs(struct policy_set *set, const char *const *disabled,
                          size_t disabled_count, struct error *error)
{
    bool skipped[PACK_MAX_COUNT] = {0};
    for (size_t i = 0; i < disabled_count; i++) {
        const struct pack *pack = pack_find(disabled[i], error);
        if (!pack)
            return false;
        skipped[pack - pack_list] = true;
    }
    for (size_t i = 0; pack_list[i].name; i++) {
        struct policy_file file = {
            .author = POLICY_PACK, .name = pack_list[i].file_name, .stored = pack_list[i].text};
        if (!skipped[i] && !add(set, file, &(struct cedar_source){file.name, file.stored}, error))
            return false;
    }
    return true;
}

static const char *name_next_file(struct policy_set *set, enum policy_author author,
                                  struct error *error)
{
    size_t number = 1;
    for (size_t i = 0; i < set->count; i++)
        number += set->files[i].author == author;
    if (number == 1)
        return author == POLICY_OPERATOR ? "policy.cedar" : "publisher.cedar";
    if (author != POLICY_OPERATOR || number > MAX_OPERATOR_FILES) {
        error_set(error, ERROR_POLICY, "there are more than %d policy files; join them into one",
                  author == POLICY_OPERATOR ? MAX_OPERATOR_FILES : 1);
        return NULL;
    }
    AUTO_FREE char *name = string_format("policy-%zu.cedar", number);
    return arena_string(&set->arena, span_of_string(name));
}

bool policy_set_add(struct policy_set *set, enum policy_author author, const char *origin,
                    struct span stored, struct error *error)
{
    INVARIANT(author != POLICY_PACK);
    const char *name = name_next_file(set, author, error);
    return name ? policy_set_add_named(set, author, name, origin, stored, error)
                : fail_within(error, "%s", origin);
}

bool policy_set_add_named(struct policy_set *set, enum policy_author author, const char *name,
                          const char *origin, struct span stored, struct error *error)
{
    if (stored.length > POLICY_MAX_FILE_SIZE)
        return fail(error, ERROR_POLICY, "%s: a policy is at most %zu MiB; shorten it", origin,
                    POLICY_MAX_FILE_SIZE / MIB);
    struct policy_file file = {.author = author, .name = name};
    AUTO_BUFFER struct buffer text = {0};
    if (!text_decode(stored, &text, error)) {
        error->kind = ERROR_POLICY;
        return fail_within(error, "%s", origin);
    }
    file.stored = arena_copy(&set->arena, stored);
    struct cedar_source source = {origin, arena_copy(&set->arena, buffer_span(&text))};
    return add(set, file, &source, error);
}

bool policy_set_add_file(struct policy_set *set, enum policy_author author, const char *path,
                         struct error *error)
{
    AUTO_BUFFER struct buffer stored = {0};
    if (!file_read(path, POLICY_MAX_FILE_SIZE, &stored, error))
        return fail_advising(error, "give --policy a file of Cedar rules");
    return policy_set_add(set, author, path, buffer_span(&stored), error);
}

struct digest policy_set_digest(const struct policy_set *set)
{
    AUTO_JSON cJSON *files = json_new_array();
    for (size_t i = 0; i < set->count; i++) {
        struct digest digest = digest_of(set->files[i].stored);
        measure_add_policy_file(files, set->files[i].name, &digest);
    }
    return measure_policy(files);
}

const struct policy_rule *policy_set_find_rule(const struct policy_set *set, const char *rule)
{
    for (size_t i = 0; i < set->count; i++) {
        for (size_t j = 0; j < set->files[i].rule_count; j++) {
            if (set->files[i].rules[j].id == rule)
                return &set->files[i].rules[j];
        }
    }
    return NULL;
}

struct span policy_set_approval_note(const struct policy_set *set, const char *rule)
{
    const struct policy_rule *found = policy_set_find_rule(set, rule);
    return found && found->needs_approval
               ? cedar_annotation(found->cedar, span_of_string("approval"))->value
               : span_of_string("");
}
