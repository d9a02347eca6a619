#include "policy/command/flags.h"

/* More than any list of known options holds. */
#define MAX_KNOWN 32

struct known {
    struct span name;
    bool needs_value;
    bool takes_value;
};

struct scan {
    const char *known;
    struct words rest;
    struct flags flags;
    struct arena *arena;
    /* For each option that was negated, how many options had been read by the last time. */
    struct negation {
        struct span name;
        size_t before;
    } negations[MAX_KNOWN];
    size_t negation_count;
};

/* False if `typed` is no option's spelling, nor the beginning of just one's. */
static bool look_up(const char *list, struct span typed, bool is_long, struct known *found)
{
    size_t begun = 0;
    for (struct reader entries = reader_of(span_of_string(list)); !reader_done(&entries);) {
        struct span entry = reader_until(&entries, ' ');
        struct known each = {.needs_value = span_has(entry, '=')};
        each.takes_value = each.needs_value || span_has(entry, '?');
        entry.length -= each.takes_value;
        bool is_exact = false;
        bool is_begun = false;
        for (struct reader spellings = reader_of(entry); !reader_done(&spellings);) {
            each.name = reader_until(&spellings, '|');
            if (is_long == (each.name.length > 1) && typed.length <= each.name.length &&
                span_equal(typed, span_of(each.name.data, typed.length))) {
                is_begun = true;
                is_exact = is_exact || typed.length == each.name.length;
            }
        }
        if (is_begun)
            *found = each;
        if (is_exact)
            return true;
        begun += is_begun;
    }
    return begun == 1 && typed.length > 0;
}

static struct span take_word(struct scan *scan)
{
    struct span word = scan->rest.count > 0 ? scan->rest.items[0] : span_of_string("");
    scan->rest = words_after(scan->rest, 1);
    return word;
}

static struct negation *find_negation(struct scan *scan, struct span name)
{
    for (size_t i = 0; i < scan->negation_count; i++) {
        if (span_equal(scan->negations[i].name, name))
            return &scan->negations[i];
    }
    return NULL;
}

static void negate(struct scan *scan, struct span name)
{
    struct negation *negation = find_negation(scan, name);
    INVARIANT(negation || scan->negation_count < MAX_KNOWN);
    negation = negation ?: &scan->negations[scan->negation_count++];
    *negation = (struct negation){name, scan->flags.names.count};
}

static struct flags without_negated(struct scan *scan)
{
    const struct flags *all = &scan->flags;
    struct flags kept = {.operands = all->operands, .after_dashes = all->after_dashes};
    for (size_t i = 0; i < all->names.count; i++) {
        const struct negation *negation = find_negation(scan, all->names.items[i]);
        if (!negation || i >= negation->before)
            flags_add(&kept, all->names.items[i], all->values.items[i], scan->arena);
    }
    return kept;
}

static void read_long(struct scan *scan, struct span word)
{
    struct span typed;
    struct span value;
    bool has_value = word_split_assignment(word, &typed, &value);
    struct reader negated = reader_of(typed);
    struct known known;
    if (look_up(scan->known, typed, true, &known))
        flags_add(&scan->flags, known.name,
                  known.needs_value && !has_value ? take_word(scan) : value, scan->arena);
    else if (reader_accept(&negated, "no-") && look_up(scan->known, negated.rest, true, &known))
        negate(scan, known.name);
    else
        flags_add(&scan->flags, typed, value, scan->arena);
}

static void read_letters(struct scan *scan, struct span word)
{
    for (struct reader letters = reader_of(word); !reader_done(&letters);) {
        struct known known = {.name = reader_take(&letters, 1)};
        struct span value = span_of_string("");
        if (look_up(scan->known, known.name, false, &known) && known.takes_value)
            value = reader_take(&letters, letters.rest.length);
        if (known.needs_value && value.length == 0)
            value = take_word(scan);
        flags_add(&scan->flags, known.name, value, scan->arena);
    }
}

struct flags flags_read(const char *known, enum flags_order order, struct words args,
                        struct arena *arena)
{
    struct scan scan = {.known = known, .rest = args, .arena = arena};
    while (scan.rest.count > 0) {
        struct reader word = reader_of(scan.rest.items[0]);
        bool is_option = word.rest.length > 1 && reader_accept(&word, "-");
        if (!is_option && order == FLAGS_FIRST)
            break;
        take_word(&scan);
        if (!is_option) {
            words_add(&scan.flags.operands, word.rest, arena);
        } else if (span_is(word.rest, "-")) {
            scan.flags.after_dashes = scan.rest.count;
            break;
        } else if (reader_accept(&word, "-")) {
            read_long(&scan, word.rest);
        } else {
            read_letters(&scan, word.rest);
        }
    }
    words_add_all(&scan.flags.operands, scan.rest, arena);
    return scan.negation_count > 0 ? without_negated(&scan) : scan.flags;
}

struct span flags_value(const struct flags *flags, const char *names)
{
    for (size_t i = flags->names.count; i > 0; i--) {
        struct span value = flags->values.items[i - 1];
        if (word_is_among(flags->names.items[i - 1], names))
            return value.data ? value : span_of_string("");
    }
    return (struct span){0};
}

bool flags_have(const struct flags *flags, const char *names)
{
    return flags_value(flags, names).data != NULL;
}

void flags_add(struct flags *flags, struct span name, struct span value, struct arena *arena)
{
    words_add(&flags->names, name, arena);
    words_add(&flags->values, value, arena);
}
