#include "policy/grant.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "policy/endpoint.h"
#include "policy/path.h"
#include "policy/scope.h"
#include "support/text.h"

#define FILESYSTEM_FORM "filesystem=HOST_DIR:GUEST_DIR[:ro|:rw]"

void grant_release(struct grant *grant)
{
    free(grant->scope);
    free(grant->host_path);
}

void grants_release(struct grants *grants)
{
    for (size_t i = 0; i < grants->count; i++)
        grant_release(&grants->items[i]);
    free(grants->items);
    *grants = (struct grants){0};
}

/* Cuts `text` at its last colon and returns what came after, or NULL if it has none. */
static const char *cut_last_field(char *text)
{
    char *colon = strrchr(text, ':');
    if (!colon)
        return NULL;
    *colon = '\0';
    return colon + 1;
}

static bool parse_guest_folder(const char *text, struct grant *grant, struct error *error)
{
    struct reader reader = reader_of(span_of_string(text));
    if (!reader_accept(&reader, "/"))
        return fail(error, ERROR_USAGE,
                    "the guest folder '%s' is not absolute; write it like /workspace", text);
    AUTO_BUFFER struct buffer path = {0};
    while (!reader_done(&reader)) {
        struct span component = reader_until(&reader, '/');
        if (component.length == 0 || span_is(component, "."))
            continue;
        buffer_put_u8(&path, '/');
        buffer_put(&path, component);
        if (component.length > NAME_MAX || path.length >= PATH_MAX)
            return fail(error, ERROR_USAGE, "the guest folder's path is too long; shorten it");
    }
    if (path.length == 0)
        return fail(error, ERROR_USAGE,
                    "a grant cannot replace the guest's root; name a folder such as /workspace");
    if (!path_is_normal(buffer_span(&path)))
        return fail(error, ERROR_USAGE, "the guest folder has '..' in it; write its path directly");
    grant->scope = string_copy(buffer_string(&path));
    return true;
}

static bool find_host_folder(const char *text, struct grant *grant, struct error *error)
{
    /* Most shells leave a tilde alone when it comes after "filesystem=". */
    const char *home = getenv("HOME");
    bool in_home = home && text[0] == '~' && (text[1] == '/' || text[1] == '\0');
    AUTO_FREE char *path = in_home ? string_format("%s%s", home, &text[1]) : string_copy(text);

    struct stat status;
    grant->host_path = realpath(path, NULL);
    if (!grant->host_path || stat(grant->host_path, &status) != 0) {
        error_set_errno(error, "cannot find the host folder %s", path);
        return fail_advising(error, "make it, or correct its path");
    }
    if (!S_ISDIR(status.st_mode))
        return fail(error, ERROR_USAGE, "%s is not a folder; grant the folder that holds it", path);
    return true;
}

/* Read from the right, so that the host's path may have colons in it. */
static bool parse_filesystem(struct span scope, struct grant *grant, struct error *error)
{
    AUTO_FREE char *host = span_to_string(scope);
    const char *guest = cut_last_field(host);
    grant->rights = RIGHT_READ;
    if (guest && (strcmp(guest, "ro") == 0 || strcmp(guest, "rw") == 0)) {
        if (strcmp(guest, "rw") == 0)
            grant->rights |= RIGHT_WRITE;
        guest = cut_last_field(host);
    } else if (guest && guest[0] != '/' && strstr(host, ":/")) {
        return fail(error, ERROR_USAGE, "'%s' is not a mode; write ro or rw", guest);
    }
    if (!guest || !guest[0] || !host[0])
        return fail(error, ERROR_USAGE, "the %s folder is missing; write " FILESYSTEM_FORM,
                    host[0] ? "guest" : "host");
    return parse_guest_folder(guest, grant, error) && find_host_folder(host, grant, error);
}

static bool parse_network(struct span text, struct grant *grant, struct error *error)
{
    grant->scope = endpoint_spell_scope(text, error);
    return grant->scope != NULL;
}

static bool parse_name(struct span text, struct grant *grant, struct error *error)
{
    grant->scope = span_to_string(text);
    return scope_check_name(text, error);
}

static bool parse_state(struct span text, struct grant *grant, struct error *error)
{
    struct reader fields = reader_of(text);
    grant->rights = RIGHT_READ | RIGHT_WRITE;
    grant->size = GRANT_STATE_DEFAULT_SIZE;
    if (!parse_name(reader_until(&fields, ':'), grant, error))
        return false;
    while (!reader_done(&fields)) {
        AUTO_FREE char *field = span_to_string(reader_until(&fields, ':'));
        if (strcmp(field, "ro") == 0)
            grant->rights = RIGHT_READ;
        else if (strcmp(field, "rw") != 0 && !text_parse_size(field, &grant->size, error))
            return fail(error, ERROR_USAGE,
                        "'%s' is neither a size nor a mode; write NAME[:SIZE][:ro|:rw]", field);
    }
    return (grant->size >= GRANT_STATE_MIN_SIZE && grant->size <= GRANT_STATE_MAX_SIZE) ||
           fail(error, ERROR_USAGE, "a state's size is from %zuK to %zuG",
                GRANT_STATE_MIN_SIZE / KIB, GRANT_STATE_MAX_SIZE / GIB);
}

static bool parse_scope(struct span text, struct grant *grant, struct error *error)
{
    switch (grant->class) {
    case CLASS_FILESYSTEM:
        return parse_filesystem(text, grant, error);
    case CLASS_NETWORK:
        return parse_network(text, grant, error);
    case CLASS_STATE:
        return parse_state(text, grant, error);
    case CLASS_PROCESS:
    case CLASS_MODEL:
    case CLASS_MCP:
    case CLASS_MESSAGING:
        return parse_name(text, grant, error);
    case CLASS_MEMORY:
    case CLASS_CLOCK:
    case CLASS_RANDOMNESS:
        return fail(error, ERROR_USAGE, "every partition has '%s' already; remove this grant",
                    class_name(grant->class));
    default:
        return fail(error, ERROR_POLICY,
                    "this rvm cannot enforce the class '%s'; remove this grant",
                    class_name(grant->class));
    }
}

static bool parse_grant(const char *text, struct grant *grant, struct error *error)
{
    struct reader reader = reader_of(span_of_string(text));
    struct span class = reader_until(&reader, '=');
    if (!strchr(text, '='))
        return fail(error, ERROR_USAGE, "a grant is CLASS=SCOPE; write it like " FILESYSTEM_FORM);
    return class_parse(class, &grant->class, error) && parse_scope(reader.rest, grant, error);
}

bool grant_parse_limit(enum capability_class class, const char *scope, struct grant *limit)
{
    struct error ignored;
    limit->class = class;
    if (class != CLASS_FILESYSTEM)
        return parse_scope(span_of_string(scope), limit, &ignored);
    AUTO_FREE char *folder = string_copy(scope);
    const char *mode = cut_last_field(folder);
    bool writes = mode && strcmp(mode, "rw") == 0;
    limit->rights = writes ? RIGHT_READ | RIGHT_WRITE : RIGHT_READ;
    return (!mode || writes || strcmp(mode, "ro") == 0) && !strpbrk(folder, ":*") &&
           parse_guest_folder(folder, limit, &ignored);
}

const struct grant *grants_find(const struct grants *grants, enum capability_class class,
                                struct span scope)
{
    for (size_t i = 0; i < grants->count; i++) {
        if (grants->items[i].class == class && span_is(scope, grants->items[i].scope))
            return &grants->items[i];
    }
    return NULL;
}

static bool check_room(const struct grants *grants, const struct grant *grant, struct error *error)
{
    if (grants_find(grants, grant->class, span_of_string(grant->scope)))
        return fail(error, ERROR_USAGE, "%s is granted twice; %s", grant->scope,
                    grant->host_path ? "choose another guest folder" : "give it once");
    if (grants->count == GRANT_MAX_COUNT)
        return fail(error, ERROR_USAGE, "there are more than %d grants; grant a common parent",
                    GRANT_MAX_COUNT);
    return true;
}

const struct grant *grants_add_copy(struct grants *grants, const struct grant *grant)
{
    INVARIANT(grants->count < GRANT_MAX_TOTAL);
    if (!grants->items)
        grants->items = memory_resize(NULL, GRANT_MAX_TOTAL, sizeof *grant);
    struct grant *copy = &grants->items[grants->count++];
    *copy = *grant;
    copy->scope = string_copy(grant->scope);
    copy->host_path = grant->host_path ? string_copy(grant->host_path) : NULL;
    return copy;
}

bool grants_add(struct grants *grants, const char *text, struct error *error)
{
    AUTO(grant_release) struct grant grant = {0};
    if (!parse_grant(text, &grant, error) || !check_room(grants, &grant, error))
        return fail_within(error, "--grant %.200s", text);
    grants_add_copy(grants, &grant);
    return true;
}

void grant_put(struct buffer *out, const struct grant *grant)
{
    buffer_put_format(out, "%s=", class_name(grant->class));
    if (grant->host_path)
        buffer_put_format(out, "%s:%s:%s", grant->host_path, grant->scope,
                          grant->rights & RIGHT_WRITE ? "rw" : "ro");
    else
        buffer_put_string(out, grant->scope);
    if (grant->class != CLASS_STATE)
        return;
    if (grant->size != GRANT_STATE_DEFAULT_SIZE)
        buffer_put_format(out, ":%" PRIu64, grant->size);
    if (!(grant->rights & RIGHT_WRITE))
        buffer_put_string(out, ":ro");
}

void grant_put_host_path(struct buffer *out, const struct grant *grant, struct span guest_path)
{
    struct reader beneath = reader_of(guest_path);
    if (strcmp(grant->scope, "/") != 0)
        reader_accept(&beneath, grant->scope);
    if (strcmp(grant->host_path, "/") != 0 || beneath.rest.length == 0)
        buffer_put_string(out, grant->host_path);
    buffer_put(out, beneath.rest);
}

char *grant_guest_folder(const struct grant *grant)
{
    if (grant->class == CLASS_STATE)
        return string_format(GRANT_STATE_PLACE "%s", grant->scope);
    return grant->class == CLASS_FILESYSTEM ? string_copy(grant->scope) : NULL;
}
