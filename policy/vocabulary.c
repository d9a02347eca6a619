#include "policy/vocabulary.h"

#include <ctype.h>
#include <string.h>

#include "policy/arguments.h"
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

static bool tag_can_hold(struct span text, enum text_place place)
{
    (void)place;
    return arguments_can_have_tag(text);
}

static const struct schema_form tag_form = {
    tag_can_hold, "an argument such as path or edits/0/text, and perhaps " ARGUMENTS_FACETS};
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
    {.name = "service", .type = CEDAR_STRING},
    {.name = "method", .type = CEDAR_STRING},
    {.name = "path", .type = CEDAR_STRING},
    {0},
};

static const struct schema_attribute command_attributes[] = {
    {.name = "name", .type = CEDAR_STRING},
    {.name = "args", .type = CEDAR_SET},
    {.name = "sha256", .type = CEDAR_STRING},
    {.name = "program", .type = CEDAR_STRING},
    {.name = "subcommand", .type = CEDAR_STRING},
    {.name = "options", .type = CEDAR_SET},
    {.name = "operands", .type = CEDAR_SET},
    {.name = "traits", .type = CEDAR_SET},
    {0},
};

static const struct schema_attribute model_attributes[] = {
    {.name = "name", .type = CEDAR_STRING},
    {.name = "method", .type = CEDAR_STRING},
    {.name = "path", .type = CEDAR_STRING},
    {.name = "model", .type = CEDAR_STRING},
    {0},
};

static const struct schema_attribute tool_attributes[] = {
    {.name = "name", .type = CEDAR_STRING},
    {.name = "server", .type = CEDAR_STRING},
    {.name = "arguments", .type = CEDAR_STRING},
    {.name = "argument_names", .type = CEDAR_SET},
    {0},
};

static const struct schema_attribute peer_attributes[] = {
    {.name = "name", .type = CEDAR_STRING},
    {.name = "artifact", .type = CEDAR_STRING},
    {.name = "capability", .type = CEDAR_STRING},
    {0},
};

static const struct schema_attribute only_a_name[] = {
    {.name = "name", .type = CEDAR_STRING},
    {0},
};

static const struct schema_type types[] = {
    [TYPE_AGENT] = {"Agent", agent_attributes, .id_form = &identity_form},
    [TYPE_FILE] = {"File", file_attributes, .id_form = &path_form},
    [TYPE_ENDPOINT] = {"Endpoint", endpoint_attributes, .id_form = NULL},
    [TYPE_COMMAND] = {"Command", command_attributes, .id_form = NULL},
    [TYPE_MODEL] = {"Model", model_attributes, .id_form = NULL},
    [TYPE_TOOL] = {"Tool", tool_attributes, .tag_form = &tag_form},
    [TYPE_STATE] = {"State", only_a_name, .id_form = NULL},
    [TYPE_PEER] = {"Peer", peer_attributes, .id_form = NULL},
    {0},
};

static const struct schema_action actions[] = {
    [ACTION_FS_READ] = {"fs.read", TYPE_FILE},
    [ACTION_FS_WRITE] = {"fs.write", TYPE_FILE},
    [ACTION_FS_LIST] = {"fs.list", TYPE_FILE},
    [ACTION_FS_DELETE] = {"fs.delete", TYPE_FILE},
    [ACTION_NET_CONNECT] = {"net.connect", TYPE_ENDPOINT},
    [ACTION_PROCESS_EXEC] = {"process.exec", TYPE_COMMAND},
    [ACTION_MODEL_INVOKE] = {"model.invoke", TYPE_MODEL},
    [ACTION_MCP_CALL] = {"mcp.call", TYPE_TOOL},
    [ACTION_STATE_READ] = {"state.read", TYPE_STATE},
    [ACTION_STATE_WRITE] = {"state.write", TYPE_STATE},
    [ACTION_MESSAGE_SEND] = {"message.send", TYPE_PEER},
    [ACTION_MESSAGE_RECEIVE] = {"message.receive", TYPE_PEER},
    [ACTION_DELEGATE] = {"capability.delegate", TYPE_PEER},
    [ACTION_COUNT] = {0},
};

const struct schema vocabulary_schema = {types, actions, TYPE_AGENT};

const char *vocabulary_file_kind(enum file_kind kind)
{
    return kind_names[kind];
}

struct cedar_uid vocabulary_action(enum action action)
{
    return (struct cedar_uid){span_of_string("Action"), span_of_string(actions[action].name)};
}

struct span vocabulary_resource_type(enum action action)
{
    return span_of_string(types[actions[action].resource].name);
}
