/* A local model's entry in the config. */
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "broker/entry.h"
#include "broker/http/runner.h"

#define DEFAULT_RUNNER "llama-server"

/* conda-forge and llama.cpp's own builds keep the libraries in ../lib, or beside the program. */
static char *find_libraries(const char *runner)
{
    AUTO_FREE char *real = strchr(runner, '/') ? realpath(runner, NULL) : NULL;
    const char *folder = real ? dirname(real) : NULL;
    static const char *const places[] = {"", "/../lib"};
    for (size_t i = 0; folder && i < COUNT_OF(places); i++) {
        AUTO_FREE char *place = string_format("%s%s", folder, places[i]);
        AUTO_FREE char *library = string_format("%s/libllama.so", place);
        if (access(library, F_OK) == 0)
            return realpath(place, NULL);
    }
    return NULL;
}

/* llama-server takes the last of a repeated option, so ours follow the operator's. */
static bool list_arguments(struct runner *runner, const cJSON *given, struct error *error)
{
    static const char *const ours[] = {"--model", CHILD_HANDED_PATH, "--host", RUNNER_SOCKET};
    struct string_list *arguments = &runner->arguments;
    string_list_add(arguments, DEFAULT_RUNNER);
    string_list_add(arguments, "--alias");
    string_list_add(arguments, runner->name);
    if (given && !string_list_from_json(arguments, given))
        return fail(error, ERROR_CONFIG, "\"args\" must be like [\"--ctx-size\", \"8192\"]");
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        string_list_add(arguments, ours[i]);
    return true;
}

static bool plan_program(struct runner *runner, struct services *services, const char *path,
                         struct program_settings *settings, cJSON *measured, struct error *error)
{
    settings->folders = FOLDERS_NONE;
    runner->libraries = find_libraries(path);
    if (runner->libraries)
        string_list_add(&settings->read_paths, runner->libraries);
    runner->program = program_plan(services, "the runner", path, settings, error);
    if (!runner->program)
        return false;
    if (!program_matches_pin(runner->program))
        return fail(error, ERROR_VERIFICATION,
                    "%s is not the program that \"sha256\" pins; install that, or change the pin",
                    runner->program->executable.path);
    program_describe(runner->program, json_add_object(measured, "runner"));
    string_list_to_json(measured, "args", &runner->arguments);
    return true;
}

bool runner_plan(struct runner *runner, struct services *services, const cJSON *entry,
                 cJSON *measured, struct error *error)
{
    static const char *const own_keys[] = {"manifest", "runner", "args", "allow", NULL};
    AUTO_PROGRAM_SETTINGS struct program_settings settings = {0};
    AUTO_FREE char *path = NULL;
    if (!program_settings_for_server(&settings, entry, own_keys, error) ||
        !entry_path(entry, "runner", &path, error) ||
        !entry_path(entry, "manifest", &runner->weights.manifest_path, error) ||
        !list_arguments(runner, json_get(entry, "args"), error))
        return false;
    if (!runner->weights.manifest_path)
        return fail(error, ERROR_CONFIG,
                    "a local model needs a \"manifest\"; give its file's path");
    if (settings.online || settings.working_dir || json_get(entry, "folders"))
        return fail(error, ERROR_CONFIG,
                    "a runner gets no network and no granted folder; leave out \"network\", "
                    "\"folders\" and \"working_dir\"");
    string_list_add(&services->needs.fixed_files, runner->weights.manifest_path);
    return !measured || (weights_read_manifest(&runner->weights, measured, error) &&
                         plan_program(runner, services, path ? path : DEFAULT_RUNNER, &settings,
                                      measured, error));
}

void runner_release(struct runner **runner)
{
    struct runner *self = TAKE(*runner);
    if (!self)
        return;
    weights_release(&self->weights);
    string_list_release(&self->arguments);
    buffer_release(&self->last_words);
    free(self->libraries);
    free(self);
}
