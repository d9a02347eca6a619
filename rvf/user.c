#include "rvf/user.h"

#include <ctype.h>
#include <limits.h>

#include "support/text.h"

static int is_name_character(int character)
{
    return isgraph(character) && character != ':';
}

static bool take_part(struct reader *rest)
{
    struct span part = reader_take_while(rest, is_name_character);
    if (part.length == 0 || part.length >= LOGIN_NAME_MAX || span_starts_with(part, "-"))
        return false;
    struct reader digits = reader_of(part);
    reader_take_while(&digits, isdigit);
    uint64_t id;
    return !reader_done(&digits) || (text_parse_u64(part, &id) && id <= USER_MAX_ID);
}

bool user_check(const char *user, struct error *error)
{
    struct reader rest = reader_of(span_of_string(user));
    if (take_part(&rest) && (!reader_accept(&rest, ":") || take_part(&rest)) && reader_done(&rest))
        return true;
    return fail(error, ERROR_USAGE,
                "the user '%s' is not USER or USER:GROUP, each a name or an id, as in 1000:staff",
                user);
}

bool user_is_root(const char *user)
{
    for (struct reader rest = reader_of(span_of_string(user ? user : "")); !reader_done(&rest);) {
        struct span part = reader_until(&rest, ':');
        if (!span_is(part, "root") && !span_is(part, "0"))
            return false;
    }
    return true;
}
