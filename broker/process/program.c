#include "broker/process/program.h"

#include <fcntl.h>
#include <stdlib.h>

#include "broker/process/jailer.h"
#include "broker/process/variables.h"

static bool open_read_paths(struct program *program, struct error *error)
{
    const struct string_list *paths = &program->settings.read_paths;
    if (paths->count > SETTINGS_MAX_READ_PATHS)
        return fail(error, ERROR_CONFIG, "it has more than %d read_paths; name their common folder",
                    SETTINGS_MAX_READ_PATHS);
    for (size_t i = 0; i < paths->count; i++) {
        int fd = open(paths->items[i], O_PATH | O_CLOEXEC);
        if (fd < 0)
            return fail_errno(error, "cannot open %s, of its read_paths", paths->items[i]);
        program->read_fds[program->read_count++] = fd;
    }
    return true;
}

struct program *program_plan(struct services *services, const char *label, const char *name,
                             struct program_settings *settings, struct error *error)
{
    struct program *program = memory_new(1, sizeof *program);
    program->label = string_copy(label);
    program->settings = TAKE(*settings);
    if (!jailer_adopt(services, program, error) || !variables_check(&program->settings, error) ||
        !executable_open(&program->executable, name, error) || !open_read_paths(program, error)) {
        error_prefix(error, "%s", label);
        return NULL;
    }
    program->variables = variables_build(&program->settings);
    return program;
}

bool program_matches_pin(const struct program *program)
{
    return !program->settings.is_pinned ||
           digest_equal(&program->settings.pin, &program->executable.sha256);
}

const char *program_network_name(const struct program *program)
{
    return program->settings.online ? "online" : "offline";
}

void program_describe(const struct program *program, cJSON *object)
{
    const struct program_settings *settings = &program->settings;
    json_add_string(object, "path", program->executable.path);
    json_add_string(object, "sha256", digest_hex(&program->executable.sha256).text);
    json_add_string(object, "network", program_network_name(program));
    json_add_string(object, "folders", folder_use_name(settings->folders));
    string_list_to_json(object, "read_paths", &settings->read_paths);
    json_add_string(object, "working_dir", settings->working_dir);
    variables_add_names(object, "env_keys", program->variables);
    program_settings_add_limits(json_add_object(object, "limits"), settings);
}

void program_release(struct program *program)
{
    for (size_t i = 0; i < program->read_count; i++)
        fd_release(&program->read_fds[i]);
    json_release(&program->variables);
    executable_close(&program->executable);
    program_settings_release(&program->settings);
    free(program->label);
    free(program);
}
