#include "policy/command/words.h"

#include <ctype.h>

#include "policy/path.h"

#define FIRST_ROOM 4

void words_add(struct words *words, struct span word, struct arena *arena)
{
    if (words->count >= words->room) {
        words->room = 2 * words->count + FIRST_ROOM;
        struct span *items = arena_new(arena, words->room, sizeof *items);
        for (size_t i = 0; i < words->count; i++)
            items[i] = words->items[i];
        words->items = items;
    }
    ((struct span *)words->items)[words->count++] = word;
}

void words_add_all(struct words *words, struct words more, struct arena *arena)
{
    for (size_t i = 0; i < more.count; i++)
        words_add(words, more.items[i], arena);
}

struct words words_after(struct words words, size_t count)
{
    if (count >= words.count)
        return (struct words){0};
    return (struct words){.items = &words.items[count], .count = words.count - count};
}

struct words words_before(struct words words, size_t count)
{
    return (struct words){.items = words.items, .count = size_min(words.count, count)};
}

struct span words_join(struct words words, struct arena *arena)
{
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < words.count; i++) {
        if (i > 0)
            buffer_put_u8(&text, ' ');
        buffer_put(&text, words.items[i]);
    }
    return arena_copy(arena, buffer_span(&text));
}

static void take_quoted_word(struct reader *reader, struct buffer *word)
{
    uint8_t quote = 0;
    while (reader->rest.length > 0 && (quote || !isspace(reader_peek(reader)))) {
        uint8_t byte = reader_u8(reader);
        if (byte == '\\' && quote != '\'' && reader->rest.length > 0)
            buffer_put_u8(word, reader_u8(reader));
        else if (quote ? byte == quote : byte == '\'' || byte == '"')
            quote = quote ? 0 : byte;
        else
            buffer_put_u8(word, byte);
    }
}

struct words words_split(struct span text, struct arena *arena)
{
    struct words words = {0};
    struct reader reader = reader_of(text);
    while (reader_take_while(&reader, isspace), !reader_done(&reader)) {
        AUTO_BUFFER struct buffer word = {0};
        take_quoted_word(&reader, &word);
        words_add(&words, arena_copy(arena, buffer_span(&word)), arena);
    }
    return words;
}

struct span word_of_gap(enum gap gap)
{
    static const uint8_t gaps[GAP_COUNT] = {GAP_ANY, GAP_TEXT, GAP_NAME, GAP_FOUND, GAP_TEMPORARY};
    return span_of(&gaps[gap], 1);
}

bool word_has_gap(struct span word)
{
    for (size_t i = 0; i < word.length; i++) {
        if (word.data[i] < GAP_COUNT)
            return true;
    }
    return false;
}

bool word_is_pattern(struct span word)
{
    return span_has(word, '*') || span_has(word, '?') ||
           (span_has(word, '[') && span_has(word, ']'));
}

bool word_is_among(struct span word, const char *list)
{
    if (word.length == 0 || word.data[0] == '\0' || span_has(word, ' '))
        return false;
    for (const char *at = strchr(list, word.data[0]); at; at = strchr(at + 1, word.data[0])) {
        if ((at == list || at[-1] == ' ') && span_equal(word, span_of(at, strcspn(at, " "))))
            return true;
    }
    return false;
}

struct span word_after(struct span word, size_t count)
{
    struct reader reader = reader_of(word);
    reader_take(&reader, size_min(count, word.length));
    return reader.rest;
}

bool word_split_assignment(struct span word, struct span *name, struct span *value)
{
    struct reader reader = reader_of(word);
    *name = reader_until(&reader, '=');
    *value = reader.rest;
    return name->length < word.length;
}

struct span word_shown(struct span word, struct arena *arena)
{
    AUTO_BUFFER struct buffer shown = {0};
    if (!word_has_gap(word))
        return arena_copy(arena, word);
    for (size_t i = 0; i < word.length; i++) {
        if (word.data[i] < GAP_COUNT)
            buffer_put_string(&shown, "\u2026");
        else
            buffer_put_u8(&shown, word.data[i]);
    }
    return arena_copy(arena, buffer_span(&shown));
}

static void follow(struct buffer *path, struct span steps)
{
    struct reader reader = reader_of(steps);
    while (!reader_done(&reader)) {
        struct span step = reader_until(&reader, '/');
        if (span_is(step, "..")) {
            buffer_truncate(path, path_parent(buffer_span(path)).length);
        } else if (step.length > 0 && !span_is(step, ".")) {
            buffer_put_u8(path, '/');
            buffer_put(path, step);
        }
    }
}

struct span word_as_path(struct span word, struct span folder, struct arena *arena)
{
    AUTO_BUFFER struct buffer path = {0};
    int first = word.length > 0 ? word.data[0] : '.';
    if (first != '/' && first != GAP_ANY && first != GAP_TEXT)
        follow(&path, folder);
    follow(&path, word);
    return arena_copy(arena, path.length > 0 ? buffer_span(&path) : span_of_string("/"));
}
