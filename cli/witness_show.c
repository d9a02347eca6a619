#include "cli/witness_show.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "attest/folder.h"
#include "attest/receipt.h"
#include "cli/evidence.h"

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

/* `context` is where the first payload is kept. */
static bool print_readable(void *context, struct span text, struct error *error)
{
    cJSON **first = context;
    AUTO_JSON cJSON *payload = receipt_peek(text, error);
    if (!payload)
        return false;
    if (!*first) {
        *first = json_copy_object(payload);
        print_heading(*first);
    }
    drop(payload, "previousReceiptHash");
    for (size_t i = 0; i < COUNT_OF(common); i++) {
        if (cJSON_Compare(json_get(payload, common[i]), json_get(*first, common[i]), true))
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
    for (const cJSON *member = payload->child; member; member = member->next) {
        buffer_put_format(&line, "  %s=", member->string);
        put_value(&line, member);
    }
    cli_line(stdout, "%s", buffer_string(&line));
    return true;
}

/* `context` says whether an element has been printed. */
static bool print_element(void *context, struct span text, struct error *error)
{
    bool *started = context;
    AUTO_JSON cJSON *payload = receipt_peek(text, error);
    if (!payload)
        return false;
    fputs(*started ? "," : "", stdout);
    *started = true;
    cli_print_json(payload);
    return true;
}

bool witness_show(const char *folder, bool json, struct error *error)
{
    uint64_t line;
    bool whole;
    if (json) {
        bool started = false;
        puts("{\"receipts\":[");
        whole = folder_each_line(folder, print_element, &started, &line, error);
        printf("],\"complete\":%s}\n", whole ? "true" : "false");
    } else {
        AUTO_JSON cJSON *first = NULL;
        whole = folder_each_line(folder, print_readable, &first, &line, error);
    }
    if (!whole && line > 0)
        error_prefix(error, "%s/" WITNESS_RECEIPTS_FILE " line %" PRIu64, folder, line);
    return whole;
}
