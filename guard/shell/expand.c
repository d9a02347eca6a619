/* Expanding a word, after POSIX's "Word Expansions". What is not known becomes a gap. */
#include <ctype.h>

#include "guard/shell/walk.h"
#include "support/text.h"

#define FIELD_COST 64

/* The fields that a word is making. */
struct fields {
    struct walk *walk;
    struct words *done; /* NULL if the word is not to be split */
    struct buffer current;
    bool is_begun; /* as an empty pair of quotes begins one */
    bool assigns;
};

static void put_parts(struct fields *fields, const struct word *word, bool splits_text);

static void end_field(struct fields *fields)
{
    struct arena *arena = &fields->walk->arena;
    if (fields->is_begun && walk_spend(fields->walk, FIELD_COST))
        words_add(fields->done, arena_copy(arena, buffer_span(&fields->current)), arena);
    buffer_truncate(&fields->current, 0);
    fields->is_begun = false;
}

static void put_text(struct fields *fields, struct span text, bool quoted)
{
    size_t start = fields->current.length;
    fields->is_begun = true;
    if (walk_spend(fields->walk, text.length + 1))
        buffer_put(&fields->current, text);
    for (size_t i = start; quoted && fields->done && i < fields->current.length; i++) {
        if (fields->current.data[i] == GAP_ANY)
            fields->current.data[i] = GAP_TEXT;
    }
}

/* The result of an expansion, which is split at IFS unless it is quoted. */
static void put_value(struct fields *fields, struct span value, bool quoted)
{
    struct words ifs;
    if (quoted || !fields->done || !variable_get(fields->walk, span_of_string("IFS"), &ifs) ||
        ifs.count == 0) {
        put_text(fields, value, quoted);
        return;
    }
    bool ended_by_space = false;
    for (struct reader rest = reader_of(value);
         !reader_done(&rest) && walk_spend(fields->walk, 1);) {
        struct span byte = reader_take(&rest, 1);
        if (word_has_gap(byte) || !span_has(ifs.items[0], byte.data[0])) {
            put_text(fields, byte, false);
        } else if (isspace(byte.data[0])) {
            ended_by_space |= fields->is_begun;
            end_field(fields);
            continue;
        } else {
            fields->is_begun |= !ended_by_space;
            end_field(fields);
        }
        ended_by_space = false;
    }
}

/* False if the script has not set it. `selector` becomes "@" or "*" if it is a list. */
static bool look_up(struct walk *walk, const struct part *part, struct span *selector,
                    struct words *values)
{
    struct span name = part->text;
    uint64_t index = 0;
    *selector = part->index ? expand_whole(walk, part->index) : span_of_string("0");
    if (word_is_among(name, "# ? $ ! - 0 RANDOM SECONDS LINENO UID EUID PPID USER OSTYPE")) {
        *values = walk_one_word(walk, word_of_gap(GAP_NAME));
        return true;
    }
    bool is_positional = text_parse_u64(name, &index);
    if (word_is_among(name, "@ *"))
        *selector = name;
    if (is_positional || word_is_among(name, "@ *"))
        name = span_of_string("@");
    if (!variable_get(walk, name, values))
        return false;
    if (word_is_among(*selector, "@ *"))
        return true;
    if (is_positional)
        index--;
    else if (!text_parse_u64(*selector, &index))
        return false;
    /* What follows a gap has no known place. */
    if (values->count > 0 && index >= values->count &&
        span_equal(values->items[values->count - 1], word_of_gap(GAP_ANY)))
        return false;
    *values = words_before(words_after(*values, index), 1);
    return true;
}

static void put_values(struct fields *fields, struct words values, struct span selector,
                       bool quoted)
{
    bool stays_apart = fields->done && (!quoted || span_is(selector, "@"));
    struct span joint = span_of_string(" ");
    struct words ifs;
    if (span_is(selector, "*") && variable_get(fields->walk, span_of_string("IFS"), &ifs) &&
        ifs.count > 0)
        joint = span_of(ifs.items[0].data, size_min(ifs.items[0].length, 1));
    fields->is_begun |= quoted && !stays_apart;
    for (size_t i = 0; i < values.count; i++) {
        if (i > 0 && stays_apart)
            end_field(fields);
        else if (i > 0)
            put_text(fields, joint, true);
        bool is_open = stays_apart && span_equal(values.items[i], word_of_gap(GAP_ANY));
        put_value(fields, values.items[i], quoted && !is_open);
    }
}

/* A variable that the script has not set is taken to have its default, where it is given one. */
static void put_parameter(struct fields *fields, const struct part *part)
{
    struct walk *walk = fields->walk;
    struct span selector;
    struct words values;
    bool is_known = look_up(walk, part, &selector, &values);
    bool is_missing = !is_known || values.count == 0 ||
                      (part->or_empty && values.count == 1 && values.items[0].length == 0);
    if (part->sign == '+' ? !is_missing || !is_known : part->sign == '-' && is_missing) {
        fields->is_begun |= part->quoted;
        put_parts(fields, part->inner, true);
        return;
    }
    struct span inner = part->inner ? expand_whole(walk, part->inner) : span_of_string("");
    if (part->sign == '=' && is_missing) {
        variable_set(walk, part->text, inner);
        put_value(fields, inner, part->quoted);
    } else if (part->sign == OPERATOR_OTHER && is_known) {
        put_text(fields, word_of_gap(GAP_TEXT), part->quoted);
    } else {
        put_values(fields, is_known ? values : walk_one_word(walk, word_of_gap(GAP_ANY)), selector,
                   part->quoted);
    }
}

static void put_commands(struct fields *fields, const struct part *part)
{
    struct walk *walk = fields->walk;
    struct span printed = walk_capture(walk, part->commands);
    if (part->kind == PART_PROCESS) {
        AUTO_FREE char *path = string_format("/dev/fd/pipe%u", ++walk->pipe_count);
        struct span name = arena_copy(&walk->arena, span_of_string(path));
        definition_add(walk, &walk->files, name)->text = printed;
        put_text(fields, name, true);
        return;
    }
    while (printed.length > 0 && printed.data[printed.length - 1] == '\n')
        printed.length--;
    put_value(fields, printed, part->quoted);
}

static int is_login_byte(int byte)
{
    return shell_is_name_byte(byte) || byte == '-' || byte == '+' || byte == '.';
}

/* The text at the front of a word, which may begin with a tilde, as may a value after its '='. */
static void put_front(struct fields *fields, struct span text, bool is_all)
{
    struct reader reader = reader_of(text);
    struct span name;
    if (fields->assigns && word_split_assignment(text, &name, &reader.rest))
        put_text(fields, span_of(text.data, name.length + 1), false);
    else
        reader.rest = text;
    struct reader ahead = reader;
    bool has_tilde = reader_accept(&ahead, "~");
    struct span login = reader_take_while(&ahead, is_login_byte);
    if (has_tilde && (reader_done(&ahead) ? is_all : reader_peek(&ahead) == '/')) {
        const char *variable = span_is(login, "+") ? "PWD" : "HOME";
        struct words home;
        variable_get(fields->walk, span_of_string(variable), &home);
        put_text(fields, words_join(home, &fields->walk->arena), true);
        /* Another's home is taken to lie beside one's own. */
        if (login.length > 0 && !span_is(login, "+")) {
            put_text(fields, span_of_string("/../"), true);
            put_text(fields, login, true);
        }
        reader = ahead;
    }
    put_text(fields, reader.rest, false);
}

static void put_part(struct fields *fields, const struct part *part, bool is_first, bool is_last)
{
    if (part->kind == PART_TEXT && is_first && !part->quoted) {
        put_front(fields, part->text, is_last);
    } else if (part->kind == PART_TEXT) {
        put_text(fields, part->text, part->quoted);
    } else if (part->kind == PART_PARAMETER) {
        put_parameter(fields, part);
    } else if (part->kind == PART_NUMBER) {
        if (part->index)
            expand_whole(fields->walk, part->index);
        expand_whole(fields->walk, part->inner);
        put_text(fields, word_of_gap(GAP_NAME), true);
    } else {
        put_commands(fields, part);
    }
}

/* Within ${...}, even plain text is split. */
static void put_parts(struct fields *fields, const struct word *word, bool splits_text)
{
    if (!walk_descend(fields->walk))
        return;
    for (const struct part *part = word->parts; part; part = part->next) {
        if (splits_text && part->kind == PART_TEXT && !span_starts_with(part->text, "~"))
            put_value(fields, part->text, part->quoted);
        else
            put_part(fields, part, part == word->parts, !part->next);
    }
    fields->walk->depth--;
}

/* To bash, what braces have made is no longer an assignment. */
static void put_fields(void *context, const struct part *parts, size_t count, bool is_made)
{
    struct fields *fields = context;
    fields->assigns &= !is_made;
    for (size_t i = 0; i < count; i++)
        put_part(fields, &parts[i], i == 0, i + 1 == count);
    end_field(fields);
}

void expand_word(struct walk *walk, const struct word *word, struct words *done)
{
    struct fields fields = {.walk = walk, .done = done, .assigns = word->assigns};
    braces_expand(walk, word, put_fields, &fields);
    buffer_release(&fields.current);
    expand_words(walk, word->elements);
}

struct words expand_words(struct walk *walk, const struct word *first)
{
    struct words done = {0};
    for (const struct word *word = first; word && !walk->stopped; word = word->next)
        expand_word(walk, word, &done);
    return done;
}

struct span expand_whole(struct walk *walk, const struct word *word)
{
    if (!word->parts)
        return span_of_string("");
    struct fields fields = {.walk = walk, .assigns = word->assigns};
    put_parts(&fields, word, false);
    struct span text = arena_copy(&walk->arena, buffer_span(&fields.current));
    buffer_release(&fields.current);
    return text;
}
