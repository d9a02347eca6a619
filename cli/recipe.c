#include "cli/recipe.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rvf/pack.h"
#include "support/file.h"
#include "support/subprocess.h"
#include "support/text.h"

#define RUNNER "build.bash"
#define SCRATCH ".scratch"

static const char *const nouns[] = {[RECIPE_BASE] = "base", [RECIPE_AGENT] = "agent"};

static const struct recipe_file {
    enum recipe_kind kind;
    const char *name;
    const char *text;
} files[] = {
#define EMBEDDED(name, text) {RECIPE_BASE, name, text},
#include "cli/bases.inc"
#undef EMBEDDED
#define EMBEDDED(name, text) {RECIPE_AGENT, name, text},
#include "cli/agents.inc"
};

static struct span stem_of(const struct recipe_file *file)
{
    return span_of(file->name, strcspn(file->name, "."));
}

static bool is_recipe(const struct recipe_file *file, enum recipe_kind kind)
{
    return file->kind == kind && strcmp(&file->name[stem_of(file).length], ".bash") == 0 &&
           strcmp(file->name, RUNNER) != 0;
}

bool recipe_exists(enum recipe_kind kind, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (is_recipe(&files[i], kind) && span_is(stem_of(&files[i]), name))
            return true;
    }
    return false;
}

bool recipe_check(enum recipe_kind kind, const char *name, struct error *error)
{
    if (recipe_exists(kind, name))
        return true;
    AUTO_BUFFER struct buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (!is_recipe(&files[i], kind))
            continue;
        buffer_put_string(&known, known.length ? ", " : "");
        buffer_put(&known, stem_of(&files[i]));
    }
    return fail(error, ERROR_USAGE, "there is no recipe for '%s'; choose one of %s", name,
                buffer_string(&known));
}

void recipe_hash(enum recipe_kind kind, const char *name, struct hasher *hasher)
{
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (files[i].kind == kind &&
            (span_is(stem_of(&files[i]), name) || strcmp(files[i].name, RUNNER) == 0))
            hasher_add(hasher, span_of(files[i].text, strlen(files[i].text) + 1));
    }
}

int recipe_lock(const char *folder, struct error *error)
{
    if (!file_make_folders(folder, 0700, error))
        return -1;
    int lock = file_lock_current(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY, 0, LOCK_EX);
    if (lock < 0)
        error_set_errno(error, "cannot lock %s", folder);
    return lock;
}

/* The lock lets it clear what an interrupted build left. */
static bool write_recipes(enum recipe_kind kind, const char *scratch, struct error *error)
{
    if (!file_remove_tree(scratch, error) || !file_make_folders(scratch, 0700, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO_FREE char *path = string_format("%s/%s", scratch, files[i].name);
        if (files[i].kind == kind &&
            !file_replace_unsynced(path, span_of_string(files[i].text), 0600, error))
            return false;
    }
    return true;
}

/* Leaves the tree in SCRATCH/root. What the recipe prints is shown only if it fails. */
static bool run_recipe(enum recipe_kind kind, const char *name, const char *scratch,
                       struct error *error)
{
    AUTO_FD int log = memfd_create("recipe", MFD_CLOEXEC);
    if (log < 0)
        return fail_errno(error, "cannot keep the recipe's output");
    AUTO_FREE char *script = string_format("%s/" RUNNER, scratch);
    const char *arguments[] = {"bash", "--", script, name, scratch, NULL};
    pid_t child;
    errno = subprocess_spawn(arguments, log, log, &child);
    int status;
    if (errno || waitpid(child, &status, 0) < 0)
        return fail_errno(error, "cannot run bash, which the recipes need");
    if (status == 0)
        return true;

    AUTO_BUFFER struct buffer output = {0};
    lseek(log, 0, SEEK_SET);
    if (!file_read_fd(log, "the recipe's output", MIB, &output, error))
        return false;
    struct span said = text_trim(buffer_span(&output));
    return fail(error, ERROR_TOOLCHAIN, "cannot build the %s %s: %.*s", name, nouns[kind],
                (int)said.length, (const char *)said.data);
}

bool recipe_pack(enum recipe_kind kind, const char *folder, struct manifest *manifest,
                 struct writer *writer, cJSON *warnings, struct error *error)
{
    manifest->version = RVM_VERSION;
    manifest->publisher = "rvm";
    AUTO_FREE char *scratch = string_format("%s/" SCRATCH, folder);
    AUTO_FREE char *root = string_format("%s/root", scratch);
    struct recipe recipe = {.root = root, .exclusions.warnings = warnings};
    bool made = write_recipes(kind, scratch, error) &&
                run_recipe(kind, manifest->name, scratch, error) &&
                pack(writer, manifest, &recipe, error);
    struct error later;
    return file_remove_tree(scratch, made ? error : &later) && made;
}
