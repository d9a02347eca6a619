#include "cli/witness_page.h"

#include <inttypes.h>

#include "cli/evidence.h"
#include "cli/html.h"
#include "cli/witness_story.h"

#define EMBEDDED(name, bytes) bytes
static const char style[] =
#include "cli/page.inc"
    ;

/* The policy is a second guard: were any markup to slip through, it could load and run nothing. */
static const char opening[] =
    "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
    "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
    "style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'\">\n"
    "<meta name=viewport content=\"width=device-width\">\n";

static void put_verdict(struct buffer *page, const struct audit *audit, enum finding finding,
                        const struct error *problem)
{
    const char *verdict = finding_name(finding);
    buffer_put_format(page, "<p class=\"verdict %s\"><strong>%s</strong> ", verdict, verdict);
    if (finding == FINDING_VALID) {
        buffer_put_format(page,
                          "%" PRIu64 " receipts form one chain from launch to exit, under a "
                          "signed checkpoint.",
                          audit->receipts);
    } else {
        html_text(page, problem->text);
        buffer_put_format(page,
                          "<br>Only the first %" PRIu64 " receipts are signed and linked, and "
                          "only those are shown.",
                          audit->receipts);
    }
    if (json_string_is(audit->exit, "status", WITNESS_INTERRUPTED))
        buffer_put_string(page, "<br>Its supervisor died, and the log was closed afterwards.");
    if (audit->signer_revoked)
        buffer_put_string(page, "<br>The key that signed it has since been revoked.");
    buffer_put_string(page, "</p>\n");
}

static void put_who(struct buffer *page, const struct audit *audit)
{
    const cJSON *launch = audit->launch;
    const cJSON *entry = json_get(audit->description, "entry");
    buffer_put_string(page, "<section><h2>What ran</h2><dl>\n");
    html_fact(page, "Container", json_get(launch, "artifact"));
    html_fact(page, "Publisher", json_get(json_get(launch, "agent"), "publisher"));
    html_fact(page, "Command", json_get(entry, "command"));
    html_fact(page, "Base", json_get(json_get(audit->description, "base"), "name"));
    html_fact(page, "Policy",
              json_get(audit->description, "policy") ?: json_get(launch, "policy_digest"));
    html_fact(page, "Output", json_get(audit->exit, "stdout_sha256"));
    buffer_put_string(page, "</dl></section>\n<section><h2>Where and when</h2><dl>\n");
    html_fact(page, "Host's key", json_get(launch, "issuer_id"));
    html_fact(page, "Partition", json_get(launch, "partition"));
    html_fact(page, "Wall", json_get(launch, "sandbox_backend"));
    html_fact(page, "Virtualization", json_get(audit->claims, "virtualization"));
    html_fact(page, "Waived", json_get(launch, "waived"));
    html_fact(page, "Origin", json_get(audit->claims, "origin"));
    html_fact(page, "Launched", json_get(launch, "issued_at"));
    html_fact(page, "Ended", json_get(audit->exit, "issued_at"));
    html_fact(page, "Status", json_get(audit->exit, "status"));
    html_fact(page, "Exit code", json_get(audit->exit, "exit_code"));
    buffer_put_string(page, "</dl></section>\n");
}

static void put_grants(struct buffer *page, const cJSON *grants)
{
    const cJSON *capabilities = json_get(grants, "capabilities");
    buffer_put_string(page, "<section><h2>Granted at launch</h2>\n");
    if (!cJSON_GetArraySize(capabilities))
        buffer_put_string(page, grants ? "<p class=note>Nothing.</p>"
                                       : "<p class=note>No sound launch.json says.</p>");
    const cJSON *grant;
    cJSON_ArrayForEach (grant, capabilities)
        html_between(page, "<div><code>", cJSON_GetStringValue(grant), "</code></div>\n");
    buffer_put_string(page, "</section>\n");
}

static void put_quotas(struct buffer *page, const struct story *story, const cJSON *limits)
{
    buffer_put_string(page, "<section><h2>Quotas, as the receipts count them</h2>\n"
                            "<table><tr><th>Quota<th>Used<th>Limit at launch</tr>\n");
    for (enum quota quota = 0; quota < QUOTA_COUNT; quota++) {
        if (story->used[quota] == 0 && quota != QUOTA_ACTIONS)
            continue;
        html_between(page, "<tr><td>", quota_name(quota), "</td>");
        buffer_put_format(page, "<td>%" PRIu64 "</td><td>", story->used[quota]);
        size_t unlimited = page->length;
        const cJSON *limit;
        cJSON_ArrayForEach (limit, limits) {
            struct reader text = reader_of(span_of_string(cJSON_GetStringValue(limit) ?: ""));
            if (span_is(reader_until(&text, '='), quota_name(quota)) && text.rest.length)
                html_between(page, "", (const char *)text.rest.data, " ");
        }
        buffer_put_format(page, "%s</td></tr>\n",
                          limits && page->length == unlimited ? "none" : "");
    }
    buffer_put_string(page, "</table></section>\n");
}

static void put_table(struct buffer *page, const char *title, const struct story_table *table)
{
    buffer_put_format(page, "<h2>%s: %" PRIu64 "</h2>\n", title, table->count);
    if (table->count == 0)
        return;
    buffer_put_string(page, "<div class=scroll><table class=log><tr><th>No.<th>Time<th>Result"
                            "<th>Action<th>Resource<th>Details</tr>\n");
    buffer_put(page, buffer_span(&table->rows));
    buffer_put_string(page, "</table></div>\n");
    if (table->count > STORY_MAX_ROWS)
        buffer_put_format(page,
                          "<p class=note>These are the first %d. <code>rvm witness show</code> "
                          "prints them all.</p>\n",
                          STORY_MAX_ROWS);
}

static void put_custody(struct buffer *page, const struct custody *chain)
{
    static const char *const columns[] = {"issued_at", "step", "outcome", "role", "issuer_id"};
    if (chain->count == 0)
        return;
    buffer_put_string(page, "<h2>Before the launch</h2>\n<div class=scroll><table class=log>"
                            "<tr><th>Time<th>Step<th>Result<th>By<th>Key</tr>\n");
    for (size_t i = 0; i < chain->count; i++) {
        buffer_put_string(page, "<tr>");
        for (size_t column = 0; column < COUNT_OF(columns); column++)
            html_between(page, "<td>", json_get_string(chain->links[i].payload, columns[column]),
                         "</td>");
        buffer_put_string(page, "</tr>\n");
    }
    buffer_put_string(page, "</table></div>\n");
}

static void put_measurements(struct buffer *page, const cJSON *claims)
{
    const cJSON *part;
    buffer_put_string(page, claims ? "<h2>Measured</h2><dl>\n" : "<dl>");
    cJSON_ArrayForEach (part, json_get(claims, "rvm_measurements"))
        html_fact(page, part->string, part);
    html_fact(page, "nonce", json_get(claims, "eat_nonce"));
    buffer_put_string(page, "</dl>\n<p class=note>Evidence shows what the holder of the host's key "
                            "asserted. This page is not itself signed: to be sure, run "
                            "<code>rvm witness verify</code> on the run's folder.</p>\n");
}

enum finding witness_page(const char *folder, const struct audit_options *options)
{
    AUTO(story_release) struct story story = {0};
    struct audit_options gathering = *options;
    gathering.visit = story_add;
    gathering.visitor = &story;
    struct error problem;
    AUTO_AUDIT struct audit audit = {0};
    enum finding finding = finding_of(audit_folder(folder, &gathering, &audit, &problem), &problem);
    story.used[QUOTA_EVIDENCE_BYTES] = audit.head.bytes;

    const cJSON *agent = json_get(audit.launch, "agent");
    const cJSON *grants = json_get(audit.description, "grants");
    AUTO_FREE char *title =
        string_format("A run of %s %s", json_get_string(agent, "name") ?: "an agent",
                      json_get_text(agent, "version"));
    AUTO_BUFFER struct buffer page = {0};
    buffer_put_format(&page, "%s<style>\n%s</style>\n", opening, style);
    html_between(&page, "<title>", title, "</title>\n");
    html_between(&page, "<h1>", title, "</h1>\n");
    put_verdict(&page, &audit, finding, &problem);
    buffer_put_string(&page, "<div class=columns>\n");
    put_who(&page, &audit);
    put_grants(&page, grants);
    put_quotas(&page, &story, json_get(grants, "quotas"));
    buffer_put_string(&page, "</div>\n");
    put_table(&page, "Refusals", &story.refusals);
    put_custody(&page, &audit.custody);
    put_table(&page, "Timeline", &story.timeline);
    put_measurements(&page, audit.claims);
    cli_print_document(buffer_span(&page));
    if (finding != FINDING_VALID)
        evidence_complain(folder, &problem);
    return finding;
}
