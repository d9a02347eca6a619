#include "policy/scope.h"

#include <ctype.h>

#include "policy/endpoint.h"
#include "policy/path.h"

static int is_name_byte(int byte)
{
    return isalnum(byte) || byte == '.' || byte == '_' || byte == '+' || byte == '-';
}

bool scope_is_name(struct span text)
{
    struct reader reader = reader_of(text);
    return isalnum(reader_peek(&reader)) &&
           reader_take_while(&reader, is_name_byte).length <= SCOPE_MAX_NAME &&
           reader_done(&reader);
}

bool scope_check_name(struct span text, struct error *error)
{
    return scope_is_name(text) ||
           fail(error, ERROR_USAGE,
                "it takes a bare name of at most %d letters, digits, '.', '_', '+' and '-'",
                SCOPE_MAX_NAME);
}

bool scope_is_resource(enum capability_class class, struct span text)
{
    struct endpoint endpoint;
    struct error ignored;
    if (class == CLASS_NETWORK)
        return endpoint_parse(text, &endpoint, &ignored);
    return class == CLASS_FILESYSTEM ? path_is_normal(text) : scope_is_name(text);
}

static bool holds_endpoints(const char *scope, struct span text)
{
    struct endpoint inner;
    struct endpoint outer;
    struct error ignored;
    return endpoint_parse_scope(text, &inner, &ignored) &&
           endpoint_parse_scope(span_of_string(scope), &outer, &ignored) &&
           endpoint_is_within(&inner, &outer);
}

bool scope_holds(enum capability_class class, const char *scope, struct span inner)
{
    if (class == CLASS_NETWORK)
        return holds_endpoints(scope, inner);
    if (class == CLASS_FILESYSTEM)
        return path_is_normal(inner) && path_is_within(inner, span_of_string(scope));
    return span_is(inner, scope);
}
