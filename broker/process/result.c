#include "broker/process/result.h"

#include "broker/frame.h"
#include "broker/process/variables.h"
#include "crypto/base64.h"
#include "support/clock.h"
#include "support/text.h"

#define REPLACEMENT_CHARACTER 0xfffd

void result_release(struct result *result)
{
    buffer_release(&result->message);
    buffer_release(&result->output.kept);
    buffer_release(&result->errors.kept);
}

const char *result_status_name(enum process_status status)
{
    static const char *const names[] = {
        [PROCESS_OK] = "ok",
        [PROCESS_EXIT_NONZERO] = "exit_nonzero",
        [PROCESS_DENIED] = "denied",
        [PROCESS_TIMED_OUT] = "timeout",
        [PROCESS_SPAWN_ERROR] = "spawn_error",
        [PROCESS_REQUEST_ERROR] = "request_error",
    };
    return names[status];
}

/* Each NUL, and each byte that is not UTF-8, becomes U+FFFD. True if there was none. */
static bool add_text(cJSON *parent, const char *name, struct span bytes)
{
    AUTO_BUFFER struct buffer text = {0};
    struct reader rest = reader_of(bytes);
    while (!reader_done(&rest)) {
        int32_t character = text_take_character(&rest);
        if (character < 0)
            reader_u8(&rest);
        text_put_character(&text, character > 0 ? (uint32_t)character : REPLACEMENT_CHARACTER);
    }
    json_add_string(parent, name, buffer_string(&text));
    return span_equal(buffer_span(&text), bytes);
}

static void add_stream(cJSON *object, const char *name, const struct capture *capture,
                       bool is_collected)
{
    if (!is_collected) {
        json_add_string(object, name, NULL);
    } else if (!add_text(object, name, buffer_span(&capture->kept))) {
        AUTO_FREE char *exact_name = string_format("%s_base64", name);
        AUTO_FREE char *exact = base64_string(buffer_span(&capture->kept), BASE64_PADDED);
        json_add_string(object, exact_name, exact);
    }
}

static bool is_truncated(const struct result *result)
{
    return result->output.total > result->output.kept.length ||
           result->errors.total > result->errors.kept.length;
}

/* A request that was not allowed learns nothing of the command's settings. */
static void add_terms(cJSON *object, const struct exec_request *exec, const struct permit *permit,
                      bool was_allowed)
{
    json_add_string(object, "network",
                    was_allowed ? program_network_name(exec->program) : "offline");
    json_add_string(object, "working_dir", was_allowed ? permit->folder_path : NULL);
    variables_add_names(object, "env_keys", was_allowed ? permit->variables : NULL);
    cJSON *limits = json_add_object(object, "limits");
    if (!was_allowed)
        return;
    double seconds = (double)exec_request_timeout(exec) / (double)SECOND;
    json_add(limits, "timeout_seconds", cJSON_CreateNumber(seconds));
    program_settings_add_limits(limits, &exec->program->settings);
}

static cJSON *to_json(const struct result *result, struct exec_request *exec,
                      const struct permit *permit, const cJSON *refusal)
{
    cJSON *object = json_new_object();
    json_add_string(object, "status", result_status_name(result->status));
    json_add_bool(object, "ok", result->status == PROCESS_OK);
    AUTO_STRING_LIST struct string_list arguments = {0};
    exec_request_list_arguments(exec, &arguments);
    cJSON *argv = json_add_array(object, "argv");
    for (size_t i = 0; i < arguments.count; i++)
        add_text(argv, NULL, span_of_string(arguments.items[i]));

    if (!refusal)
        json_add_string(object, "reason", result->reason);
    for (const cJSON *each = refusal ? refusal->child : NULL; each; each = each->next)
        json_add_string(object, each->string, each->valuestring);
    add_text(object, "message", buffer_span(&result->message));
    if (result->status == PROCESS_OK || result->status == PROCESS_EXIT_NONZERO)
        json_add_integer(object, "exit_code", result->exit_code);
    else
        json_add_string(object, "exit_code", NULL);

    add_stream(object, "stdout", &result->output, exec->collects);
    add_stream(object, "stderr", &result->errors, exec->collects);
    json_add_u64(object, "duration_ms", result->duration / MILLISECOND);
    json_add_bool(object, "truncated", is_truncated(result));
    add_terms(object, exec, permit, !refusal && result->status != PROCESS_REQUEST_ERROR);
    return object;
}

void result_put(struct buffer *out, const struct result *result, struct exec_request *exec,
                const struct permit *permit, const cJSON *refusal)
{
    AUTO_JSON cJSON *object = to_json(result, exec, permit, refusal);
    AUTO_BUFFER struct buffer body = {0};
    json_put_compact(&body, object);
    buffer_put_u8(&body, '\n');
    frame_put_stream(out, PROCESS_RESULT, buffer_span(&body));

    buffer_truncate(&body, 0);
    buffer_put_u32(&body, result->status);
    buffer_put_u32(&body, (uint32_t)result->exit_code);
    text_put_safe(&body, buffer_span(&result->message));
    if (result->message.length == 0 && is_truncated(result))
        buffer_put_string(&body, "its output was cut at max_output_bytes");
    frame_put_stream(out, PROCESS_END, buffer_span(&body));
}

void result_describe_streams(const struct result *result, cJSON *details)
{
    json_add_u64(details, "duration_ms", result->duration / MILLISECOND);
    json_add_bool(details, "truncated", is_truncated(result));
    json_add_u64(details, "stdout_bytes", result->output.total);
    json_add_u64(details, "stderr_bytes", result->errors.total);
    witness_add_salted(details, "stdout", buffer_span(&result->output.kept));
    witness_add_salted(details, "stderr", buffer_span(&result->errors.kept));
}
