#include "rvf/project.h"

#include <errno.h>

#include "rvf/manifest.h"
#include "support/string_list.h"
#include "support/text.h"

#define PROJECT_VERSION 1
#define PROJECT_MAX_SIZE MIB

void project_release(struct project *project)
{
    json_release(&project->json);
    json_release(&project->about);
    json_release(&project->requests);
    *project = (struct project){0};
}

/* It has every member that rvforge requires. */
static cJSON *new_project(const char *key_file)
{
    cJSON *json = json_new_object();
    json_add_integer(json, "schemaVersion", PROJECT_VERSION);
    json_add_string(json, "version", "0.1.0");
    json_add_string(json, "license", NULL);

    cJSON *listing = json_add_object(json, "listing");
    json_add_string(listing, "name", "my-agent");
    json_add_string(listing, "displayName", "My Agent");
    json_add_string(listing, "description", "What this agent does, in a sentence.");
    json_add_string(listing, "category", "developer-tools");

    cJSON *publisher = json_add_object(json, "publisher");
    json_add_string(publisher, "displayName", "unnamed");
    json_add_string(publisher, "keyFile", key_file);

    cJSON *requirements = json_add_object(json, "runtimeRequirements");
    json_add_string(json_add_array(requirements, "profiles"), NULL, "microvm");
    json_add_string(json_add_array(requirements, "systems"), NULL, "linux-x64");

    cJSON *capabilities = json_add_object(json, "capabilities");
    json_add_string(capabilities, "defaultPolicy", "deny");
    json_add_array(capabilities, "requests");
    return json;
}

void project_put_new(struct buffer *out, const char *key_file)
{
    AUTO_JSON cJSON *json = new_project(key_file);
    json_put_readable(out, json);
}

static bool is_absent(const cJSON *json)
{
    return !json || cJSON_IsNull(json);
}

/* `*text` keeps its value, if it has one, where the member is absent. */
static bool take_text(const cJSON *member, const char *label, const char **text,
                      struct error *error)
{
    if (*text && is_absent(member))
        return true;
    *text = cJSON_GetStringValue(member);
    if (!*text || text_trim(span_of_string(*text)).length == 0)
        return fail(error, ERROR_CONFIG, "%s must be a string, and not blank", label);
    return true;
}

static bool read_names(struct project *project, struct error *error)
{
    const cJSON *json = project->json;
    const cJSON *publisher = json_get(json, "publisher");
    project->key_file = PROJECT_KEY_FILE;
    return take_text(json_get(json_get(json, "listing"), "name"), "listing.name", &project->name,
                     error) &&
           take_text(json_get(json, "version"), "version", &project->version, error) &&
           take_text(json_get(publisher, "displayName"), "publisher.displayName",
                     &project->publisher, error) &&
           take_text(json_get(publisher, "keyFile"), "publisher.keyFile", &project->key_file,
                     error);
}

static bool read_about(struct project *project, struct error *error)
{
    const cJSON *json = project->json;
    const char *display_name = project->name;
    if (!take_text(json_get(json_get(json, "listing"), "displayName"), "listing.displayName",
                   &display_name, error))
        return false;
    const cJSON *license = json_get(json, "license");
    if (!is_absent(license) && !cJSON_IsString(license))
        return fail(error, ERROR_CONFIG, "license must be a string or null");
    const cJSON *listed = json_get(json_get(json, "runtimeRequirements"), "profiles");
    AUTO_STRING_LIST struct string_list profiles = {0};
    if (!is_absent(listed) && !string_list_from_json(&profiles, listed))
        return fail(error, ERROR_CONFIG, "runtimeRequirements.profiles must be a list of strings");

    project->about = json_new_object();
    json_add_string(project->about, "displayName", display_name);
    json_add_string(project->about, "license", cJSON_GetStringValue(license));
    string_list_to_json(project->about, "runtimeProfiles", &profiles);
    return true;
}

static void add_words(cJSON *request, const char *name, const char *words)
{
    AUTO_FREE char *trimmed = span_to_string(text_trim(span_of_string(words ? words : "")));
    if (*trimmed)
        json_add_string(request, name, trimmed);
}

bool project_request(struct project *project, struct span class, const char *scope,
                     const char *rationale, struct error *error)
{
    if (!class_set_add(&project->classes, class, error))
        return false;
    AUTO_JSON cJSON *request = json_new_object();
    add_words(request, "scope", scope);
    add_words(request, "rationale", rationale);
    if (!request->child)
        return true;
    if (cJSON_GetArraySize(project->requests) == MANIFEST_MAX_REQUESTS)
        return fail(error, ERROR_POLICY, "there are more than %d requests; join some scopes",
                    MANIFEST_MAX_REQUESTS);
    json_add_bytes(request, "class", class);
    json_add(project->requests, NULL, TAKE(request));
    return true;
}

static bool read_request(struct project *project, const cJSON *request, struct error *error)
{
    const char *class = NULL;
    const cJSON *scope = json_get(request, "scope");
    const cJSON *rationale = json_get(request, "rationale");
    if (!take_text(json_get(request, "class"), "capabilities.requests[].class", &class, error))
        return false;
    if ((!is_absent(scope) && !cJSON_IsString(scope)) ||
        (!is_absent(rationale) && !cJSON_IsString(rationale)))
        return fail(
            error, ERROR_CONFIG,
            "a request's scope and rationale must be strings; make a request for each scope");
    return project_request(project, span_of_string(class), cJSON_GetStringValue(scope),
                           cJSON_GetStringValue(rationale), error);
}

static bool read_requests(struct project *project, struct error *error)
{
    project->requests = json_new_array();
    const cJSON *capabilities = json_get(project->json, "capabilities");
    if (is_absent(capabilities))
        return true;
    if (!json_string_is(capabilities, "defaultPolicy", "deny"))
        return fail(error, ERROR_POLICY, "capabilities.defaultPolicy must be \"deny\"");
    const cJSON *requests = json_get(capabilities, "requests");
    if (!is_absent(requests) && !cJSON_IsArray(requests))
        return fail(error, ERROR_CONFIG, "capabilities.requests must be a list");
    const cJSON *request;
    cJSON_ArrayForEach (request, requests) {
        if (!read_request(project, request, error))
            return false;
    }
    return true;
}

static bool read_members(struct project *project, struct error *error)
{
    const cJSON *stated = json_get(project->json, "schemaVersion");
    int64_t version;
    if (stated && (!json_as_integer(stated, &version) || version != PROJECT_VERSION))
        return fail(error, ERROR_CONFIG, "schemaVersion must be %d", PROJECT_VERSION);
    return read_names(project, error) && read_about(project, error) &&
           read_requests(project, error);
}

bool project_read(struct project *project, const char *given, struct error *error)
{
    const char *path = given ?: PROJECT_FILE;
    project->json = json_read_file(path, PROJECT_MAX_SIZE, error);
    if (!project->json && !given && error->system_code == ENOENT)
        project->json = new_project(NULL);
    return project->json && (read_members(project, error) || fail_within(error, "%s", path));
}
