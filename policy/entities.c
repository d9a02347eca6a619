#include "policy/entities.h"

#include "policy/arguments.h"
#include "policy/cedar/extension.h"
#include "policy/command/reading.h"
#include "policy/path.h"
#include "policy/vocabulary.h"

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
        .uid.type = span_of_string(vocabulary_schema.types[vocabulary_schema.principal].name),
        .uid.id = arena_copy(arena, span_of_string(identity.text)),
        .attributes = record_of(fields, COUNT_OF(fields), arena),
    };
}

static struct span folded_host_path(const struct request *request, struct arena *arena)
{
    AUTO_BUFFER struct buffer path = {0};
    AUTO_BUFFER struct buffer folded = {0};
    grant_put_host_path(&path, request->capability->grant, request->file.path);
    path_put_folded(&folded, buffer_span(&path));
    return arena_copy(arena, buffer_span(&folded));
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

static void describe_file(struct cedar_entity *entity, const struct request *request,
                          struct arena *arena)
{
    const struct file_resource *file = &request->file;
    struct span host_path = folded_host_path(request, arena);
    int64_t links = file->links > INT64_MAX ? INT64_MAX : (int64_t)file->links;
    const struct cedar_field fields[] = {
        text_field("kind", span_of_string(vocabulary_file_kind(file->kind))),
        text_field("name", path_name(file->path)),
        text_field("path", file->path),
        {span_of_string("links"), cedar_number(CEDAR_LONG, links)},
        text_field("host_name", path_name(host_path)),
        text_field("host_path", host_path),
    };
    entity->attributes = record_of(fields, COUNT_OF(fields), arena);
    add_folders_above(entity, arena);
}

static struct cedar_value ip_value(const struct ip_address *address, struct arena *arena)
{
    struct cedar_ip *ip = arena_new(arena, 1, sizeof *ip);
    ip->bits = ip->prefix = address->family == AF_INET ? CEDAR_IPV4_BITS : CEDAR_IPV6_BITS;
    memcpy(ip->address, address->bytes, sizeof ip->address);
    return (struct cedar_value){.type = CEDAR_IP, .ip = ip};
}

static void describe_endpoint(struct cedar_entity *entity, const struct endpoint_resource *resource,
                              struct arena *arena)
{
    struct endpoint *endpoint = arena_new(arena, 1, sizeof *endpoint);
    struct error ignored;
    INVARIANT(endpoint_parse(resource->text, endpoint, &ignored));
    AUTO_BUFFER struct buffer id = {0};
    endpoint_put(&id, endpoint);
    entity->uid.id = arena_copy(arena, buffer_span(&id));

    const struct ip_address *ip = resource->ip.family ? &resource->ip : &endpoint->literal;
    const struct cedar_field fields[] = {
        text_field("host", span_of_string(endpoint->host)),
        {span_of_string("port"), cedar_number(CEDAR_LONG, endpoint->port)},
        text_field("service", resource->service),
        text_field("method", resource->method),
        text_field("path", resource->path),
        {span_of_string("ip"), ip_value(ip, arena)},
    };
    entity->attributes = record_of(fields, COUNT_OF(fields) - !ip->family, arena);
}

static struct cedar_field set_field(const char *name, struct words words, struct arena *arena)
{
    struct cedar_value *items = arena_new(arena, words.count, sizeof *items);
    for (size_t i = 0; i < words.count; i++)
        items[i] = cedar_string(words.items[i]);
    return (struct cedar_field){span_of_string(name), cedar_set(items, words.count)};
}

static void describe_command(struct cedar_entity *entity, const struct command_resource *command,
                             struct arena *arena)
{
    const struct command_place *place = command->place ?: &(struct command_place){0};
    struct words args = {.items = command->args, .count = command->arg_count};
    /* Git is git, whether it is granted under another name or a wrapper is granted under its. */
    struct reading reading = reading_of(command->name, args, place, arena);
    if (!reading.is_understood && command->program.length > 0)
        reading = reading_of(command->program, args, place, arena);
    struct words traits = {0};
    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++) {
        if (reading.has[trait])
            words_add(&traits, span_of_string(trait_name(trait)), arena);
    }
    const struct cedar_field fields[] = {
        text_field("name", command->name),
        set_field("args", args, arena),
        text_field("program", reading.program),
        text_field("subcommand", reading.subcommand),
        set_field("options", reading.flags.names, arena),
        set_field("operands", reading.flags.operands, arena),
        set_field("traits", traits, arena),
        text_field("sha256", arena_copy(arena, span_of_string(digest_hex(&command->sha256).text))),
    };
    entity->attributes = record_of(fields, COUNT_OF(fields), arena);
}

static void describe_model(struct cedar_entity *entity, const struct model_resource *model,
                           struct arena *arena)
{
    const struct cedar_field fields[] = {
        text_field("name", model->name),
        text_field("method", model->method),
        text_field("path", model->path),
        text_field("model", model->model),
    };
    entity->attributes = record_of(fields, COUNT_OF(fields), arena);
}

static void describe_tool(struct cedar_entity *entity, const struct tool_resource *tool,
                          struct arena *arena)
{
    const struct cedar_field fields[] = {
        text_field("name", tool->name),
        text_field("server", tool->server),
        text_field("arguments", arguments_text(tool->arguments, arena)),
        {span_of_string("argument_names"), arguments_names(tool->arguments, arena)},
    };
    entity->attributes = record_of(fields, COUNT_OF(fields), arena);
    entity->tags = arguments_tags(tool->arguments, arena);
}

static void describe_peer(struct cedar_entity *entity, const struct peer_resource *peer,
                          struct arena *arena)
{
    const struct cedar_field fields[] = {
        text_field("name", peer->name),
        text_field("artifact", peer->artifact),
        text_field("capability", peer->capability),
    };
    entity->attributes = record_of(fields, COUNT_OF(fields), arena);
}

static void describe_resource(struct cedar_entity *entity, const struct request *request,
                              struct arena *arena)
{
    entity->uid.type = vocabulary_resource_type(request->action);
    entity->uid.id = request_name(request);
    switch (action_traits(request->action)->class) {
    case CLASS_FILESYSTEM:
        describe_file(entity, request, arena);
        break;
    case CLASS_NETWORK:
        describe_endpoint(entity, &request->endpoint, arena);
        break;
    case CLASS_PROCESS:
        describe_command(entity, &request->command, arena);
        break;
    case CLASS_MODEL:
        describe_model(entity, &request->model, arena);
        break;
    case CLASS_MCP:
        describe_tool(entity, &request->tool, arena);
        break;
    case CLASS_MESSAGING:
        describe_peer(entity, &request->peer, arena);
        break;
    default: {
        struct cedar_field name = text_field("name", entity->uid.id);
        entity->attributes = record_of(&name, 1, arena);
    }
    }
}

struct cedar_request entities_describe(const struct agent *agent, const struct request *request,
                                       struct arena *arena)
{
    enum {
        RESOURCE,
        PRINCIPAL,
        ENTITY_COUNT
    };
    struct cedar_entity *entities = arena_new(arena, ENTITY_COUNT, sizeof *entities);
    describe_resource(&entities[RESOURCE], request, arena);
    entities[PRINCIPAL] = describe_agent(agent, arena);
    struct cedar_uid *action = arena_new(arena, 1, sizeof *action);
    *action = vocabulary_action(request->action);
    return (struct cedar_request){
        .variables[CEDAR_PRINCIPAL] = cedar_entity(&entities[PRINCIPAL].uid),
        .variables[CEDAR_ACTION] = cedar_entity(action),
        .variables[CEDAR_RESOURCE] = cedar_entity(&entities[RESOURCE].uid),
        .variables[CEDAR_CONTEXT].type = CEDAR_RECORD,
        .store = {entities, ENTITY_COUNT},
        .arena = arena,
    };
}

static bool is_attribute(const struct cedar_node *node, const char *name)
{
    return node->kind == NODE_ATTRIBUTE && span_is(node->name, name);
}

static bool reads_arguments(const struct cedar_node *node)
{
    bool reads_tag = node->kind == NODE_CALL && node->function->takes[0] == CEDAR_ENTITY;
    return reads_tag || is_attribute(node, "arguments") || is_attribute(node, "argument_names");
}

/* Cedar cannot make an entity from a string, so a tool's id shows only beside a literal Tool. */
static bool reads_name_or_arguments(const struct cedar_node *node)
{
    const struct schema *schema = &vocabulary_schema;
    if (node->kind == NODE_LITERAL && node->constant->type == CEDAR_ENTITY)
        return span_is(node->constant->entity->type,
                       schema->types[schema->actions[ACTION_MCP_CALL].resource].name);
    if (is_attribute(node, "name"))
        return node->operands->kind != NODE_VARIABLE || node->operands->variable != CEDAR_PRINCIPAL;
    return reads_arguments(node);
}

cedar_unknown *entities_unknown(const struct request *request)
{
    if (request->action != ACTION_MCP_CALL || request->tool.openness == TOOL_EXACT)
        return NULL;
    return request->tool.openness == TOOL_ANY ? reads_name_or_arguments : reads_arguments;
}
