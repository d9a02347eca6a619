#include "supply/registry/name.h"

#include <ctype.h>

#include "support/text.h"

#define VERSION_LATEST "latest"
#define MAX_LENGTH 200

void reference_release(struct reference *reference)
{
    memory_release(&reference->name);
    memory_release(&reference->version);
}

bool reference_parse(struct reference *reference, const char *text, struct error *error)
{
    const char *slash = strrchr(text, '/');
    const char *at = slash ? strchr(slash, '@') : NULL;
    if (!slash || slash == text || slash[1] == '\0' || at == slash + 1 || (at && at[1] == '\0'))
        return fail(error, ERROR_USAGE,
                    "'%.200s' is not PUBLISHER/NAME, PUBLISHER/NAME@VERSION or sha256:HEX", text);
    reference->name = string_format("%.*s", (int)(at ? (size_t)(at - text) : strlen(text)), text);
    if (at && strcmp(at + 1, VERSION_LATEST) != 0)
        reference->version = string_copy(at + 1);
    return true;
}

bool name_check(const char *name, const char *version, struct error *error)
{
    AUTO_FREE char *whole = string_format("%s@%s", name, version);
    AUTO_BUFFER struct buffer shown = {0};
    AUTO_REFERENCE struct reference parsed = {0};
    text_put_safe(&shown, span_of_string(whole));
    if (shown.length <= MAX_LENGTH && span_is(buffer_span(&shown), whole) && whole[0] != '.' &&
        whole[0] != '/' && reference_parse(&parsed, whole, error) && parsed.version &&
        strcmp(parsed.name, name) == 0)
        return true;
    return fail(error, ERROR_MANIFEST,
                "'%.200s' cannot name a release: it must be PUBLISHER/NAME@VERSION, in at most %d "
                "printable bytes that start with no dot, and the version cannot be '" VERSION_LATEST
                "'",
                whole, MAX_LENGTH);
}

static int compare_bytes(struct span a, struct span b)
{
    size_t shared = size_min(a.length, b.length);
    int order = shared > 0 ? memcmp(a.data, b.data, shared) : 0;
    return order != 0 ? order : (a.length > b.length) - (a.length < b.length);
}

static int is_word_part(int byte)
{
    return byte != '.' && !isdigit(byte);
}

static struct span take_number(struct reader *text)
{
    while (reader_accept(text, "0"))
        continue;
    return reader_take_while(text, isdigit);
}

/* A number comes before a word. */
static int compare_next_run(struct reader *a, struct reader *b)
{
    bool a_is_number = isdigit(reader_peek(a));
    bool b_is_number = isdigit(reader_peek(b));
    if (a_is_number != b_is_number)
        return a_is_number ? -1 : 1;
    if (!a_is_number)
        return compare_bytes(reader_take_while(a, is_word_part),
                             reader_take_while(b, is_word_part));
    struct span left = take_number(a);
    struct span right = take_number(b);
    if (left.length != right.length)
        return left.length < right.length ? -1 : 1;
    return compare_bytes(left, right);
}

static int compare_runs(struct span left, struct span right)
{
    struct reader a = reader_of(left);
    struct reader b = reader_of(right);
    while (!reader_done(&a) && !reader_done(&b)) {
        int order = compare_next_run(&a, &b);
        if (order != 0)
            return order;
        reader_accept(&a, ".");
        reader_accept(&b, ".");
    }
    return reader_done(&b) - reader_done(&a);
}

/* Without a leading "v", and without what follows a "+". */
static struct reader significant_part(const char *version)
{
    struct reader whole = reader_of(span_of_string(version));
    reader_accept(&whole, "v");
    return reader_of(reader_until(&whole, '+'));
}

int version_compare(const char *a, const char *b)
{
    struct reader left = significant_part(a);
    struct reader right = significant_part(b);
    int order = compare_runs(reader_until(&left, '-'), reader_until(&right, '-'));
    if (order != 0)
        return order;
    /* What is left marks a pre-release, which comes before the release. */
    if (reader_done(&left) || reader_done(&right))
        return reader_done(&left) - reader_done(&right);
    return compare_runs(left.rest, right.rest);
}
