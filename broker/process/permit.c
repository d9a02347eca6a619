#include "broker/process/permit.h"

#include "broker/process/jailer.h"
#include "broker/process/variables.h"
#include "policy/path.h"

void permit_release(struct permit *permit)
{
    json_release(&permit->variables);
    fd_release(&permit->folder);
    *permit = (struct permit){.folder = -1};
}

static bool choose_variables(struct permit *permit, const struct exec_request *exec)
{
    const struct program *program = exec->program;
    permit->variables = json_copy_object(program->variables);
    for (const cJSON *each = exec->variables->child; each; each = each->next) {
        if (!string_list_has(&program->settings.guest_env, each->string))
            return false;
        variables_set(permit->variables, each->string, each->valuestring);
    }
    return true;
}

/* Another partition's guest was handed the command, not this partition's folders. */
static bool choose_folder(struct permit *permit, const struct connection *asker,
                          const struct exec_request *exec)
{
    const struct program_settings *settings = &exec->program->settings;
    bool has_folders = !asker->delegated && settings->folders != FOLDERS_NONE;
    bool is_asked_for = exec->folder && !exec->may_pass_over_folder;
    const char *configured = has_folders ? settings->working_dir : NULL;
    const char *path = is_asked_for || !configured ? exec->folder : configured;
    if (path && has_folders)
        permit->folder = jailer_open_folder(asker->broker, span_of_string(path));
    bool must_have_it = is_asked_for || configured;
    permit->folder_path = permit->folder >= 0 || must_have_it ? path : NULL;
    return permit->folder >= 0 || !must_have_it;
}

static enum reason settle_terms(struct permit *permit, const struct connection *asker,
                                const struct exec_request *exec, bool is_intact)
{
    bool has_variables = choose_variables(permit, exec);
    bool has_folder = choose_folder(permit, asker, exec);
    if (!is_intact || !program_matches_pin(exec->program))
        return REASON_DIGEST_MISMATCH;
    return has_variables && has_folder ? REASON_ALLOWED : REASON_COMMAND_SETTINGS;
}

static cJSON *describe_for_receipt(const struct permit *permit, const struct exec_request *exec)
{
    cJSON *details = json_new_object();
    witness_add_salted(details, "arguments", buffer_span(&exec->arguments));
    const struct program *program = exec->program;
    if (!program)
        return details;
    witness_add_salted(details, "stdin", buffer_span(&exec->input));
    json_add_string(details, "sha256", digest_hex(&program->executable.sha256).text);
    json_add_string(details, "network", program_network_name(program));
    variables_add_names(details, "env_keys", permit->variables);
    if (permit->folder_path)
        witness_add_name(details, "working_dir", span_of_string(permit->folder_path));
    return details;
}

static cJSON *describe_for_approver(const struct permit *permit, const struct exec_request *exec,
                                    const struct command_resource *command)
{
    cJSON *particulars = json_new_object();
    cJSON *arguments = json_add_array(particulars, "arguments");
    for (size_t i = 0; i < command->arg_count; i++)
        json_add_bytes(arguments, NULL, command->args[i]);
    if (permit->folder_path)
        json_add_bytes(particulars, "working_dir", span_of_string(permit->folder_path));
    cJSON *variables = json_add_array(particulars, "env");
    for (const cJSON *each = exec->variables->child; each; each = each->next) {
        AUTO_FREE char *assignment = string_format("%s=%s", each->string, each->valuestring);
        json_add_bytes(variables, NULL, span_of_string(assignment));
    }
    struct digest input = digest_of(buffer_span(&exec->input));
    json_add_u64(particulars, "stdin_bytes", exec->input.length);
    json_add_string(particulars, "stdin_sha256", digest_hex(&input).text);
    return particulars;
}

void permit_complete(struct permit *permit, const struct connection *asker,
                     const struct exec_request *exec, bool is_intact, struct request *request)
{
    if (exec->program) {
        request->command.sha256 = exec->program->executable.sha256;
        request->command.program = path_name(span_of_string(exec->program->settings.path ?: ""));
        request->excluded = settle_terms(permit, asker, exec, is_intact);
    } else {
        /* Whatever capability is presented, there is no program to start. */
        request->excluded = REASON_NOT_GRANTED;
    }
    permit->capability = request->capability = judge_choose(asker, request);
}

int permit_ask(struct permit *permit, struct connection *asker, const struct exec_request *exec,
               bool is_intact)
{
    permit_release(permit);
    AUTO_FREE struct span *arguments = memory_new(exec->argument_count, sizeof *arguments);
    struct reader rest = reader_of(buffer_span(&exec->arguments));
    for (size_t i = 0; i < exec->argument_count; i++)
        arguments[i] = reader_until(&rest, 0);
    struct request request = {
        .action = ACTION_PROCESS_EXEC,
        .command = {.name = buffer_span(&exec->name),
                    .args = arguments,
                    .arg_count = exec->argument_count},
    };
    permit_complete(permit, asker, exec, is_intact, &request);

    AUTO_JSON cJSON *details = describe_for_receipt(permit, exec);
    AUTO_JSON cJSON *particulars = describe_for_approver(permit, exec, &request.command);
    struct operation operation = {
        .name = "exec",
        .requests = &request,
        .count = 1,
        .details = details,
        .particulars = particulars,
        .asker = asker,
    };
    return judge(asker->broker, &operation, &permit->seq);
}
