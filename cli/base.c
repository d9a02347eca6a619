#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "rvf/base.h"
#include "rvf/pack.h"
#include "support/file.h"
#include "support/home.h"
#include "support/listing.h"
#include "support/text.h"

#define SCRATCH ".scratch"
#define SHORT_IDENTITY 12
#define MAX_OPEN_FOLDERS 16

static const char help[] =
    "Usage: rvm base list\n"
    "       rvm base build busybox|python|node\n\n"
    "A base is a runtime that agents stand on: see 'rvm create --base'. 'build' makes one from\n"
    "Debian 12's packages, which it fetches with apt-get, and installs it. It needs no root.\n"
    "The base that it replaces stays installed, for the agents that were signed on it.\n";

static const struct kind {
    const char *name;
    const char *entry; /* for a container that has none; or NULL */
} kinds[] = {
    {"busybox", NULL},
    {"python", NULL},
    {"node", "/usr/lib/rvm/start"},
};

/* The files of images/bases/. */
static const struct recipe_file {
    const char *name;
    const char *text;
} recipe_files[] = {
#define EMBEDDED(name, text) {name, text},
#include "cli/bases.inc"
};

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

static bool remove_tree(const char *path, struct error *error)
{
    return nftw(path, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0 ||
           errno == ENOENT || fail_errno(error, "cannot remove %s", path);
}

static bool write_recipes(const char *scratch, struct error *error)
{
    if (!remove_tree(scratch, error) || !file_make_folders(scratch, 0700, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(recipe_files); i++) {
        AUTO_FREE char *path = string_format("%s/%s", scratch, recipe_files[i].name);
        if (!file_publish(path, span_of_string(recipe_files[i].text), 0600, FILE_KEEP_EXISTING,
                          error))
            return false;
    }
    return true;
}

/* Leaves the base's tree in SCRATCH/root. What the recipe prints is shown only if it fails. */
static bool run_recipe(const char *name, const char *scratch, struct error *error)
{
    AUTO_FD int log = memfd_create("recipe", MFD_CLOEXEC);
    if (log < 0)
        return fail_errno(error, "cannot keep the recipe's output");
    AUTO_FREE char *script = string_format("%s/build.bash", scratch);
    const char *arguments[] = {"bash", "--", script, name, scratch, NULL};
    posix_spawn_file_actions_t actions;
    INVARIANT(posix_spawn_file_actions_init(&actions) == 0 &&
              posix_spawn_file_actions_adddup2(&actions, log, STDOUT_FILENO) == 0 &&
              posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO) == 0);
    pid_t child;
    int failure = posix_spawnp(&child, "bash", &actions, NULL, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    int status;
    if (failure || waitpid(child, &status, 0) < 0)
        return fail_errno(error, "cannot run bash, which the recipes need");
    if (status == 0)
        return true;

    AUTO_BUFFER struct buffer output = {0};
    lseek(log, 0, SEEK_SET);
    if (!file_read_fd(log, "the recipe's output", MIB, &output, error))
        return false;
    struct span said = text_trim(buffer_span(&output));
    return fail(error, ERROR_TOOLCHAIN, "cannot build the %s base: %.*s", name, (int)said.length,
                (const char *)said.data);
}

/* Unsigned and dateless, so the same packages give the same identity on any host. */
static bool make_base(struct writer *writer, const struct kind *kind, const char *scratch,
                      cJSON *warnings, struct error *error)
{
    AUTO_MANIFEST struct manifest manifest = {
        .name = kind->name,
        .version = RVM_VERSION,
        .publisher = "rvm",
    };
    if (kind->entry)
        string_list_add(&manifest.run.entry, kind->entry);
    AUTO_FREE char *root = string_format("%s/root", scratch);
    struct recipe recipe = {.root = root, .exclusions.warnings = warnings};
    return write_recipes(scratch, error) && run_recipe(kind->name, scratch, error) &&
           pack(writer, &manifest, &recipe, error);
}

/* Gives the base at `path` a second name, under which a launch still finds it by its identity. */
static bool keep_older(const char *folder, const char *name, const char *path,
                       const struct digest *newer, struct error *error)
{
    AUTO_CONTAINER struct container older = {0};
    if (!container_load(&older, path, error))
        return error->system_code == ENOENT || fail_advising(error, "move it away");
    if (digest_equal(&older.image.identity, newer))
        return true;
    AUTO_FREE char *kept = string_format("%s/%s-%.*s" BASE_EXTENSION, folder, name, SHORT_IDENTITY,
                                         digest_hex(&older.image.identity).text);
    return link(path, kept) == 0 || errno == EEXIST ||
           fail_errno(error, "cannot keep the older base as %s", kept);
}

static bool build(struct invocation *invocation, const struct kind *kind, struct error *error)
{
    AUTO_FREE char *folder = home_prepare(BASE_FOLDER, error);
    if (!folder || !file_make_folders(folder, 0700, error))
        return false;
    /* One build at a time, so each may clear what an interrupted one left. */
    AUTO_FD int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return fail_errno(error, "cannot lock %s", folder);

    AUTO_FREE char *scratch = string_format("%s/" SCRATCH, folder);
    AUTO_WRITER struct writer writer = {0};
    struct error later;
    bool made = make_base(&writer, kind, scratch, invocation->warnings, error);
    if (!remove_tree(scratch, made ? error : &later) || !made)
        return false;

    AUTO_FREE char *path = string_format("%s/%s" BASE_EXTENSION, folder, kind->name);
    struct digest identity = digest_of(buffer_span(&writer.file));
    if (!keep_older(folder, kind->name, path, &identity, error) ||
        !file_publish(path, buffer_span(&writer.file), 0644, FILE_REPLACE_EXISTING, error))
        return false;
    json_add_string(invocation->data, "name", kind->name);
    json_add_string(invocation->data, "path", path);
    json_add_u64(invocation->data, "size", writer.file.length);
    json_add_string(invocation->data, "identity", digest_name(&identity).text);
    command_say(invocation, "Installed %s (%zu bytes)", path, writer.file.length);
    command_say(invocation, "  identity  %s", digest_name(&identity).text);
    return true;
}

static void list_one(struct invocation *invocation, cJSON *bases, const char *name)
{
    AUTO_CONTAINER struct container base = {0};
    struct error error;
    if (!base_open(&base, name, &error)) {
        json_add_string(invocation->warnings, NULL, error.text);
        return;
    }
    struct digest_text identity = digest_name(&base.image.identity);
    cJSON *item = json_add_object(bases, NULL);
    json_add_string(item, "name", name);
    json_add_string(item, "path", base.path);
    json_add_u64(item, "size", base.image.bytes.length);
    json_add_string(item, "identity", identity.text);
    command_say(invocation, "%-20s %4zu MiB  %s", name,
                (size_t)align_up(base.image.bytes.length, MIB) / MIB, identity.text);
}

static bool list(struct invocation *invocation, struct error *error)
{
    AUTO_FREE char *folder = home_path(BASE_FOLDER, error);
    AUTO_LISTING struct listing listing = {0};
    if (!folder)
        return false;
    if (!listing_read(&listing, AT_FDCWD, folder, folder, error) && error->system_code != ENOENT)
        return false;
    cJSON *bases = json_add_array(invocation->data, "bases");
    for (size_t i = 0; i < listing.count; i++) {
        char *name = listing.entries[i]->d_name;
        char *extension = strrchr(name, '.');
        if (extension && strcmp(extension, BASE_EXTENSION) == 0) {
            *extension = '\0';
            list_one(invocation, bases, name);
        }
    }
    if (!bases->child)
        command_say(invocation, "No base is installed; see 'rvm base --help'.");
    return true;
}

static bool run(struct invocation *invocation, void *settings, struct error *error)
{
    (void)settings;
    const struct string_list *words = &invocation->operands;
    if (words->count == 1 && strcmp(words->items[0], "list") == 0)
        return list(invocation, error);
    if (words->count != 2 || strcmp(words->items[0], "build") != 0)
        return fail(error, ERROR_USAGE, "expected 'list' or 'build NAME'; see 'rvm base --help'");
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strcmp(words->items[1], kinds[i].name) == 0)
            return build(invocation, &kinds[i], error);
    }
    return fail(error, ERROR_USAGE, "there is no recipe for '%s'; choose busybox, python or node",
                words->items[1]);
}

int verb_base(int argc, char **argv)
{
    const struct command command = {.help = help, .max_operands = 2, .run = run};
    return command_main(&command, NULL, argc, argv);
}
