/* rvm init: start a project. */
#include <sys/stat.h>

#include "cli/command.h"
#include "crypto/key.h"
#include "rvf/project.h"
#include "support/file.h"

static const char help[] =
    "Usage: rvm init [--keygen] [--force] [--project FILE] [--key-file FILE]\n\n"
    "Starts a project in this folder: " PROJECT_FILE
    ", which names the agent, and\n" PROJECT_POLICY_FILE
    ", which permits nothing. Files that are there already are kept.\n\n"
    "  --keygen              also make " PROJECT_KEY_FILE " and " PROJECT_PUBLIC_KEY_FILE "\n"
    "  --force               replace the files that are there, but never the private key\n"
    "  --project FILE        instead of " PROJECT_FILE "\n"
    "  --key-file FILE       instead of " PROJECT_KEY_FILE "\n"
    "  --with-project        accepted as in rvforge; the project is always written\n";

static const char first_policy[] =
    "// A Cedar policy for 'rvm run --policy' or 'rvm create --policy'.\n"
    "// Whatever no rule permits is refused, so as it stands this permits nothing. For example:\n"
    "//\n"
    "// permit (principal, action in [Action::\"fs.read\", Action::\"fs.list\"], resource)\n"
    "// when { resource.path like \"/workspace*\" };\n";

struct settings {
    const char *project;
    const char *key_file;
    bool with_project;
    bool keygen;
    bool force;
};

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

static void note(struct invocation *invocation, const char *list, const char *path)
{
    json_add_string(cJSON_GetObjectItemCaseSensitive(invocation->data, list), NULL, path);
    command_say(invocation, "%-7s %s", list, path);
}

static bool provide(struct invocation *invocation, const char *path, struct span text, bool force,
                    struct error *error)
{
    AUTO_KEY struct signing_key key = {0};
    struct error not_a_key;
    if (force && key_file_read(path, &key, &not_a_key))
        return fail(error, ERROR_KEY, "%s holds a private key; give the two files different names",
                    path);
    bool keep = !force && exists(path);
    if (!keep &&
        !file_publish(path, text, 0644, force ? FILE_REPLACE_EXISTING : FILE_KEEP_EXISTING, error))
        return false;
    note(invocation, keep ? "kept" : "created", path);
    return true;
}

static bool make_keys(struct invocation *invocation, const char *key_file, bool force,
                      struct error *error)
{
    if (exists(key_file))
        return fail(error, ERROR_KEY,
                    "%s already exists, and a key is never replaced; leave out --keygen, or move "
                    "the key away first",
                    key_file);
    if (!force && exists(PROJECT_PUBLIC_KEY_FILE))
        return fail(error, ERROR_KEY,
                    PROJECT_PUBLIC_KEY_FILE " holds another key; move it away, or pass --force");
    AUTO_KEY struct signing_key key;
    key_generate(&key);
    if (!key_file_write(key_file, &key, false, error))
        return false;
    note(invocation, "created", key_file);
    json_add_string(invocation->data, "keyId", key_id(&key.public_key).text);
    json_add_string(invocation->data, "publicKey", key_hex(&key.public_key).text);
    AUTO_FREE char *line = string_format("%s\n", key_hex(&key.public_key).text);
    return provide(invocation, PROJECT_PUBLIC_KEY_FILE, span_of_string(line), true, error);
}

static bool init(struct invocation *invocation, void *argument, struct error *error)
{
    const struct settings *settings = argument;
    json_add_array(invocation->data, "created");
    json_add_array(invocation->data, "kept");
    const char *key_file = settings->key_file ?: PROJECT_KEY_FILE;
    const char *project_file = settings->project ?: PROJECT_FILE;
    if (settings->keygen && !make_keys(invocation, key_file, settings->force, error))
        return false;
    AUTO_BUFFER struct buffer project = {0};
    project_put_new(&project, exists(key_file) ? key_file : NULL);
    if (!provide(invocation, project_file, buffer_span(&project), settings->force, error) ||
        !provide(invocation, PROJECT_POLICY_FILE, span_of_string(first_policy), settings->force,
                 error))
        return false;
    if (settings->keygen)
        command_say(invocation, "Keep %s secret and out of version control.", key_file);
    return true;
}

int verb_init(int argc, char **argv)
{
    struct settings settings = {0};
    const struct command command = {
        .help = help,
        .options =
            {
                {"keygen", .flag = &settings.keygen},
                {"force", .flag = &settings.force},
                {"project", .value = &settings.project},
                {"key-file", .value = &settings.key_file},
                {"with-project", .flag = &settings.with_project},
            },
        .run = init,
    };
    return command_main(&command, &settings, argc, argv);
}
