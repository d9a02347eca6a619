#include "partition/notices.h"

#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "partition/call_name_x86.h"
#include "policy/permission.h"
#include "policy/reason.h"
#include "support/text.h"

#define MAX_LINE 4096
#define MAX_REFUSALS_SAID 20
#define MAX_TROUBLES_SAID 40
#define MAX_NAME_SAID 512
#define KERNEL_LOG_TAIL (4 * KIB)

void notices_release(struct notices *notices)
{
    buffer_release(&notices->kernel_log);
}

static void store_line(struct transcript *transcript, const char *line)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_put_string(&text, "rvm: ");
    text_put_safe(&text, span_of_string(line));
    buffer_put_u8(&text, '\n');
    struct error nowhere_to_say;
    bool stored =
        transcript_add(transcript, TRANSCRIPT_STDERR, buffer_span(&text), &nowhere_to_say);
    (void)stored;
}

static PRINTF_LIKE(2, 3) void say(const struct notices *notices, const char *format, ...)
{
    char line[MAX_LINE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (notices->transcript)
        store_line(notices->transcript, line);
    else
        notices->say(line);
}

static struct span shortened(struct span name)
{
    return span_of(name.data, size_min(name.length, MAX_NAME_SAID));
}

/* While the guest runs, a reader that has stalled must not stop the timeout and the signals. */
static bool stderr_has_room(void)
{
    struct pollfd stream = {.fd = STDERR_FILENO, .events = POLLOUT};
    return poll(&stream, 1, 0) == 1;
}

static const char *meaning_of(const char *code)
{
    for (enum reason reason = 0; reason < REASON_COUNT; reason++) {
        if (!strcmp(code, reason_name(reason)))
            return reason_meaning(reason);
    }
    return code;
}

void notices_refusal(struct notices *notices, const struct decision_receipt *receipt)
{
    notices->refusals++;
    /* Someone must hear of each request that waits for them. */
    bool held = json_get(receipt->details, "held");
    if ((notices->refusals_said >= MAX_REFUSALS_SAID && !held) || !stderr_has_room())
        return;
    notices->refusals_said++;

    AUTO_BUFFER struct buffer line = {0};
    buffer_put_format(&line, "%s %s of ", held ? "holding" : "refused", receipt->tool_name);
    text_put_safe(&line, shortened(receipt->resource));
    buffer_put_format(&line, " (%s check", receipt->check);
    const char *rule = json_get_string(receipt->details, "rule");
    if (rule)
        buffer_put_format(&line, ", rule %.*s", MAX_NAME_SAID, rule);
    buffer_put_format(&line, "): %s", meaning_of(receipt->reason));
    const char *code = json_get_string(receipt->details, "approval_code");
    if (code)
        buffer_put_format(&line, "; to give it, run 'rvm allow-once %s'", code);
    say(notices, "%s", buffer_string(&line));
}

void notices_trouble(struct notices *notices, const char *line)
{
    if (notices->troubles_said >= MAX_TROUBLES_SAID || !stderr_has_room())
        return;
    notices->troubles_said++;
    say(notices, "%.*s", MAX_NAME_SAID, line);
}

void notices_missing_call(struct notices *notices, uint32_t number)
{
    if (notices->missing_call_count < NOTICES_MAX_CALLS)
        notices->missing_calls[notices->missing_call_count++] = number;
}

void notices_out_of_memory_kill(struct notices *notices, struct span name)
{
    if (notices->kill_count < NOTICES_MAX_KILLS)
        snprintf(notices->killed[notices->kill_count++], NOTICES_NAME_SIZE, "%.*s",
                 (int)name.length, (const char *)name.data);
}

void notices_kernel_log(struct notices *notices, struct span more)
{
    struct buffer *log = &notices->kernel_log;
    buffer_put(log, more);
    if (log->length > KERNEL_LOG_TAIL)
        buffer_drop_front(log, log->length - KERNEL_LOG_TAIL);
}

static bool has_every_class(const struct class_set *set)
{
    for (enum capability_class each = 0; each < CLASS_COUNT; each++) {
        if (!set->has[each])
            return false;
    }
    return true;
}

void notices_failure(struct notices *notices, const struct class_set *declared,
                     const struct grants *grants)
{
    /* That tells nothing of its needs. The containers of `rvm shell` and `rvm agent` do it. */
    if (has_every_class(declared))
        return;
    for (enum capability_class each = 0; each < CLASS_COUNT; each++)
        notices->ungranted.has[each] = declared->has[each] && permission_is_granted(each);
    for (size_t i = 0; i < grants->count; i++)
        notices->ungranted.has[grants->items[i].class] = false;
}

void notices_record(const struct notices *notices, cJSON *details)
{
    json_add_u64(details, "refusals", notices->refusals);
    cJSON *calls = json_add_array(details, "missing_calls");
    for (size_t i = 0; i < notices->missing_call_count; i++)
        json_add_string(calls, NULL, call_name_of(notices->missing_calls[i]).text);
    cJSON *kills = json_add_array(details, "out_of_memory_kills");
    for (size_t i = 0; i < notices->kill_count; i++)
        json_add_string(kills, NULL, notices->killed[i]);
}

static void say_kills(const struct notices *notices)
{
    AUTO_BUFFER struct buffer names = {0};
    for (size_t i = 0; i < notices->kill_count; i++)
        buffer_put_format(&names, "%s%s", i ? ", " : "", notices->killed[i]);
    say(notices, "the guest ran out of memory and killed %s; give it more with --memory",
        buffer_string(&names));
}

static void say_missing_calls(const struct notices *notices)
{
    AUTO_BUFFER struct buffer names = {0};
    for (size_t i = 0; i < notices->missing_call_count; i++)
        buffer_put_format(&names, "%s%s", i ? ", " : "",
                          call_name_of(notices->missing_calls[i]).text);
    bool several = notices->missing_call_count > 1;
    say(notices, "the micro kernel lacks the system call%s %s; --guest linux has %s",
        several ? "s" : "", buffer_string(&names), several ? "them" : "it");
}

static void say_ungranted(const struct notices *notices)
{
    AUTO_BUFFER struct buffer names = {0};
    class_set_put(&names, &notices->ungranted, ", ");
    if (names.length)
        say(notices,
            "the agent failed, perhaps for want of what it declares and was not granted: %s; "
            "'rvm inspect' on its container gives the --grant for each",
            buffer_string(&names));
}

static void say_kernel_log(const struct notices *notices)
{
    struct reader log = reader_of(buffer_span(&notices->kernel_log));
    while (!reader_done(&log)) {
        AUTO_BUFFER struct buffer line = {0};
        struct span text = reader_until(&log, '\n');
        /* Linux ends its lines as for a terminal. */
        if (text.length && text.data[text.length - 1] == '\r')
            text.length--;
        text_put_safe(&line, text);
        if (line.length)
            say(notices, "guest kernel: %s", buffer_string(&line));
    }
}

void notices_close(struct notices *notices, const struct ending *ending, const char *evidence)
{
    if (notices->refusals > notices->refusals_said && evidence)
        say(notices, "%" PRIu64 " more refusals; 'rvm witness show %s' lists them all",
            notices->refusals - notices->refusals_said, evidence);
    if (notices->kill_count)
        say_kills(notices);
    /* Programs probe for calls that they can do without, so a run that succeeds stays quiet. */
    if (notices->missing_call_count && (ending->exit_code != 0 || notices->interactive))
        say_missing_calls(notices);
    /* A status may be the agent's answer, and nothing was refused: so only a person is told. */
    if (notices->interactive)
        say_ungranted(notices);
    if (!strcmp(ending->status, "failed"))
        say_kernel_log(notices);
    if (ending->message[0])
        say(notices, "%s", ending->message);
    if (notices->interactive && evidence)
        say(notices, "evidence: %s", evidence);
}
