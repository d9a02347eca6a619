#include "cli/screen.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "support/quote.h"
#include "support/text.h"

#define CONTINUED "      | "
#define MIN_COLUMNS 20
#define USUAL_COLUMNS 80
#define WIDEST_CHARACTER 2
#define LAST_ASCII 0x7f

static size_t terminal_columns(FILE *stream)
{
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) < 0)
        return SIZE_MAX;
    return size.ws_col >= MIN_COLUMNS ? size.ws_col : USUAL_COLUMNS;
}

/* Takes as much as surely fits, up to a space if there is one in its second half. */
static struct span take_row(struct reader *text, size_t columns)
{
    struct reader scout = *text;
    size_t to_space = 0;
    for (size_t used = 0; !reader_done(&scout);) {
        size_t length = text->rest.length - scout.rest.length;
        int32_t character = text_take_character(&scout);
        used += character > LAST_ASCII ? WIDEST_CHARACTER : 1;
        if (used > columns)
            return reader_take(text, to_space ? to_space : length);
        if (character == ' ' && used > columns / 2)
            to_space = length + 1;
    }
    return reader_take(text, text->rest.length);
}

static PRINTF_LIKE(2, 0) void print_rows(FILE *stream, const char *format, va_list arguments)
{
    AUTO_FREE char *line = string_format_list(format, arguments);
    AUTO_BUFFER struct buffer safe = {0};
    text_put_safe(&safe, span_of_string(line));

    size_t columns = terminal_columns(stream);
    const char *margin = "";
    for (struct reader rest = reader_of(buffer_span(&safe)); !reader_done(&rest);) {
        struct span row = take_row(&rest, columns - strlen(margin));
        cli_line(stream, "%s%.*s", margin, (int)row.length, (const char *)row.data);
        margin = CONTINUED;
    }
}

void screen_line(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_rows(stream, format, arguments);
    va_end(arguments);
}

void screen_say(const struct invocation *invocation, const char *format, ...)
{
    if (invocation->json || invocation->quiet)
        return;
    va_list arguments;
    va_start(arguments, format);
    print_rows(stdout, format, arguments);
    va_end(arguments);
}

static const char *meaning_of(const struct permission *permission)
{
    switch (permission->class) {
    case CLASS_FILESYSTEM:
        if (!permission->is_limit)
            return "use folders of yours";
        return permission->limit.rights & RIGHT_WRITE ? "read and change a folder of yours"
                                                      : "read a folder of yours";
    case CLASS_NETWORK:
        return "connect to other machines";
    case CLASS_STATE:
        return "keep files between runs";
    case CLASS_PROCESS:
        return "run a command on this host";
    case CLASS_MODEL:
        return "call a model with your credentials";
    case CLASS_MCP:
        return "call the tools of an MCP server";
    case CLASS_MESSAGING:
        return "talk to other agents";
    case CLASS_MEMORY:
    case CLASS_CLOCK:
    case CLASS_RANDOMNESS:
        return "use what every partition has";
    default:
        return "use what rvm never grants";
    }
}

static void add_flag(cJSON *item, const struct permission *permission)
{
    AUTO_BUFFER struct buffer flag = {0};
    uint64_t memory = permission_memory(permission);
    if (permission_is_granted(permission->class)) {
        AUTO_BUFFER struct buffer grant = {0};
        permission_put_grant(&grant, permission, "DIR");
        buffer_put_string(&flag, "--grant ");
        quote_for_shell(&flag, buffer_span(&grant));
    } else if (memory >= MIB) {
        buffer_put_format(&flag, "--memory %" PRIu64 "M", memory / MIB);
    }
    json_add_string(item, "flag", flag.length ? buffer_string(&flag) : NULL);
}

cJSON *screen_describe_permission(const struct permissions *all, const struct permission *one)
{
    cJSON *item = json_new_object();
    json_add_string(item, "class", class_name(one->class));
    json_add_string(item, "meaning", meaning_of(one));
    json_add_string(item, "scope", one->scope);
    json_add_string(item, "rationale", one->rationale);
    if (permission_is_granted(one->class))
        json_add_bool(item, "enforced", !permissions_find_open(all, one->class));
    json_add_string(item, "overBroad", permission_excess(one));
    add_flag(item, one);
    return item;
}

static void say_member(const struct invocation *invocation, const cJSON *permission,
                       const char *name, const char *label)
{
    const char *value = json_get_string(permission, name);
    if (value)
        screen_say(invocation, "    %-10s%s", label, value);
}

void screen_say_permission(const struct invocation *invocation, char mark, const cJSON *permission)
{
    const char *class = json_get_string(permission, "class");
    screen_say(invocation, "%c %s: %s", mark, class, json_get_string(permission, "meaning"));
    say_member(invocation, permission, "scope", "scope");
    say_member(invocation, permission, "rationale", "why");
    say_member(invocation, permission, "overBroad", "too wide");
    if (cJSON_IsFalse(json_get(permission, "enforced")))
        screen_say(invocation, "    %-10snone: it would accept any grant of %s", "limit", class);
    if (mark != '-')
        say_member(invocation, permission, "flag", "to allow");
}

void screen_show_permissions(struct invocation *invocation, const struct manifest *manifest)
{
    AUTO_PERMISSIONS struct permissions permissions = {0};
    permissions_read(&permissions, manifest);
    cJSON *array = json_add_array(invocation->data, "permissions");
    if (permissions.count > 0)
        command_say(invocation, "it asks to (and can do nothing that you do not grant)");
    for (size_t i = 0; i < permissions.count; i++) {
        cJSON *item = screen_describe_permission(&permissions, &permissions.items[i]);
        screen_say_permission(invocation, ' ', json_add(array, NULL, item));
    }
}
