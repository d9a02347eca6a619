#include "cli/witness_show.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "attest/folder.h"
#include "attest/receipt.h"
#include "cli/evidence.h"
#include "cli/witness_custody.h"
#include "support/clock.h"
#include "support/json_equal.h"
#include "support/text.h"

#define SHOWN_DIGITS 12

/* Shown once at the top, and again only where they change. */
static const char *const common[] = {"partition", "artifact", "policy_digest", "sandbox_backend",
                                     "issuer_id"};
/* Shown first on each line, without their names. */
static const char *const leading[] = {"seq",      "issued_at", "type",     "event",
                                      "decision", "tool_name", "resource", "status"};

static bool is_one_word(const char *text)
{
    for (const char *next = text; *next; next++) {
        if (!isalnum((unsigned char)*next) && !strchr("/._-+:@", *next))
            return false;
    }
    return *text != '\0';
}

/* Objects that one member stands for well enough. --json has them whole. */
static const struct {
    const char *mark; /* a member that tells the kind */
    const char *shown;
    const char *label;
} abridged[] = {
    {"salt", "sha256", "salted"},
    {"signature", "id", "signed"},
    {"partition", "partition", NULL}, /* another partition, labelled with its name */
};

static bool put_abridged(struct buffer *line, const cJSON *object)
{
    for (size_t i = 0; i < COUNT_OF(abridged); i++) {
        const char *shown = json_get_string(object, abridged[i].shown);
        const char *label = abridged[i].label ?: json_get_string(object, "name");
        if (json_get(object, abridged[i].mark) && shown && is_one_word(shown) && label &&
            is_one_word(label)) {
            buffer_put_format(line, "%s(%.*s)", label, SHOWN_DIGITS, shown);
            return true;
        }
    }
    return false;
}

/* Anything but one plain word is quoted, so that a guest's file name cannot pose as a member. */
static void put_value(struct buffer *line, const cJSON *value)
{
    if (cJSON_IsString(value) && is_one_word(value->valuestring))
        buffer_put_string(line, value->valuestring);
    else if (!put_abridged(line, value) && !json_put_canonical(line, value))
        buffer_put_u8(line, '?');
}

static void drop(cJSON *payload, const char *name)
{
    cJSON_DeleteItemFromObjectCaseSensitive(payload, name);
}

static void print_heading(const cJSON *first)
{
    for (size_t i = 0; i < COUNT_OF(common); i++) {
        AUTO_FREE char *text = evidence_text(json_get(first, common[i]));
        cli_line(stdout, "%-17s%s", common[i], text);
    }
    puts("Not verified here: 'rvm witness verify' does that.\n");
}

void witness_put_members(struct buffer *line, const cJSON *members)
{
    for (const cJSON *member = members->child; member; member = member->next) {
        buffer_put_format(line, "%s%s=", line->length ? "  " : "", member->string);
        put_value(line, member);
    }
}

static void print_readable(cJSON *payload, const cJSON *first)
{
    drop(payload, "previousReceiptHash");
    for (size_t i = 0; i < COUNT_OF(common); i++) {
        if (json_equal(json_get(payload, common[i]), json_get(first, common[i])))
            drop(payload, common[i]);
    }
    AUTO_BUFFER struct buffer line = {0};
    for (size_t i = 0; i < COUNT_OF(leading); i++) {
        if (!json_get(payload, leading[i]))
            continue;
        buffer_put_string(&line, line.length ? "  " : "");
        put_value(&line, json_get(payload, leading[i]));
        drop(payload, leading[i]);
    }
    witness_put_members(&line, payload);
    cli_line(stdout, "%s", buffer_string(&line));
}

static void print_link(const cJSON *payload)
{
    static const char *const of_link[] = {"issued_at", "type", "step",
                                          "outcome",   "role", "issuer_id"};
    AUTO_BUFFER struct buffer line = {0};
    buffer_put_u8(&line, '-');
    for (size_t i = 0; i < COUNT_OF(of_link); i++) {
        buffer_put_string(&line, "  ");
        if (json_get(payload, of_link[i]))
            put_value(&line, json_get(payload, of_link[i]));
    }
    if (cJSON_IsObject(json_get(payload, "details")))
        witness_put_members(&line, json_get(payload, "details"));
    cli_line(stdout, "%s", buffer_string(&line));
}

struct showing {
    const struct show_options *options;
    uint64_t since;
    cJSON *first;
    bool any_shown;
    cJSON *custody; /* the links that are wanted, which come before the run's first receipt */
};

static bool matches(const struct string_list *patterns, const char *text)
{
    for (size_t i = 0; text && i < patterns->count; i++) {
        if (fnmatch(patterns->items[i], text, 0) == 0)
            return true;
    }
    return patterns->count == 0;
}

static bool is_wanted(const struct showing *showing, const cJSON *payload)
{
    const struct show_options *options = showing->options;
    const char *type = json_get_text(payload, "type");
    const char *colon = strchr(type, ':');
    const char *action = json_get_string(payload, "tool_name") ?: json_get_string(payload, "event");
    uint64_t issued;
    return (!options->refused || receipt_is_refusal(payload)) &&
           (matches(&options->types, type) || matches(&options->types, colon ? colon + 1 : NULL)) &&
           matches(&options->actions, action ?: json_get_string(payload, "step")) &&
           matches(&options->resources, json_get_string(payload, "resource")) &&
           (!clock_parse_timestamp(json_get_string(payload, "issued_at"), &issued) ||
            issued >= showing->since);
}

static bool gather_custody(struct showing *showing, const char *file, struct error *error)
{
    AUTO(found_custody_release) struct found_custody found = {0};
    if (!witness_custody_read(file, &found, error))
        return false;
    size_t number = 1;
    for (struct reader lines = reader_of(buffer_span(&found.text)); !reader_done(&lines);
         number++) {
        AUTO_JSON cJSON *payload = receipt_peek(reader_until(&lines, '\n'), error);
        if (!payload)
            return fail_within(error, "%s link %zu", file, number);
        if (is_wanted(showing, payload))
            json_add(showing->custody, NULL, TAKE(payload));
    }
    return true;
}

static void print_custody(const struct showing *showing)
{
    const cJSON *link;
    cJSON_ArrayForEach (link, showing->custody)
        print_link(link);
}

static bool show_line(void *context, struct span text, struct error *error)
{
    struct showing *showing = context;
    const struct show_options *options = showing->options;
    AUTO_JSON cJSON *payload = receipt_peek(text, error);
    if (!payload)
        return false;
    if (!showing->first && !options->json) {
        showing->first = json_copy_object(payload);
        print_heading(showing->first);
        print_custody(showing);
    }
    if (!is_wanted(showing, payload))
        return true;
    if (options->json && !options->follow && showing->any_shown)
        putchar(',');
    showing->any_shown = true;
    if (options->json)
        cli_print_json(payload);
    else
        print_readable(payload, showing->first);
    return !options->follow || fflush(stdout) == 0 || fail_errno(error, "cannot print it");
}

static bool parse_since(const char *text, uint64_t *since, struct error *error)
{
    uint64_t ago;
    if (!text || clock_parse_timestamp(text, since))
        return true;
    if (!text_parse_duration(text, &ago, error))
        return fail(error, ERROR_USAGE,
                    "--since: '%s' is neither a duration such as 10m, nor an RFC 3339 time", text);
    uint64_t now = clock_wall();
    *since = now - size_min(ago, now);
    return true;
}

void show_options_release(struct show_options *options)
{
    string_list_release(&options->types);
    string_list_release(&options->actions);
    string_list_release(&options->resources);
}

static void show_custody_alone(const struct showing *showing)
{
    if (showing->options->json) {
        AUTO_JSON cJSON *result = json_new_object();
        json_add(result, "custody", cJSON_Duplicate(showing->custody, true));
        cli_print_json(result);
        return;
    }
    puts("Not verified here: 'rvm witness verify' does that.\n");
    print_custody(showing);
}

static bool show_run(struct showing *showing, const char *folder, struct error *error)
{
    const struct show_options *options = showing->options;
    bool as_one_object = options->json && !options->follow;
    if (as_one_object) {
        fputs("{\"custody\":", stdout);
        cli_print_json(showing->custody);
        puts(",\"receipts\":[");
    }
    uint64_t line;
    bool whole = (options->follow ? folder_follow_lines : folder_each_line)(folder, show_line,
                                                                            showing, &line, error);
    json_release(&showing->first);
    if (as_one_object)
        printf("],\"complete\":%s}\n", whole ? "true" : "false");
    if (!whole && line > 0)
        error_prefix(error, "%s/" WITNESS_RECEIPTS_FILE " line %" PRIu64, folder, line);
    return whole;
}

bool witness_show(const char *path, const struct show_options *options, struct error *error)
{
    AUTO_JSON cJSON *custody = json_new_array();
    struct showing showing = {.options = options, .custody = custody};
    if (!parse_since(options->since, &showing.since, error))
        return false;
    bool alone = witness_custody_is_at(path);
    AUTO_FREE char *kept = string_format("%s/" WITNESS_CUSTODY_FILE, path);
    bool is_readable = gather_custody(&showing, alone ? path : kept, error);
    if (alone && is_readable)
        show_custody_alone(&showing);
    return (alone || show_run(&showing, path, error)) && is_readable;
}
