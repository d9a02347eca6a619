/* What the script has assigned and defined. The working folder is the variable PWD. */
#include "guard/shell/walk.h"

/* Past this many possible values, a variable may be anything. */
#define MAX_VALUES 8

void variable_set_all(struct walk *walk, struct span name, struct words values)
{
    walk_spend(walk, sizeof(struct binding));
    struct binding *binding = arena_new(&walk->arena, 1, sizeof *binding);
    *binding = (struct binding){name, words_before(values, values.count), .older = walk->bindings};
    walk->bindings = binding;
}

struct words walk_one_word(struct walk *walk, struct span word)
{
    struct words words = {0};
    words_add(&words, word, &walk->arena);
    return words;
}

void variable_set(struct walk *walk, struct span name, struct span value)
{
    variable_set_all(walk, name, walk_one_word(walk, value));
}

static bool is_among(struct words values, const struct words *others, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t same = 0;
        while (same < size_min(values.count, others[i].count) &&
               span_equal(values.items[same], others[i].items[same]))
            same++;
        if (same == values.count && same == others[i].count)
            return true;
    }
    return false;
}

static size_t choose(struct walk *walk, struct span name, size_t count)
{
    struct choices *choices = walk->choices;
    if (count == 1 || !choices)
        return 0;
    for (size_t i = 0; i < choices->count; i++) {
        if (span_equal(choices->items[i].name, name))
            return choices->items[i].chosen % count;
    }
    if (choices->count == WALK_MAX_CHOICES)
        walk_doubt(walk, DOUBT_LIMIT, (struct words){0});
    else
        choices->items[choices->count++] = (struct choice){.name = name, .count = count};
    return 0;
}

bool variable_get(struct walk *walk, struct span name, struct words *values)
{
    struct words possible[MAX_VALUES + 1];
    size_t count = 0;
    for (const struct binding *each = walk->bindings; each && walk_spend(walk, 1);
         each = each->older) {
        if (!span_equal(each->name, name))
            continue;
        if (walk_spend(walk, each->values.count) && !is_among(each->values, possible, count))
            possible[count++] = each->values;
        if (count > MAX_VALUES)
            possible[MAX_VALUES] = walk_one_word(walk, word_of_gap(GAP_ANY));
        if (count > MAX_VALUES || !each->is_doubtful)
            break;
    }
    *values = count > 0 ? possible[choose(walk, name, count)] : (struct words){0};
    return count > 0;
}

void variable_assign(struct walk *walk, struct span assignment, const struct words *elements)
{
    struct reader reader = reader_of(assignment);
    struct span name = reader_take_while(&reader, shell_is_name_byte);
    struct span operation = reader_until(&reader, '=');
    struct words old = {0};
    if (operation.length > 0)
        variable_get(walk, name, &old);
    walk_spend(walk, old.count * sizeof *old.items);

    if (elements) {
        words_add_all(&old, *elements, &walk->arena);
        variable_set_all(walk, name, old);
    } else if (span_starts_with(operation, "[")) {
        /* Which element it is matters less than that the array holds it. */
        words_add(&old, reader.rest, &walk->arena);
        variable_set_all(walk, name, old);
    } else {
        AUTO_BUFFER struct buffer value = {0};
        if (old.count > 0 && walk_spend(walk, old.items[0].length))
            buffer_put(&value, old.items[0]);
        buffer_put(&value, reader.rest);
        variable_set(walk, name, arena_copy(&walk->arena, buffer_span(&value)));
    }
}

void variables_doubt_since(struct walk *walk, const struct binding *mark)
{
    for (struct binding *each = walk->bindings; each != mark && walk_spend(walk, 1);
         each = each->older)
        each->is_doubtful = true;
}

/* As an odometer does. False after the last combination. */
static bool advance(struct choices *choices)
{
    for (; choices->count > 0; choices->count--) {
        struct choice *last = &choices->items[choices->count - 1];
        if (++last->chosen < last->count)
            return true;
    }
    return false;
}

void variables_try_all(struct walk *walk, void (*follow)(struct walk *, const struct step *),
                       const struct step *step)
{
    struct choices choices = {0};
    struct choices *outer = walk->choices;
    struct binding *mark = walk->bindings;
    walk->choices = &choices;
    follow(walk, step);
    while (advance(&choices) && walk_spend(walk, sizeof choices)) {
        struct binding *earlier = walk->bindings;
        walk->bindings = mark;
        follow(walk, step);
        variables_doubt_since(walk, mark);
        struct binding **oldest = &walk->bindings;
        while (*oldest != mark)
            oldest = &(*oldest)->older;
        *oldest = earlier;
    }
    walk->choices = outer;
}

struct span walk_folder(struct walk *walk)
{
    struct words values;
    variable_get(walk, span_of_string("PWD"), &values);
    struct span folder = values.count > 0 ? values.items[0] : word_of_gap(GAP_TEXT);
    walk_spend(walk, folder.length);
    return word_as_path(folder, walk->place.folder, &walk->arena);
}

struct span walk_path(struct walk *walk, struct span word)
{
    return word_as_path(word, walk_folder(walk), &walk->arena);
}

struct definition *definition_add(struct walk *walk, struct definition **list, struct span name)
{
    struct definition *definition = arena_new(&walk->arena, 1, sizeof *definition);
    *definition = (struct definition){.name = name, .older = *list};
    return *list = definition;
}

struct definition *definition_find(struct walk *walk, struct definition *list, struct span name)
{
    while (list && walk_spend(walk, 1) && !span_equal(list->name, name))
        list = list->older;
    return walk->stopped ? NULL : list;
}
