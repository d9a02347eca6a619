/* From the words of a request to what its service would put to the gate. */
#include "broker/files/foresee.h"
#include "broker/mcp/mcp.h"
#include "broker/network/route.h"
#include "broker/process/process.h"
#include "cli/explain.h"

void inquiry_release(struct inquiry *inquiry)
{
    buffer_release(&inquiry->name);
    memory_release(&inquiry->args);
    json_release(&inquiry->arguments);
    json_release(&inquiry->notes);
}

static struct span word(const struct question *question, size_t index)
{
    return span_of_string(index < question->words.count ? question->words.items[index] : "");
}

static void note(struct inquiry *inquiry, const char *text)
{
    json_add_string(inquiry->notes, NULL, text);
}

static bool ask_file(struct inquiry *inquiry, struct connection *asker,
                     const struct question *question, struct error *error)
{
    const char *typed = question->words.items[0];
    if (typed[0] != '/')
        return fail(error, ERROR_USAGE,
                    "'%s' is not an absolute path in the guest; write it like /workspace/%s", typed,
                    typed);
    struct request *request = &inquiry->request;
    if (!files_foresee(asker->broker->files, typed, request, &inquiry->name, error))
        return false;
    if (!request->capability)
        note(inquiry, "outside the granted folders a path is the guest's own: it reaches nothing "
                      "on the host, and the gate is not asked");
    else if (request->file.links == 0 && !request->file.reserved &&
             request->action != ACTION_FS_WRITE)
        note(inquiry, "nothing has that name now");
    return true;
}

static bool follow_route(struct inquiry *inquiry, struct connection *asker,
                         const struct question *question, struct error *error)
{
    struct endpoint_resource *endpoint = &inquiry->request.endpoint;
    if (question->ip && !ip_parse(span_of_string(question->ip), &endpoint->ip))
        return fail(error, ERROR_USAGE, "--ip: '%s' is not an address such as 192.0.2.1",
                    question->ip);
    if (!route_foresee(asker, &inquiry->request))
        note(inquiry, "a run would now resolve the name and judge its address; --ip tries one");
    else if (endpoint->ip.family)
        json_add_format(inquiry->notes, NULL, "the address is %s", ip_to_text(&endpoint->ip).text);
    return true;
}

static bool ask_endpoint(struct inquiry *inquiry, struct connection *asker,
                         const struct question *question, struct error *error)
{
    struct endpoint parsed;
    inquiry->request.endpoint.text = word(question, 0);
    return endpoint_parse(word(question, 0), &parsed, error) &&
           follow_route(inquiry, asker, question, error);
}

static bool ask_command(struct inquiry *inquiry, struct connection *asker,
                        const struct question *question, struct error *error)
{
    (void)error;
    size_t count = question->words.count - 1;
    inquiry->args = memory_new(count, sizeof *inquiry->args);
    for (size_t i = 0; i < count; i++)
        inquiry->args[i] = word(question, i + 1);
    inquiry->request.command = (struct command_resource){
        .name = word(question, 0), .args = inquiry->args, .arg_count = count};
    process_foresee(asker, &inquiry->request);
    return true;
}

static bool ask_model(struct inquiry *inquiry, struct connection *asker,
                      const struct question *question, struct error *error)
{
    (void)asker, (void)error;
    inquiry->request.model.name = word(question, 0);
    return true;
}

static bool ask_tool(struct inquiry *inquiry, struct connection *asker,
                     const struct question *question, struct error *error)
{
    struct span typed = word(question, 2);
    inquiry->arguments = typed.length ? json_parse_exact(typed, error) : json_new_object();
    if (!inquiry->arguments)
        return fail_within(error, "the tool's arguments");
    inquiry->request.tool = (struct tool_resource){word(question, 0), word(question, 1),
                                                   inquiry->arguments, TOOL_EXACT};
    mcp_foresee(asker->broker->services->mcp, &inquiry->request);
    return cJSON_IsObject(inquiry->arguments) ||
           fail(error, ERROR_USAGE,
                "the tool's arguments are an object, such as {\"path\": \"a\"}");
}

static bool ask_state(struct inquiry *inquiry, struct connection *asker,
                      const struct question *question, struct error *error)
{
    (void)asker, (void)error;
    inquiry->request.state.name = word(question, 0);
    return true;
}

static bool ask_peer(struct inquiry *inquiry, struct connection *asker,
                     const struct question *question, struct error *error)
{
    (void)asker, (void)error;
    inquiry->request.peer.name = word(question, 0);
    inquiry->request.peer.capability = word(question, 1);
    note(inquiry, "the other partition must be running, and its own gate must agree");
    return true;
}

static const struct form {
    const char *operands;
    size_t min_words;
    size_t max_words;
    bool (*ask)(struct inquiry *, struct connection *, const struct question *, struct error *);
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
    [ACTION_MESSAGE_RECEIVE] = {"PEER", 1, 1, ask_peer},
    [ACTION_DELEGATE] = {"PEER CLASS=SCOPE", 2, 2, ask_peer},
};

/* An option that was passed over would make the answer one to another question. */
static bool check_options(const struct question *question, struct error *error)
{
    bool is_model = question->action == ACTION_MODEL_INVOKE;
    bool is_network = question->action == ACTION_NET_CONNECT;
    if ((question->ip || question->service) && !is_network)
        return fail(error, ERROR_USAGE, "--ip and --service go with net.connect; leave them out");
    if (question->model && !is_model)
        return fail(error, ERROR_USAGE, "--model goes with model.invoke; leave it out");
    return (!question->method && !question->path) || is_model || question->service ||
           fail(error, ERROR_USAGE,
                "--method and --path go with model.invoke or --service; leave them out");
}

bool inquiry_make(struct inquiry *inquiry, struct connection *asker,
                  const struct question *question, struct error *error)
{
    const struct form *form = &forms[question->action];
    size_t count = question->words.count + (question->service != NULL);
    if (!check_options(question, error))
        return false;
    if (count < form->min_words || count > form->max_words)
        return fail(error, ERROR_USAGE, "%s takes %s; see 'rvm explain --help'",
                    action_name(question->action), form->operands);
    inquiry->notes = cJSON_CreateArray();
    struct request *request = &inquiry->request;
    request->action = question->action;
    if (!form->ask(inquiry, asker, question, error))
        return false;
    if (!request->capability)
        request->capability = judge_choose(asker, request);
    return true;
}
