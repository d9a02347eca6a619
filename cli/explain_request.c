/* From the words of a request to what its service would put to the gate. */
#include "broker/files/foresee.h"
#include "broker/http/foresee.h"
#include "broker/mcp/mcp.h"
#include "broker/network/route.h"
#include "broker/peers/peers.h"
#include "broker/process/process.h"
#include "cli/explain.h"

#define USUAL_MODEL_PATH "/v1/chat/completions"

void supposition_release(struct supposition *supposition)
{
    buffer_release(&supposition->name);
    memory_release(&supposition->args);
    json_release(&supposition->arguments);
    http_foresee_release(&supposition->exchange);
    json_release(&supposition->notes);
}

static struct span word(const struct typed_request *typed, size_t index)
{
    return span_of_string(index < typed->words.count ? typed->words.items[index] : "");
}

static void note(struct supposition *supposition, const char *text)
{
    json_add_string(supposition->notes, NULL, text);
}

static bool ask_file(struct supposition *supposition, struct connection *asker,
                     const struct typed_request *typed, struct error *error)
{
    const char *path = typed->words.items[0];
    if (path[0] != '/')
        return fail(error, ERROR_USAGE,
                    "'%s' is not an absolute path in the guest; write it like /workspace/%s", path,
                    path);
    struct request *request = &supposition->request;
    if (!files_foresee(asker->broker->files, path, request, &supposition->name, error))
        return false;
    if (!request->capability)
        note(supposition,
             "outside the granted folders a path is the guest's own: it reaches nothing "
             "on the host, and the gate is not asked");
    else if (request->file.links == 0 && !request->file.reserved &&
             request->action != ACTION_FS_WRITE)
        note(supposition, "nothing has that name now");
    return true;
}

static bool follow_route(struct supposition *supposition, struct connection *asker,
                         const struct typed_request *typed, struct error *error)
{
    struct endpoint_resource *endpoint = &supposition->request.endpoint;
    if (typed->ip && !ip_parse(span_of_string(typed->ip), &endpoint->ip))
        return fail(error, ERROR_USAGE, "--ip: '%s' is not an address such as 192.0.2.1",
                    typed->ip);
    if (supposition->request.action != ACTION_NET_CONNECT)
        return fail(error, ERROR_USAGE, "that is a model's name; ask about model.invoke");
    if (!route_foresee(asker, &supposition->request))
        note(supposition, "a run would now resolve the name and judge its address; --ip tries one");
    else if (endpoint->ip.family)
        json_add_format(supposition->notes, NULL, "the address is %s",
                        ip_to_text(&endpoint->ip).text);
    return true;
}

static bool ask_site(struct supposition *supposition, struct connection *asker,
                     const struct http_sketch *sketch, struct error *error)
{
    supposition->exchange = http_foresee(asker->broker->services->http, sketch, error);
    if (!supposition->exchange)
        return false;
    const struct hearing *hearing = &supposition->exchange->hearing;
    supposition->request = hearing->request;
    if (!supposition->exchange->site)
        note(supposition, "the config has none of that name");
    if (hearing->is_unreadable)
        note(supposition, hearing->problem.text);
    return true;
}

static bool ask_endpoint(struct supposition *supposition, struct connection *asker,
                         const struct typed_request *typed, struct error *error)
{
    struct http_sketch sketch = {typed->service, false, typed->method ?: "GET", typed->path ?: "/",
                                 NULL};
    struct endpoint parsed;
    supposition->request.endpoint.text = word(typed, 0);
    bool is_understood = typed->service ? ask_site(supposition, asker, &sketch, error)
                                        : endpoint_parse(word(typed, 0), &parsed, error);
    return is_understood && follow_route(supposition, asker, typed, error);
}

static bool ask_command(struct supposition *supposition, struct connection *asker,
                        const struct typed_request *typed, struct error *error)
{
    (void)error;
    size_t count = typed->words.count - 1;
    supposition->args = memory_new(count, sizeof *supposition->args);
    for (size_t i = 0; i < count; i++)
        supposition->args[i] = word(typed, i + 1);
    supposition->request.command = (struct command_resource){
        .name = word(typed, 0), .args = supposition->args, .arg_count = count};
    process_foresee(asker, &supposition->request);
    return true;
}

static bool ask_model(struct supposition *supposition, struct connection *asker,
                      const struct typed_request *typed, struct error *error)
{
    struct http_sketch sketch = {typed->words.items[0], true, typed->method ?: "POST",
                                 typed->path ?: USUAL_MODEL_PATH, typed->model};
    return ask_site(supposition, asker, &sketch, error);
}

static bool ask_tool(struct supposition *supposition, struct connection *asker,
                     const struct typed_request *typed, struct error *error)
{
    struct span json = word(typed, 2);
    supposition->arguments = json.length ? json_parse_exact(json, error) : json_new_object();
    if (!supposition->arguments)
        return fail_within(error, "the tool's arguments");
    supposition->request.tool =
        (struct tool_resource){word(typed, 0), word(typed, 1), supposition->arguments, TOOL_EXACT};
    mcp_foresee(asker->broker->services->mcp, &supposition->request);
    return cJSON_IsObject(supposition->arguments) ||
           fail(error, ERROR_USAGE,
                "the tool's arguments are an object, such as {\"path\": \"a\"}");
}

static bool ask_state(struct supposition *supposition, struct connection *asker,
                      const struct typed_request *typed, struct error *error)
{
    (void)asker, (void)error;
    supposition->request.state.name = word(typed, 0);
    return true;
}

static bool ask_peer(struct supposition *supposition, struct connection *asker,
                     const struct typed_request *typed, struct error *error)
{
    struct request *request = &supposition->request;
    request->peer.name = word(typed, 0);
    note(supposition, "the other partition must be running, and its own gate must agree");
    return typed->words.count == 1 || peers_foresee_delegation(asker->broker, word(typed, 1),
                                                               request, &supposition->name, error);
}

static const struct form {
    const char *operands;
    size_t min_words;
    size_t max_words;
    bool (*ask)(struct supposition *, struct connection *, const struct typed_request *,
                struct error *);
} forms[ACTION_COUNT] = {
    [ACTION_FS_READ] = {"GUEST_PATH", 1, 1, ask_file},
    [ACTION_FS_WRITE] = {"GUEST_PATH", 1, 1, ask_file},
    [ACTION_FS_LIST] = {"GUEST_PATH", 1, 1, ask_file},
    [ACTION_FS_DELETE] = {"GUEST_PATH", 1, 1, ask_file},
    [ACTION_NET_CONNECT] = {"HOST:PORT, or --service NAME", 1, 1, ask_endpoint},
    [ACTION_PROCESS_EXEC] = {"NAME [ARG...]", 1, SIZE_MAX, ask_command},
    [ACTION_MODEL_INVOKE] = {"NAME", 1, 1, ask_model},
    [ACTION_MCP_CALL] = {"SERVER TOOL [JSON_ARGUMENTS]", 2, 3, ask_tool},
    [ACTION_STATE_READ] = {"NAME", 1, 1, ask_state},
    [ACTION_STATE_WRITE] = {"NAME", 1, 1, ask_state},
    [ACTION_MESSAGE_SEND] = {"PEER", 1, 1, ask_peer},
    [ACTION_MESSAGE_RECEIVE] = {"PEER [CLASS=SCOPE]", 1, 2, ask_peer},
    [ACTION_DELEGATE] = {"PEER CLASS=SCOPE", 2, 2, ask_peer},
};

/* An option that was passed over would make the answer one to another question. */
static bool check_options(const struct typed_request *typed, struct error *error)
{
    bool is_model = typed->action == ACTION_MODEL_INVOKE;
    bool is_network = typed->action == ACTION_NET_CONNECT;
    if ((typed->ip || typed->service) && !is_network)
        return fail(error, ERROR_USAGE, "--ip and --service go with net.connect; leave them out");
    if (typed->model && !is_model)
        return fail(error, ERROR_USAGE, "--model goes with model.invoke; leave it out");
    return (!typed->method && !typed->path) || is_model || typed->service ||
           fail(error, ERROR_USAGE,
                "--method and --path go with model.invoke or --service; leave them out");
}

/* A folder and a peer each have one capability that is presented for them, or none. */
static const struct capability *choose_capability(const struct connection *asker,
                                                  const struct request *request)
{
    enum capability_class class = action_traits(request->action)->class;
    if (class == CLASS_FILESYSTEM || class == CLASS_MESSAGING)
        return gate_find(asker->broker->gate, class, request_scope(request));
    return judge_choose(asker, request);
}

bool supposition_make(struct supposition *supposition, struct connection *asker,
                      const struct typed_request *typed, struct error *error)
{
    const struct form *form = &forms[typed->action];
    size_t count = typed->words.count + (typed->service != NULL);
    if (!check_options(typed, error))
        return false;
    if (count < form->min_words || count > form->max_words)
        return fail(error, ERROR_USAGE, "%s takes %s; see 'rvm explain --help'",
                    action_name(typed->action), form->operands);
    supposition->notes = json_new_array();
    struct request *request = &supposition->request;
    request->action = typed->action;
    if (!form->ask(supposition, asker, typed, error))
        return false;
    request->capability = request->capability ?: choose_capability(asker, request);
    return true;
}
