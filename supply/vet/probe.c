#include "supply/vet/probe.h"

#define MAX_SPELLED_FAULTS 10
#define MAX_SEEN 200

/* Where rvforge names the same check, the id is its. */
static const struct {
    const char *name;
    const char *title;
} labels[PROBE_COUNT] = {
    [PROBE_STRUCTURE] = {"structure", "Structure and hashes"},
    [PROBE_SIGNATURES] = {"signatures", "Signatures"},
    [PROBE_CAPABILITIES] = {"capabilities", "Capabilities and scopes"},
    [PROBE_ENTRY] = {"entry-point", "Entry point and libraries"},
    [PROBE_SECRETS] = {"secrets", "No secrets packed"},
    [PROBE_START] = {"clean-installation", "Starts cleanly"},
    [PROBE_REPEAT] = {"deterministic-evaluations", "Same input, same output"},
    [PROBE_REACH] = {"network-monitoring", "What it dials and opens"},
    [PROBE_STARVATION] = {"resource-exhaustion", "Short of memory and time"},
    [PROBE_RECEIPTS] = {"witness-verification", "Receipts match the fixture"},
};

void probe_release(struct probe *check)
{
    buffer_release(&check->detail);
    json_release(&check->seen);
}

static void PRINTF_LIKE(3, 0)
    settle(struct probe *check, enum probe_status status, const char *format, va_list arguments)
{
    if (status != PROBE_FAILED && check->status == PROBE_FAILED)
        return;
    if (check->status != PROBE_FAILED)
        buffer_truncate(&check->detail, 0);
    check->status = status;
    check->faults += status == PROBE_FAILED;
    AUTO_FREE char *text = string_format_list(format, arguments);
    if (check->faults <= MAX_SPELLED_FAULTS)
        buffer_put_format(&check->detail, "%s%.2000s", check->detail.length ? "; " : "", text);
}

void probe_pass(struct probe *check, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    settle(check, PROBE_PASSED, format, arguments);
    va_end(arguments);
}

void probe_skip(struct probe *check, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    settle(check, PROBE_SKIPPED, format, arguments);
    va_end(arguments);
}

void probe_fail(struct probe *check, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    settle(check, PROBE_FAILED, format, arguments);
    va_end(arguments);
}

bool probe_note(struct probe *check, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = string_format_list(format, arguments);
    va_end(arguments);
    if (!check->seen)
        check->seen = json_new_array();
    size_t count = 0;
    const cJSON *line;
    cJSON_ArrayForEach (line, check->seen) {
        if (strcmp(line->valuestring, text) == 0)
            return false;
        count++;
    }
    if (count <= MAX_SEEN)
        json_add_string(check->seen, NULL, count < MAX_SEEN ? text : "and more");
    return true;
}

const char *probe_name(enum probe_id id)
{
    return labels[id].name;
}

const char *probe_status_name(enum probe_status status)
{
    static const char *const names[] = {
        [PROBE_SKIPPED] = "skipped", [PROBE_PASSED] = "pass", [PROBE_FAILED] = "fail"};
    return names[status];
}

cJSON *probe_describe(const struct probe *check, enum probe_id id)
{
    AUTO_BUFFER struct buffer detail = {0};
    buffer_put_string(&detail, check->status == PROBE_SKIPPED ? "not run: " : "");
    buffer_put(&detail, buffer_span(&check->detail));
    if (check->faults > MAX_SPELLED_FAULTS)
        buffer_put_format(&detail, "; and %zu more", check->faults - MAX_SPELLED_FAULTS);
    cJSON *item = json_new_object();
    json_add_string(item, "id", labels[id].name);
    json_add_string(item, "title", labels[id].title);
    json_add_string(item, "status", probe_status_name(check->status));
    json_add_string(item, "detail", buffer_string(&detail));
    if (check->seen)
        json_add(item, "seen", cJSON_Duplicate(check->seen, true));
    return item;
}
