#include "policy/arguments.h"

#include <ctype.h>
#include <stdlib.h>

#include "support/text.h"

enum facet {
    FACET_VALUE,
    FACET_TYPE,
    FACET_LENGTH,
    FACET_PREFIX,
    FACET_SUFFIX,
    FACET_LINES,
};

static const char *const facet_names[] = {
    [FACET_VALUE] = "",         [FACET_TYPE] = "#type",     [FACET_LENGTH] = "#length",
    [FACET_PREFIX] = "#prefix", [FACET_SUFFIX] = "#suffix", [FACET_LINES] = "#lines",
};

/* A visit to every value in turn. Without an arena, it makes no tags. */
struct walk {
    struct buffer place; /* of the value in hand: a JSON Pointer, without its first slash */
    size_t values;
    struct arena *arena;
    struct cedar_field *tags;
    size_t tag_count;
};

static void walk_release(struct walk *walk)
{
    buffer_release(&walk->place);
    free(walk->tags);
}

/* RFC 6901's two escapes and one more, so that no name can pass for a place or a facet. */
static void put_step(struct buffer *place, const char *name)
{
    static const char special[] = "~/#";
    for (; *name && place->length <= ARGUMENTS_MAX_PLACE; name++) {
        const char *found = strchr(special, *name);
        if (found)
            buffer_put_format(place, "~%td", found - special);
        else
            buffer_put_u8(place, (uint8_t)*name);
    }
}

/* `value` is borrowed. */
static void add_tag(struct walk *walk, enum facet facet, struct span value)
{
    size_t length = walk->place.length;
    buffer_put_string(&walk->place, facet_names[facet]);
    walk->tags = memory_grow(walk->tags, walk->tag_count, sizeof *walk->tags);
    walk->tags[walk->tag_count++] = (struct cedar_field){
        arena_copy(walk->arena, buffer_span(&walk->place)), cedar_string(value)};
    buffer_truncate(&walk->place, length);
}

static struct span shared_start(struct span a, struct span b)
{
    size_t length = 0;
    while (length < size_min(a.length, b.length) && a.data[length] == b.data[length])
        length++;
    return span_of(a.data, length);
}

static struct span shared_end(struct span a, struct span b)
{
    size_t start = a.length;
    for (size_t i = b.length; start > 0 && i > 0 && a.data[start - 1] == b.data[i - 1]; i--)
        start--;
    return span_of(&a.data[start], a.length - start);
}

/* Cedar has no "for all", so an array of strings gets tags that speak for every element. */
static void add_summaries(struct walk *walk, const cJSON *array)
{
    if (!cJSON_IsString(array->child))
        return;
    struct span prefix = span_of_string(array->child->valuestring);
    struct span suffix = prefix;
    AUTO_BUFFER struct buffer lines = {0};
    buffer_put_u8(&lines, '\n');
    for (const cJSON *item = array->child; item; item = item->next) {
        if (!cJSON_IsString(item))
            return;
        struct span text = span_of_string(item->valuestring);
        prefix = shared_start(prefix, text);
        suffix = shared_end(suffix, text);
        buffer_put(&lines, text);
        buffer_put_u8(&lines, '\n');
    }
    add_tag(walk, FACET_PREFIX, prefix);
    add_tag(walk, FACET_SUFFIX, suffix);
    add_tag(walk, FACET_LINES, arena_copy(walk->arena, buffer_span(&lines)));
}

static const char *type_name(const cJSON *value)
{
    if (cJSON_IsString(value))
        return "string";
    if (cJSON_IsNumber(value))
        return "number";
    if (cJSON_IsArray(value))
        return "array";
    if (cJSON_IsObject(value))
        return "object";
    return cJSON_IsBool(value) ? "boolean" : "null";
}

static void add_tags(struct walk *walk, const cJSON *value)
{
    add_tag(walk, FACET_TYPE, span_of_string(type_name(value)));
    if (cJSON_IsString(value)) {
        add_tag(walk, FACET_VALUE, span_of_string(value->valuestring));
    } else if (cJSON_IsArray(value) || cJSON_IsObject(value)) {
        AUTO_FREE char *length = string_format("%d", cJSON_GetArraySize(value));
        add_tag(walk, FACET_VALUE, span_of_string(cJSON_IsArray(value) ? "[...]" : "{...}"));
        add_tag(walk, FACET_LENGTH, arena_copy(walk->arena, span_of_string(length)));
    } else {
        add_tag(walk, FACET_VALUE, arguments_text(value, walk->arena));
    }
    if (cJSON_IsArray(value))
        add_summaries(walk, value);
}

/* Beyond ASCII, just two characters fold to an ASCII letter. */
static int32_t take_folded(struct reader *name)
{
    enum {
        LONG_S = 0x17f,
        KELVIN_SIGN = 0x212a
    };
    int32_t character = text_take_character(name);
    if (character == LONG_S || character == KELVIN_SIGN)
        return character == LONG_S ? 's' : 'k';
    return isascii(character) ? tolower(character) : character;
}

static int compare_folded(const void *a, const void *b)
{
    struct reader left = reader_of(*(const struct span *)a);
    struct reader right = reader_of(*(const struct span *)b);
    for (;;) {
        int32_t character = take_folded(&left);
        int32_t difference = character - take_folded(&right);
        if (difference != 0 || character < 0)
            return difference;
    }
}

static bool has_distinct_names(const cJSON *object)
{
    AUTO_FREE struct span *names = memory_new((size_t)cJSON_GetArraySize(object), sizeof *names);
    size_t count = 0;
    for (const cJSON *member = object->child; member; member = member->next)
        names[count++] = span_of_string(member->string);
    qsort(names, count, sizeof *names, compare_folded);
    for (size_t i = 1; i < count; i++) {
        if (compare_folded(&names[i - 1], &names[i]) == 0)
            return false;
    }
    return true;
}

/* False if what `parent` holds cannot be judged. */
static bool walk_within(struct walk *walk, const cJSON *parent)
{
    size_t start = walk->place.length;
    size_t index = 0;
    for (const cJSON *value = parent->child; value; value = value->next) {
        buffer_truncate(&walk->place, start);
        if (cJSON_IsObject(parent))
            put_step(&walk->place, value->string);
        else
            buffer_put_format(&walk->place, "%zu", index++);
        if (++walk->values > ARGUMENTS_MAX_VALUES || walk->place.length > ARGUMENTS_MAX_PLACE)
            return false;
        if (walk->arena)
            add_tags(walk, value);
        buffer_put_u8(&walk->place, '/');
        if (!walk_within(walk, value))
            return false;
    }
    return !cJSON_IsObject(parent) || has_distinct_names(parent);
}

bool arguments_can_be_judged(const cJSON *arguments)
{
    AUTO(walk_release) struct walk walk = {0};
    return !arguments || (cJSON_IsObject(arguments) && walk_within(&walk, arguments));
}

struct span arguments_text(const cJSON *arguments, struct arena *arena)
{
    if (!arguments)
        return span_of_string("{}");
    AUTO_BUFFER struct buffer text = {0};
    json_put_normal(&text, arguments);
    return arena_copy(arena, buffer_span(&text));
}

struct cedar_value arguments_names(const cJSON *arguments, struct arena *arena)
{
    struct cedar_value *names =
        arena_new(arena, (size_t)cJSON_GetArraySize(arguments), sizeof *names);
    size_t count = 0;
    for (const cJSON *each = arguments ? arguments->child : NULL; each; each = each->next)
        names[count++] = cedar_string(span_of_string(each->string));
    return cedar_set(names, count);
}

struct cedar_record arguments_tags(const cJSON *arguments, struct arena *arena)
{
    AUTO(walk_release) struct walk walk = {.arena = arena};
    INVARIANT(!arguments || walk_within(&walk, arguments));
    struct cedar_field *tags = arena_new(arena, walk.tag_count, sizeof *tags);
    for (size_t i = 0; i < walk.tag_count; i++)
        tags[i] = walk.tags[i];
    return cedar_record(tags, walk.tag_count).record;
}

bool arguments_can_have_tag(struct span name)
{
    struct reader reader = reader_of(name);
    struct span place = reader_until(&reader, '#');
    struct span facet;
    INVARIANT(span_slice(name, place.length, name.length - place.length, &facet));
    bool known = false;
    for (size_t i = 0; i < COUNT_OF(facet_names); i++)
        known = known || span_is(facet, facet_names[i]);
    return known && place.length <= ARGUMENTS_MAX_PLACE;
}
