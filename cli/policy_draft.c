#include "cli/policy_draft.h"

#include <stdlib.h>

#include "policy/policy_set.h"
#include "support/quote.h"
#include "support/text.h"

#define MAX_NOTES 100
#define MAX_NOTE_SIZE KIB
/* What is kept of a permit outweighs what is printed, but for a rule's fixed words. */
#define MAX_PERMIT_BYTES (16 * POLICY_MAX_FILE_SIZE)

static void lines_release(struct draft_lines *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        free(lines->items[i]);
    memory_release(&lines->items);
}

void draft_release(struct draft *draft)
{
    lines_release(&draft->grants);
    lines_release(&draft->permits);
    lines_release(&draft->notes);
}

/* True if it is there. Otherwise `place` is where it belongs. */
static bool lines_find(const struct draft_lines *lines, const char *line, size_t *place)
{
    size_t end = lines->count;
    for (*place = 0; *place < end;) {
        size_t middle = *place + (end - *place) / 2;
        int order = strcmp(lines->items[middle], line);
        if (order == 0)
            return true;
        if (order < 0)
            *place = middle + 1;
        else
            end = middle;
    }
    return false;
}

static void lines_insert(struct draft_lines *lines, const char *line, size_t place)
{
    lines->items = memory_grow(lines->items, lines->count, sizeof *lines->items);
    memmove(&lines->items[place + 1], &lines->items[place],
            (lines->count++ - place) * sizeof *lines->items);
    lines->items[place] = string_copy(line);
}

void draft_grant(struct draft *draft, const char *grant)
{
    size_t place;
    if (!draft->is_too_large && !lines_find(&draft->grants, grant, &place))
        lines_insert(&draft->grants, grant, place);
}

/*
 * A permit is kept as the lines ACTION, ATTRIBUTE, ALSO and VALUE, so that one rule's sort
 * together.
 */
void draft_permit(struct draft *draft, enum action action, const char *attribute, struct span value,
                  const char *also)
{
    AUTO_BUFFER struct buffer permit = {0};
    buffer_put_format(&permit, "%s\n%s\n%s\n", action_name(action), attribute, also);
    quote_for_cedar(&permit, value);
    size_t place;
    if (draft->is_too_large || lines_find(&draft->permits, buffer_string(&permit), &place))
        return;
    lines_insert(&draft->permits, buffer_string(&permit), place);
    draft->permit_bytes += permit.length;
    draft->is_too_large = draft->permit_bytes > MAX_PERMIT_BYTES;
}

void draft_note(struct draft *draft, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = string_format_list(format, arguments);
    va_end(arguments);
    AUTO_BUFFER struct buffer note = {0};
    text_put_safe(&note, span_of(text, size_min(strlen(text), MAX_NOTE_SIZE)));
    size_t place;
    if (lines_find(&draft->notes, buffer_string(&note), &place))
        return;
    if (draft->notes.count < MAX_NOTES)
        lines_insert(&draft->notes, buffer_string(&note), place);
    else
        draft->has_more_notes = true;
}

void draft_put_options(struct buffer *out, const struct draft *draft)
{
    for (size_t i = 0; i < draft->grants.count; i++) {
        buffer_put_string(out, i ? " --grant " : "--grant ");
        quote_for_shell(out, span_of_string(draft->grants.items[i]));
    }
}

static const char *value_of(const char *permit)
{
    return strrchr(permit, '\n') + 1;
}

/*
 * Puts the one rule for all the permits that differ from `first` only in value. Returns the next.
 */
static size_t put_rule(struct buffer *out, const struct draft_lines *permits, size_t first)
{
    const char *model = permits->items[first];
    size_t shared = (size_t)(value_of(model) - model);
    struct reader fields = reader_of(span_of(model, shared));
    AUTO_FREE char *action = span_to_string(reader_until(&fields, '\n'));
    AUTO_FREE char *attribute = span_to_string(reader_until(&fields, '\n'));
    AUTO_FREE char *also = span_to_string(reader_until(&fields, '\n'));
    bool is_beneath = !strcmp(attribute, DRAFT_BENEATH);

    buffer_put_format(out, "\npermit (principal, action == Action::\"%s\", resource)\n", action);
    if (*also)
        buffer_put_format(out, "when { %s }\n", also);
    buffer_put_string(out, is_beneath ? "when { resource in [\n" : "when { [\n");
    size_t next = first;
    for (; next < permits->count && !strncmp(permits->items[next], model, shared); next++)
        buffer_put_format(out, "%s    %s%s", next > first ? ",\n" : "", is_beneath ? "File::" : "",
                          value_of(permits->items[next]));
    if (is_beneath)
        buffer_put_string(out, "\n] };\n");
    else
        buffer_put_format(out, "\n].contains(resource.%s) };\n", attribute);
    return next;
}

void draft_put_policy(struct buffer *out, const struct draft *draft, const char *heading)
{
    buffer_put_string(out, "// ");
    text_put_safe(out, span_of_string(heading));
    if (draft->grants.count > 0) {
        buffer_put_string(out, "\n// Give this file to --policy, with these grants:\n//   ");
        draft_put_options(out, draft);
    }
    buffer_put_u8(out, '\n');
    for (size_t i = 0; i < draft->notes.count; i++)
        buffer_put_format(out, "// Note: %s\n", draft->notes.items[i]);
    if (draft->has_more_notes)
        buffer_put_string(out,
                          "// There are more notes; 'rvm witness show' lists every refusal.\n");
    for (size_t next = 0; next < draft->permits.count;)
        next = put_rule(out, &draft->permits, next);
}
