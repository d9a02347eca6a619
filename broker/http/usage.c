#include "broker/http/usage.h"

#include "support/json.h"

#define BYTES_A_TOKEN 4
#define MAX_REPORT_SIZE (16 * KIB)

/* The members that hold what a model wrote. */
static const char *const text_keys[] = {
    "content",  "text",    "delta",     "arguments",         "partial_json",
    "thinking", "refusal", "reasoning", "reasoning_content",
};

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint64_t tokens_in(uint64_t bytes)
{
    return (bytes + BYTES_A_TOKEN - 1) / BYTES_A_TOKEN;
}

static uint64_t count_of(const cJSON *report, const char *name)
{
    uint64_t count;
    return json_get_u64(report, name, &count) ? count : 0;
}

static void read_report(struct usage *usage)
{
    struct error ignored;
    AUTO_JSON cJSON *report = json_parse(buffer_span(&usage->report), &ignored);
    /* Anthropic counts cached input apart; OpenAI includes it. */
    uint64_t input =
        larger(count_of(report, "prompt_tokens"),
               count_of(report, "input_tokens") + count_of(report, "cache_creation_input_tokens") +
                   count_of(report, "cache_read_input_tokens"));
    uint64_t output =
        larger(count_of(report, "completion_tokens"), count_of(report, "output_tokens"));
    uint64_t total = larger(count_of(report, "total_tokens"), input + output);
    usage->input = larger(usage->input, input);
    usage->output = larger(usage->output, total - input);
    /* Anthropic's message_start reports before anything is written. */
    bool is_opening = usage->report_depth > 1 && !strcmp(usage->parent, "message");
    if (total > 0 && !is_opening)
        usage->is_final = true;
}

/* Anything deeper, such as a tool call's arguments, is the model's to make up. */
static bool begins_report(const struct usage *usage)
{
    bool in_envelope = !strcmp(usage->parent, "response") || !strcmp(usage->parent, "message");
    return !strcmp(usage->key, "usage") &&
           (usage->depth == 1 || (usage->depth == 2 && in_envelope));
}

static void end_string(struct usage *usage)
{
    usage->in_string = false;
    for (size_t i = 0; *usage->key && i < COUNT_OF(text_keys); i++) {
        if (!strcmp(usage->key, text_keys[i]))
            usage->text_seen += tokens_in(usage->string_length);
    }
}

static void scan_string(struct usage *usage, uint8_t byte)
{
    if (byte == '"' && !usage->escaped) {
        end_string(usage);
        return;
    }
    usage->escaped = byte == '\\' && !usage->escaped;
    if (usage->string_length < sizeof usage->string - 1)
        usage->string[usage->string_length] = (char)byte;
    usage->string_length++;
}

static void open_value(struct usage *usage, uint8_t bracket)
{
    if (bracket == '{' && !usage->report_depth && begins_report(usage)) {
        usage->report_depth = usage->depth;
        buffer_truncate(&usage->report, 0);
        buffer_put_u8(&usage->report, bracket);
    }
    usage->depth++;
    *usage->key = '\0';
}

static void close_value(struct usage *usage)
{
    usage->depth--;
    if (usage->report_depth && usage->depth == usage->report_depth) {
        read_report(usage);
        usage->report_depth = 0;
    }
}

static void scan_structure(struct usage *usage, uint8_t byte)
{
    if (byte == '{' || byte == '[') {
        open_value(usage, byte);
    } else if (byte == '}' || byte == ']') {
        close_value(usage);
    } else if (byte == '"') {
        usage->in_string = true;
        usage->string_length = 0;
        memset(usage->string, 0, sizeof usage->string);
    } else if (byte == ':') {
        memcpy(usage->key, usage->string, sizeof usage->key);
        if (usage->depth == 1)
            memcpy(usage->parent, usage->string, sizeof usage->parent);
    } else if (byte == ',') {
        *usage->key = '\0';
    }
}

void usage_scan(struct usage *usage, struct span bytes)
{
    for (size_t i = 0; i < bytes.length; i++) {
        uint8_t byte = bytes.data[i];
        if (usage->report_depth && usage->report.length < MAX_REPORT_SIZE)
            buffer_put_u8(&usage->report, byte);
        if (usage->in_string)
            scan_string(usage, byte);
        else if (usage->depth > 0 || byte == '{') /* between documents is the events' framing */
            scan_structure(usage, byte);
    }
}

void usage_release(struct usage *usage)
{
    buffer_release(&usage->report);
}

struct tokens usage_total(const struct usage *usage, size_t request_size, uint64_t output_limit,
                          bool reply_is_whole)
{
    struct tokens tokens = {usage->input, usage->output, .estimated = !usage->is_final};
    if (usage->is_final)
        return tokens;
    if (tokens.input == 0)
        tokens.input = tokens_in(request_size);
    tokens.output = larger(tokens.output, usage->text_seen);
    /* The server may have written on, unseen, as far as it was allowed to. */
    if (!reply_is_whole || usage->text_seen == 0)
        tokens.output = larger(tokens.output, output_limit);
    return tokens;
}
