#include "policy/permission.h"

#include <stdlib.h>
#include <strings.h>

#include "policy/endpoint.h"
#include "policy/scope.h"
#include "support/text.h"

/* Each of these is spelled like a name, but is none. The first are rvforge's defaults. */
static const char *const descriptions[] = {"user-selected", "encrypted-local", "none"};
static const char *const everything[] = {"*",   "**",       "all",       "all-files",
                                         "any", "any-host", "unlimited", "unrestricted"};

static bool is_among(const char *scope, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(scope, words[i]) == 0)
            return true;
    }
    return false;
}

void permissions_release(struct permissions *permissions)
{
    for (size_t i = 0; i < permissions->count; i++)
        grant_release(&permissions->items[i].limit);
    free(permissions->items);
    *permissions = (struct permissions){0};
}

static void add(struct permissions *permissions, enum capability_class class, const cJSON *request)
{
    struct permission permission = {.class = class,
                                    .scope = json_get_string(request, "scope"),
                                    .rationale = json_get_string(request, "rationale")};
    const char *scope = permission.scope;
    permission.is_limit = scope && !is_among(scope, descriptions, COUNT_OF(descriptions)) &&
                          !is_among(scope, everything, COUNT_OF(everything)) &&
                          grant_parse_limit(class, scope, &permission.limit);
    permissions->items = memory_grow(permissions->items, permissions->count, sizeof permission);
    permissions->items[permissions->count++] = permission;
}

void permissions_read(struct permissions *permissions, const struct manifest *manifest)
{
    for (enum capability_class class = 0; class < CLASS_COUNT; class ++) {
        size_t before = permissions->count;
        const cJSON *request;
        cJSON_ArrayForEach (request, manifest->run.requests) {
            if (json_string_is(request, "class", class_name(class)))
                add(permissions, class, request);
        }
        if (permissions->count == before && manifest->classes.has[class])
            add(permissions, class, NULL);
    }
}

const struct permission *permissions_find_open(const struct permissions *permissions,
                                               enum capability_class class)
{
    for (size_t i = 0; i < permissions->count; i++) {
        if (permissions->items[i].class == class && !permissions->items[i].is_limit)
            return &permissions->items[i];
    }
    return NULL;
}

static bool holds(const struct grant *limit, const struct grant *grant)
{
    return limit->class == grant->class && (grant->rights & ~limit->rights) == 0 &&
           grant->size <= limit->size &&
           scope_holds(limit->class, limit->scope, span_of_string(grant->scope));
}

bool permissions_allow(const struct permissions *permissions, const struct grant *grant)
{
    for (size_t i = 0; i < permissions->count; i++) {
        if (permissions->items[i].is_limit && holds(&permissions->items[i].limit, grant))
            return true;
    }
    return permissions_find_open(permissions, grant->class) != NULL;
}

bool permissions_check(const struct manifest *manifest, const struct grant *grant,
                       struct error *error)
{
    AUTO_PERMISSIONS struct permissions permissions = {0};
    permissions_read(&permissions, manifest);
    if (permissions_allow(&permissions, grant))
        return true;
    AUTO_BUFFER struct buffer asked = {0};
    for (size_t i = 0; i < permissions.count; i++) {
        if (permissions.items[i].class != grant->class)
            continue;
        buffer_put_string(&asked, asked.length ? ", " : "");
        permission_put_grant(&asked, &permissions.items[i], "DIR");
    }
    return fail(error, ERROR_POLICY,
                "it is wider than the scope that the publisher signed; grant no more than %.500s",
                buffer_string(&asked));
}

bool permission_is_granted(enum capability_class class)
{
    return class == CLASS_FILESYSTEM || class == CLASS_NETWORK || class == CLASS_STATE ||
           class == CLASS_PROCESS || class == CLASS_MODEL || class == CLASS_MCP ||
           class == CLASS_MESSAGING;
}

void permission_put_grant(struct buffer *out, const struct permission *permission,
                          const char *host_folder)
{
    enum capability_class class = permission->class;
    struct grant grant = permission->limit;
    if (class == CLASS_FILESYSTEM)
        grant.host_path = (char *)host_folder;
    if (permission->is_limit)
        grant_put(out, &grant);
    else if (class == CLASS_FILESYSTEM)
        buffer_put_format(out, "%s=%s:GUEST_DIR", class_name(class), host_folder);
    else
        buffer_put_format(out, "%s=%s", class_name(class),
                          class == CLASS_NETWORK ? "HOST:PORT" : "NAME");
}

uint64_t permission_memory(const struct permission *permission)
{
    uint64_t size;
    struct error ignored;
    return permission->class == CLASS_MEMORY && permission->scope &&
                   text_parse_size(permission->scope, &size, &ignored)
               ? size
               : 0;
}

static const char *excess_of_network(const struct grant *limit)
{
    struct endpoint scope;
    struct error never;
    INVARIANT(endpoint_parse_scope(span_of_string(limit->scope), &scope, &never));
    if (scope.host[0] != '*')
        return NULL;
    if (!scope.host[1])
        return "it reaches every host";
    return strchr(scope.host, '.') == strrchr(scope.host, '.')
               ? "it reaches a whole top-level domain"
               : NULL;
}

/* A path that reaches here is not in our grammar, so its author may mean the host's. */
static const char *excess_of_path(const char *scope)
{
    if (strchr(scope, '*'))
        return "it is a pattern, which limits nothing";
    return *scope == '/' || *scope == '~' || strstr(scope, "..")
               ? "it names the root or the home folder, or climbs out of its own"
               : NULL;
}

const char *permission_excess(const struct permission *permission)
{
    const char *scope = permission->scope;
    if (permission->is_limit)
        return permission->class == CLASS_NETWORK ? excess_of_network(&permission->limit) : NULL;
    if (!scope || !permission_is_granted(permission->class))
        return NULL;
    if (is_among(scope, everything, COUNT_OF(everything)))
        return "it asks for everything";
    if (permission->class == CLASS_FILESYSTEM)
        return excess_of_path(scope);
    return strchr(scope, '*') ? "it is a pattern, which limits nothing" : NULL;
}
