#include "cli/witness_story.h"

#include "attest/receipt.h"
#include "attest/report.h"
#include "cli/html.h"
#include "cli/witness_show.h"

#define DATE_LENGTH (sizeof "2026-01-02T" - 1)
#define MAX_CELL 400

/* The members of outcome receipts that count towards a quota. */
static const struct {
    const char *member;
    enum quota quota;
} counters[] = {
    {"bytes_read", QUOTA_READ_BYTES}, {"bytes_written", QUOTA_WRITE_BYTES},
    {"bytes_sent", QUOTA_NET_BYTES},  {"bytes_received", QUOTA_NET_BYTES},
    {"tokens", QUOTA_TOKENS},
};

void story_release(struct story *story)
{
    buffer_release(&story->refusals.rows);
    buffer_release(&story->timeline.rows);
}

static void count(struct story *story, const cJSON *payload)
{
    if (json_string_is(payload, "type", RECEIPT_DECISION)) {
        story->used[receipt_is_refusal(payload) ? QUOTA_REFUSALS : QUOTA_ACTIONS]++;
        story->used[QUOTA_CONNECTIONS] +=
            !receipt_is_refusal(payload) && json_string_is(payload, "tool_name", "net.connect");
    }
    story->used[QUOTA_ACTIONS] += json_string_is(payload, "occasion", REPORT_FOR_AGENT);
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        uint64_t amount;
        uint64_t *used = &story->used[counters[i].quota];
        if (json_get_u64(payload, counters[i].member, &amount))
            *used += size_min(amount, UINT64_MAX - *used);
    }
}

static void put_cell(struct buffer *row, const char *text)
{
    AUTO_FREE char *cut = string_format("%.*s%s", MAX_CELL, text ?: "",
                                        text && strlen(text) > MAX_CELL ? " \u2026" : "");
    html_between(row, "<td>", cut, "</td>");
}

static void put_details(struct buffer *row, const cJSON *payload)
{
    static const char *const told_elsewhere[] = {
        "type",        "seq",           "issued_at",     "issuer_id",     "previousReceiptHash",
        "partition",   "artifact",      "policy_digest", "decision",      "sandbox_backend",
        "tool_name",   "resource",      "event",         "status",        "attachments",
        "log_version", "launch_digest", "report_digest", "agent",         "jail",
        "waived",      "stdin_sha256",  "stdout_sha256", "stderr_sha256",
    };
    AUTO_JSON cJSON *rest = json_copy_object(payload);
    for (size_t i = 0; i < COUNT_OF(told_elsewhere); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(rest, told_elsewhere[i]);
    AUTO_BUFFER struct buffer text = {0};
    witness_put_members(&text, rest);
    put_cell(row, buffer_string(&text));
}

static void add_row(struct story_table *table, const cJSON *payload)
{
    if (table->count++ >= STORY_MAX_ROWS)
        return;
    struct buffer *row = &table->rows;
    struct reader type = reader_of(span_of_string(json_get_string(payload, "type")));
    reader_accept(&type, "rvm:");
    const char *kind = (const char *)type.rest.data;
    const char *deed = json_get_string(payload, "tool_name") ?: json_get_string(payload, "event");
    buffer_put_string(row, receipt_is_refusal(payload) ? "<tr class=refused><td>" : "<tr><td>");
    html_value(row, json_get(payload, "seq"));
    buffer_put_string(row, "</td>");
    /* The audit has parsed the time, so it is long enough. */
    put_cell(row, &json_get_string(payload, "issued_at")[DATE_LENGTH]);
    put_cell(row, json_get_string(payload, "decision") ?: json_get_string(payload, "status"));
    put_cell(row, deed ?: kind);
    put_cell(row, json_get_string(payload, "resource"));
    put_details(row, payload);
    buffer_put_string(row, "</tr>\n");
}

void story_add(void *context, const cJSON *payload)
{
    struct story *story = context;
    count(story, payload);
    add_row(&story->timeline, payload);
    if (receipt_is_refusal(payload))
        add_row(&story->refusals, payload);
}
