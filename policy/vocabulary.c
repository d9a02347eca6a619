#include "policy/vocabulary.h"

#include <ctype.h>
#include <string.h>

#include "policy/path.h"

enum entity_type {
    TYPE_AGENT,
    TYPE_FILE,
    TYPE_ENDPOINT,
    TYPE_COMMAND,
    TYPE_MODEL,
    TYPE_TOOL,
    TYPE_STATE,
    TYPE_PEER,
};

static const char *const kind_names[] = {
    [FILE_KIND_REGULAR] = "file",
    [FILE_KIND_FOLDER] = "folder",
    [FILE_KIND_SYMLINK] = "symlink",
    [FILE_KIND_OTHER] = "other",
};

static bool has_none(struct span text, int (*is_foreign)(int))
{
    for (size_t i = 0; i < text.length; i++) {
        if (is_foreign(text.data[i]))
            return false;
    }
    return true;
}

static int is_slash(int byte)
{
    return byte == '/';
}

static bool path_can_hold(struct span text, enum text_place place)
{
    if (place == TEXT_WHOLE)
        return path_is_normal(text);
    return place == TEXT_INSIDE || text.length == 0 || text.data[0] == '/';
}

static bool name_can_hold(struct span text, enum text_place place)
{
    (void)place;
    return has_none(text, is_slash);
}

static bool host_path_can_hold(struct span text, enum text_place place)
{
    return path_can_hold(text, place) && has_none(text, isupper);
}

static bool host_name_can_hold(struct span text, enum text_place place)
{
    return name_can_hold(text, place) && has_none(text, isupper);
}

static bool kind_can_hold(struct span text, enum text_place place)
{
    bool known = place != TEXT_WHOLE;
    for (size_t i = 0; i < COUNT_OF(kind_names); i++)
        known = known || span_is(text, kind_names[i]);
    return known;
}

static bool is_named_hex(struct span text, const char *prefix)
{
    struct reader reader = reader_of(text);
    return reader_accept(&reader, prefix) && reader_take_while(&reader, isxdigit).length > 0 &&
           reader_done(&reader) && has_none(text, isupper);
}

static bool identity_can_hold(struct span text, enum text_place place)
{
    (void)place;
    return is_named_hex(text, "sha256:") && text.length == sizeof(struct digest_text) - 1;
}

static bool publisher_can_hold(struct span text, enum text_place place)
{
    return place != TEXT_WHOLE || text.length == 0 || is_named_hex(text, "ed25519:");
}

static const struct schema_form path_form = {
    path_can_hold, "an absolute path such as /workspace/src, with no '.', '..' or final slash"};
static const struct schema_form name_form = {name_can_hold, "a path's last part, with no slash"};
static const struct schema_form host_path_form = {
    host_path_can_hold, "an absolute path in lower case, with no '.', '..' or final slash"};
static const struct schema_form host_name_form = {host_name_can_hold,
                                                  "a path's last part, in lower case"};
static const struct schema_form kind_form = {kind_can_hold,
                                             "\"file\", \"folder\", \"symlink\" or \"other\""};
static const struct schema_form identity_form = {
    identity_can_hold, "sha256: and 64 lower-case hex digits; for a name, test principal.name"};
static const struct schema_form publisher_form = {publisher_can_hold,
                                                  "a key's id, ed25519:HEX in lower case"};

static const struct schema_attribute agent_attributes[] = {
    {.name = "name", .type = CEDAR_STRING},
    {.name = "version", .type = CEDAR_STRING},
    {.name = "publisher", .type = CEDAR_STRING, .form = &publisher_form},
    {0},
};

/* A publisher who could test the host's paths could have its agent read them from the refusals. */
static const struct schema_attribute file_attributes[] = {
    {.name = "path", .type = CEDAR_STRING, .form = &path_form},
    {.name = "name", .type = CEDAR_STRING, .form = &name_form},
    {.name = "kind", .type = CEDAR_STRING, .form = &kind_form},
    {.name = "links", .type = CEDAR_LONG},
    {.name = "host_path", .type = CEDAR_STRING, .form = &host_path_form, .confidential = true},
    {.name = "host_name", .type = CEDAR_STRING, .form = &host_name_form, .confidential = true},
    {0},
};

static const struct schema_attribute endpoint_attributes[] = {
    {.name = "host", .type = CEDAR_STRING},
    {.name = "port", .type = CEDAR_LONG},
    {.name = "ip", .type = CEDAR_IP},
    {0},
};

static const struct schema_attribute command_attributes[] = {
    {.name = "name", .type = CEDAR_STRING},
    {.name = "args", .type = CEDAR_SET},
    {.name = "sha256", .type = CEDAR_STRING},
    {0},
};

static const struct schema_attribute only_a_name[] = {
    {.name = "name", .type = CEDAR_STRING},
    {0},
};

static const struct schema_type types[] = {
    [TYPE_AGENT] = {"Agent", agent_attributes, &identity_form},
    [TYPE_FILE] = {"File", file_attributes, &path_form},
    [TYPE_ENDPOINT] = {"Endpoint", endpoint_attributes, NULL},
    [TYPE_COMMAND] = {"Command", command_attributes, NULL},
    [TYPE_MODEL] = {"Model", only_a_name, NULL},
    [TYPE_TOOL] = {"Tool", only_a_name, NULL},
    [TYPE_STATE] = {"State", only_a_name, NULL},
    [TYPE_PEER] = {"Peer", only_a_name, NULL},
    {0},
};

static const struct schema_action actions[] = {
    [ACTION_FS_READ] = {"fs.read", TYPE_FILE},
    [ACTION_FS_WRITE] = {"fs.write", TYPE_FILE},
    [ACTION_FS_LIST] = {"fs.list", TYPE_FILE},
    [ACTION_FS_DELETE] = {"fs.delete", TYPE_FILE},
    {"net.connect", TYPE_ENDPOINT},
    {"process.exec", TYPE_COMMAND},
    {"model.invoke", TYPE_MODEL},
    {"mcp.call", TYPE_TOOL},
    {"state.read", TYPE_STATE},
    {"state.write", TYPE_STATE},
    {"message.send", TYPE_PEER},
    {0},
};

const struct schema vocabulary_schema = {types, actions, TYPE_AGENT};

const char *action_name(enum action action)
{
    return actions[action].name;
}

static struct cedar_field text_field(const char *name, struct span text)
{
    return (struct cedar_field){span_of_string(name), cedar_string(text)};
}

static struct span or_empty(const char *text)
{
    return span_of_string(text ? text : "");
}

static struct cedar_record record_of(const struct cedar_field *fields, size_t count,
                                     struct arena *arena)
{
    struct cedar_field *copy = arena_new(arena, count, sizeof *copy);
    memcpy(copy, fields, count * sizeof *copy);
    return cedar_record(copy, count).record;
}

static struct cedar_entity describe_agent(const struct agent *agent, struct arena *arena)
{
    struct digest_text identity = digest_name(&agent->identity);
    const struct cedar_field fields[] = {
        text_field("name", or_empty(agent->name)),
        text_field("version", or_empty(agent->version)),
        text_field("publisher", or_empty(agent->publisher)),
    };
    return (struct cedar_entity){
        .uid.type = span_of_string(types[TYPE_AGENT].name),
        .uid.id = arena_copy(arena, span_of_string(identity.text)),
        .attributes = record_of(fields, COUNT_OF(fields), arena),
    };
}

static struct span folded_host_path(const struct request *request, struct arena *arena)
{
    const struct grant *grant = request->capability->grant;
    struct reader beneath = reader_of(request->file.path);
    reader_accept(&beneath, grant->scope);
    AUTO_BUFFER struct buffer path = {0};
    if (strcmp(grant->host_path, "/") != 0 || beneath.rest.length == 0)
        path_put_folded(&path, span_of_string(grant->host_path));
    path_put_folded(&path, beneath.rest);
    return arena_copy(arena, buffer_span(&path));
}

/* A file is `in` each of the folders above it. */
static void add_folders_above(struct cedar_entity *file, struct arena *arena)
{
    struct span path = file->uid.id;
    for (size_t i = 0; i < path.length; i++)
        file->ancestor_count += path.data[i] == '/';
    struct cedar_uid *folders = arena_new(arena, file->ancestor_count, sizeof *folders);
    for (size_t i = 0; i < file->ancestor_count; i++) {
        path = path_parent(path);
        folders[i] = (struct cedar_uid){file->uid.type, path.length ? path : span_of_string("/")};
    }
    file->ancestors = folders;
}

static struct cedar_entity describe_file(const struct request *request, struct arena *arena)
{
    const struct file_resource *file = &request->file;
    struct span host_path = folded_host_path(request, arena);
    int64_t links = file->links > INT64_MAX ? INT64_MAX : (int64_t)file->links;
    const struct cedar_field fields[] = {
        text_field("kind", span_of_string(kind_names[file->kind])),
        text_field("name", path_name(file->path)),
        text_field("path", file->path),
        {span_of_string("links"), cedar_number(CEDAR_LONG, links)},
        text_field("host_name", path_name(host_path)),
        text_field("host_path", host_path),
    };
    struct cedar_entity entity = {
        .uid = {span_of_string(types[TYPE_FILE].name), file->path},
        .attributes = record_of(fields, COUNT_OF(fields), arena),
    };
    add_folders_above(&entity, arena);
    return entity;
}

struct cedar_request vocabulary_describe(const struct agent *agent, const struct request *request,
                                         struct arena *arena)
{
    enum {
        RESOURCE,
        PRINCIPAL,
        ENTITY_COUNT
    };
    struct cedar_entity *entities = arena_new(arena, ENTITY_COUNT, sizeof *entities);
    entities[RESOURCE] = describe_file(request, arena);
    entities[PRINCIPAL] = describe_agent(agent, arena);
    struct cedar_uid *action = arena_new(arena, 1, sizeof *action);
    action->type = span_of_string("Action");
    action->id = span_of_string(action_name(request->action));
    return (struct cedar_request){
        .variables[CEDAR_PRINCIPAL] = cedar_entity(&entities[PRINCIPAL].uid),
        .variables[CEDAR_ACTION] = cedar_entity(action),
        .variables[CEDAR_RESOURCE] = cedar_entity(&entities[RESOURCE].uid),
        .variables[CEDAR_CONTEXT].type = CEDAR_RECORD,
        .store = {entities, ENTITY_COUNT},
        .arena = arena,
    };
}
