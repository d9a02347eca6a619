#include "partition/roots.h"

#include <errno.h>
#include <libgen.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "attest/tpm/client.h"
#include "broker/http/upstream.h"
#include "broker/process/order.h"
#include "crypto/storage_key.h"
#include "partition/machine.h"
#include "partition/origin.h"
#include "partition/programs.h"
#include "rvf/project.h"
#include "support/file.h"
#include "support/home.h"

#define MAX_FILE_SIZE MIB
/* Beside an installed rvm: what else was installed, one path a line, from that folder. */
#define SHIPPED_LIST "shipped"

enum reach {
    HIDDEN,
    READ_ONLY,
};

void roots_release(struct roots *roots)
{
    for (size_t i = 0; i < roots->count; i++)
        free((char *)roots->items[i].path);
    free(roots->items);
    *roots = (struct roots){0};
}

static void add(struct roots *roots, const char *path, enum reach reach)
{
    bool readable = reach == READ_ONLY;
    for (size_t i = 0; i < roots->count; i++) {
        if (!strcmp(roots->items[i].path, path) && roots->items[i].readable == readable)
            return;
    }
    roots->items = memory_resize(roots->items, roots->count + 1, sizeof *roots->items);
    roots->items[roots->count++] = (struct trust_root){string_copy(path), readable};
}

/* An option may be a key's text or a pipe instead, and neither lies in a granted folder. */
static bool add_if_file(struct roots *roots, const char *path, enum reach reach)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    add(roots, path, reach);
    return true;
}

/* The project file is held too, or one run could point it away from the key for the next. */
static void add_project(struct roots *roots, const char *folder)
{
    AUTO_FREE char *usual_key = string_format("%s/" PROJECT_KEY_FILE, folder);
    add_if_file(roots, usual_key, HIDDEN);

    AUTO_FREE char *project_path = string_format("%s/" PROJECT_FILE, folder);
    if (!add_if_file(roots, project_path, READ_ONLY))
        return;
    struct error unusable; /* then it names no key to `rvm create` either */
    AUTO_JSON cJSON *project = json_read_file(project_path, MAX_FILE_SIZE, &unusable);
    const char *named = json_get_string(json_get(project, "publisher"), "keyFile");
    if (named) {
        AUTO_FREE char *beneath = string_format("%s/%s", folder, named);
        add_if_file(roots, named[0] == '/' ? named : beneath, HIDDEN);
    }
}

static void add_project_beside(struct roots *roots, const char *file)
{
    AUTO_FREE char *folder = file_folder_of(file);
    add_project(roots, folder);
}

static bool may_hold_private_key(const char *path)
{
    struct error unreadable;
    AUTO_BUFFER struct buffer text = {0};
    bool may = !file_read_text(path, MAX_FILE_SIZE, &text, &unreadable) ||
               strcasestr(buffer_string(&text), "private") || strstr(buffer_string(&text), "\"d\"");
    sodium_memzero(text.data, text.length);
    return may;
}

/* --key takes a private key file too, and NAME.pub usually has a NAME.key. */
static void add_key(struct roots *roots, const char *argument)
{
    if (!add_if_file(roots, argument, READ_ONLY))
        return;
    if (may_hold_private_key(argument))
        add(roots, argument, HIDDEN);
    const char *suffix = strrchr(argument, '.');
    if (suffix && !strcmp(suffix, ".pub")) {
        AUTO_FREE char *twin = string_format("%.*s.key", (int)(suffix - argument), argument);
        add_if_file(roots, twin, HIDDEN);
    }
    add_project_beside(roots, argument);
}

/* Takes `path`, which is NULL where finding it failed. */
static bool hide_found(struct roots *roots, char *path)
{
    AUTO_FREE char *found = path;
    if (found)
        add(roots, found, HIDDEN);
    return found != NULL;
}

static bool add_own_files(struct roots *roots, struct error *error)
{
    static const char *const companions[] = {
        KEEPER_FILE,         TPM_PROGRAM,      BOOT_MICRO_FILE, BOOT_LINUX_FILE,
        BOOT_INITRAMFS_FILE, UPSTREAM_PROGRAM, FETCH_PROGRAM,
    };
    /* The keys by their own inodes, since a hard link may lie elsewhere. */
    bool found = hide_found(roots, home_path("", error)) &&
                 hide_found(roots, home_path(HOST_KEY_FILE, error)) &&
                 hide_found(roots, home_path(STORAGE_KEY_FILE, error)) &&
                 hide_found(roots, home_program(error)) &&
                 hide_found(roots, vmm_find_program(VMM_BACKEND_KVM, VMM_PROGRAM_OURS, error)) &&
                 hide_found(roots, vmm_find_program(VMM_BACKEND_QEMU_TCG, VMM_PROGRAM_OURS, error));
    for (size_t i = 0; found && i < COUNT_OF(companions); i++)
        found = hide_found(roots, home_companion(companions[i], error));
    return found;
}

/* The list's name is held where there is none too, as in a build tree, so that none is planted. */
static bool add_shipped_files(struct roots *roots, struct error *error)
{
    AUTO_FREE char *list = home_companion(SHIPPED_LIST, error);
    AUTO_BUFFER struct buffer text = {0};
    if (!list)
        return false;
    add(roots, list, READ_ONLY);
    if (!file_read(list, MAX_FILE_SIZE, &text, error))
        return error->system_code == ENOENT || fail_advising(error, "install rvm again");
    const char *folder = dirname(list);
    for (struct reader lines = reader_of(buffer_span(&text)); !reader_done(&lines);) {
        struct span name = reader_until(&lines, '\n');
        AUTO_FREE char *path =
            string_format("%s/%.*s", folder, (int)name.length, (const char *)name.data);
        add(roots, path, READ_ONLY);
    }
    return true;
}

/* QEMU belongs to the system, so it may be read. If it is missing, the launch says so. */
static void add_qemu_files(struct roots *roots, enum vmm_backend backend)
{
    struct error missing;
    AUTO_FREE char *helper = vmm_find_program(backend, VMM_PROGRAM_LIBVIRT, &missing);
    AUTO_FREE char *qemu =
        backend == VMM_BACKEND_KVM ? NULL : vmm_find_program(backend, VMM_PROGRAM_QEMU, &missing);
    if (helper)
        add(roots, helper, HIDDEN);
    if (qemu)
        add(roots, qemu, READ_ONLY);
}

bool roots_gather(struct roots *roots, const struct run_options *options, const struct plan *plan,
                  struct error *error)
{
    /* The broker has the folder itself. By its path, a symlink on the way is held too. */
    if (options->evidence)
        add(roots, options->evidence, HIDDEN);
    add_project(roots, ".");
    if (options->container)
        add_project_beside(roots, options->container);
    for (size_t i = 0; i < plan->grants.count; i++) {
        if (plan->grants.items[i].host_path)
            add_project(roots, plan->grants.items[i].host_path);
    }
    const struct service_needs *needs = &plan->services.needs;
    for (size_t i = 0; i < needs->secret_files.count; i++)
        add_if_file(roots, needs->secret_files.items[i], HIDDEN);
    for (size_t i = 0; i < needs->fixed_files.count; i++)
        add_if_file(roots, needs->fixed_files.items[i], READ_ONLY);
    for (size_t i = 0; i < options->keys.count; i++)
        add_key(roots, options->keys.items[i]);
    for (size_t i = 0; options->origin && i < options->origin->snapshot->key_files.count; i++)
        add_key(roots, options->origin->snapshot->key_files.items[i]);
    for (size_t i = 0; i < options->policies.count; i++)
        add_if_file(roots, options->policies.items[i], READ_ONLY);
    for (size_t i = 0; i < options->sources.count; i++)
        add_if_file(roots, options->sources.items[i], READ_ONLY);
    add_qemu_files(roots, programs_backend(options));
    return add_own_files(roots, error) && add_shipped_files(roots, error);
}
