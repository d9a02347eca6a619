#include "support/home.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/file.h"

/* What the kernel adds to the path of a program that has lost its name. */
#define DELETED " (deleted)"

char *home_path(const char *name, struct error *error)
{
    static const struct {
        const char *variable;
        const char *beneath;
    } places[] = {{"RVM_HOME", ""}, {"XDG_STATE_HOME", "/rvm"}, {"HOME", "/.local/state/rvm"}};

    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *folder = getenv(places[i].variable);
        if (folder && *folder)
            return string_format("%s%s%s%s", folder, places[i].beneath, *name ? "/" : "", name);
    }
    error_set(error, ERROR_CONFIG, "there is no folder to keep state in; set RVM_HOME or HOME");
    return NULL;
}

char *home_prepare(const char *name, struct error *error)
{
    AUTO_FREE char *folder = home_path("", error);
    if (!folder)
        return NULL;
    if (!file_make_folders(folder, 0700, error)) {
        error_advise(error, "set RVM_HOME to a folder that you can write");
        return NULL;
    }
    return home_path(name, error);
}

int home_lock(const char *name, struct error *error)
{
    AUTO_FREE char *path = home_prepare(name, error);
    return path ? file_lock(path, error) : -1;
}

char *home_program(struct error *error)
{
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) {
        error_set_errno(error, "cannot find rvm's own folder through /proc/self/exe");
        return NULL;
    }
    size_t length = strlen(program);
    size_t kept = length - size_min(length, strlen(DELETED));
    if (strcmp(&program[kept], DELETED) == 0 && access(program, F_OK) < 0)
        program[kept] = '\0';
    return string_copy(program);
}

char *home_companion(const char *name, struct error *error)
{
    AUTO_FREE char *program = home_program(error);
    return program ? string_format("%s/%s", dirname(program), name) : NULL;
}
