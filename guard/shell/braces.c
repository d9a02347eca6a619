/* Brace expansion, which comes before all others: a{b,c}, {1..9}, {a..f..2}. */
#include <ctype.h>
#include <stdlib.h>

#include "guard/shell/walk.h"

/* A longer run of numbers is one gap, so that a counting loop goes round once. */
#define MAX_RUN 32
#define MAX_DIGITS 18

struct expansion {
    struct walk *walk;
    braces_visitor *each;
    void *context;
    const struct part *written;
};

/* A word's parts, with a pair of braces among them. */
struct braced {
    const struct part *parts;
    size_t count;
    size_t open;
    size_t close;
};

static void expand(const struct expansion *expansion, const struct part *parts, size_t count);

static bool is_mark(const struct part *part, const char *mark)
{
    return part->kind == PART_TEXT && !part->quoted && span_is(part->text, mark);
}

/* The next comma or closing brace from `at` on that no inner braces hold; else `count`. */
static size_t find_separator(const struct braced *word, size_t at)
{
    for (size_t depth = 0; at < word->count; at++) {
        const struct part *part = &word->parts[at];
        if (depth == 0 && (is_mark(part, ",") || is_mark(part, "}")))
            break;
        depth = depth + is_mark(part, "{") - is_mark(part, "}");
    }
    return at;
}

static void replace(const struct expansion *expansion, const struct braced *word,
                    const struct part *middle, size_t middle_count)
{
    size_t after = word->count - word->close - 1;
    size_t count = word->open + middle_count + after;
    if (!walk_spend(expansion->walk, count * sizeof *middle) || !walk_descend(expansion->walk))
        return;
    AUTO_FREE struct part *parts = memory_new(count + 1, sizeof *parts);
    memcpy(parts, word->parts, word->open * sizeof *parts);
    memcpy(&parts[word->open], middle, middle_count * sizeof *parts);
    memcpy(&parts[count - after], &word->parts[word->close + 1], after * sizeof *parts);
    expand(expansion, parts, count);
    expansion->walk->depth--;
}

struct bound {
    long value;
    bool is_letter;
    int width; /* if it is padded with zeros */
};

static bool take_bound(struct reader *reader, struct bound *bound)
{
    *bound = (struct bound){.is_letter = isalpha(reader_peek(reader))};
    if (bound->is_letter) {
        bound->value = reader_u8(reader);
        return true;
    }
    bool is_negative = reader_accept(reader, "-");
    struct span digits = reader_take_while(reader, isdigit);
    if (digits.length == 0 || digits.length > MAX_DIGITS)
        return false;
    for (size_t i = 0; i < digits.length; i++)
        bound->value = bound->value * 10 + (is_negative ? -1 : 1) * (digits.data[i] - '0');
    bound->width =
        digits.length > 1 && digits.data[0] == '0' ? (int)digits.length + is_negative : 0;
    return true;
}

static bool expand_run(const struct expansion *expansion, const struct braced *word)
{
    const struct part *inner = &word->parts[word->open + 1];
    struct reader reader = reader_of(inner->text);
    struct bound from, to, by = {.value = 1};
    if (word->close != word->open + 2 || inner->kind != PART_TEXT || inner->quoted ||
        !take_bound(&reader, &from) || !reader_accept(&reader, "..") || !take_bound(&reader, &to) ||
        (reader_accept(&reader, "..") && !take_bound(&reader, &by)) || !reader_done(&reader) ||
        from.is_letter != to.is_letter || by.is_letter)
        return false;
    long stride = labs(by.value) ?: 1;
    long count = labs(to.value - from.value) / stride + 1;
    struct part item = {.kind = PART_TEXT, .quoted = true, .text = word_of_gap(GAP_NAME)};
    if (!from.is_letter && count > MAX_RUN) {
        replace(expansion, word, &item, 1);
        return true;
    }
    for (long i = 0; i < count; i++) {
        long value = from.value + i * (to.value < from.value ? -stride : stride);
        int width = from.width > to.width ? from.width : to.width;
        AUTO_FREE char *text =
            from.is_letter ? string_format("%c", (int)value) : string_format("%0*ld", width, value);
        item.text = span_of_string(text);
        replace(expansion, word, &item, 1);
    }
    return true;
}

/* False if the brace at `open` is only text. */
static bool expand_at(const struct expansion *expansion, struct braced word)
{
    size_t first = word.close = find_separator(&word, word.open + 1);
    while (word.close < word.count && !is_mark(&word.parts[word.close], "}"))
        word.close = find_separator(&word, word.close + 1);
    if (!walk_spend(expansion->walk, word.close - word.open) || word.close == word.count)
        return false;
    if (first == word.close)
        return expand_run(expansion, &word);
    for (size_t start = word.open + 1, end; start <= word.close; start = end + 1) {
        end = find_separator(&word, start);
        replace(expansion, &word, &word.parts[start], end - start);
    }
    return true;
}

static void expand(const struct expansion *expansion, const struct part *parts, size_t count)
{
    for (size_t open = 0; open < count && !expansion->walk->stopped; open++) {
        if (is_mark(&parts[open], "{") &&
            expand_at(expansion, (struct braced){.parts = parts, .count = count, .open = open}))
            return;
    }
    expansion->each(expansion->context, parts, count, parts != expansion->written);
}

void braces_expand(struct walk *walk, const struct word *word, braces_visitor *each, void *context)
{
    size_t count = 0;
    for (const struct part *part = word->parts; part; part = part->next)
        count++;
    AUTO_FREE struct part *parts = memory_new(count + 1, sizeof *parts);
    count = 0;
    for (const struct part *part = word->parts; part; part = part->next)
        parts[count++] = *part;
    expand(&(struct expansion){walk, each, context, parts}, parts, count);
}
