#include "broker/process/exposure.h"

#include "broker/files/pins.h"

#define AUTO_PINS AUTO(pins_release)

static bool holds_a_pin(const struct granted_folder *folder, const struct pins *pins)
{
    struct stat status;
    return fstat(folder->fd, &status) < 0 || pins_lie_in(pins, identity_of(&status));
}

static bool check_fixed(const struct jailer *jailer, const struct program *program,
                        const char *path, struct error *error)
{
    AUTO_PINS struct pins pins = {0};
    if (!pins_add_root(&pins, &(struct trust_root){.path = path}, error))
        return false;
    for (size_t i = 0; i < jailer->folder_count; i++) {
        const struct granted_folder *folder = &jailer->folders[i];
        if (folder->writable && holds_a_pin(folder, &pins))
            return fail(error, ERROR_CONFIG,
                        "%s: the agent could replace %s through the writable folder %s; move it "
                        "out, or grant that folder :ro",
                        program->label, path, folder->guest_path);
    }
    return true;
}

bool exposure_check_program(const struct jailer *jailer, const struct program *program,
                            struct error *error)
{
    bool ok = check_fixed(jailer, program, program->executable.path, error);
    for (size_t i = 0; ok && i < program->read_count; i++) {
        const char *path = program->settings.read_paths.items[i];
        ok = check_fixed(jailer, program, path, error);
        if (ok && is_procfs(program->read_fds[i]))
            return fail(error, ERROR_CONFIG,
                        "%s: %s shows the host's other processes; take it out of read_paths",
                        program->label, path);
    }
    return ok;
}

/* Nothing tells where a file's other names are, but that they are on its device. */
static bool may_hold_a_link(const struct granted_folder *folder, const char *path)
{
    struct stat file;
    struct stat place;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_nlink > 1 &&
           (fstat(folder->fd, &place) < 0 || place.st_dev == file.st_dev);
}

static bool check_folder(const struct program *program, const struct granted_folder *folder,
                         const struct trust_root *root, const struct pins *pins,
                         struct error *error)
{
    bool may_write = folder->writable && program->settings.folders == FOLDERS_GRANTED;
    if (may_write && holds_a_pin(folder, pins))
        return fail(error, ERROR_CONFIG,
                    "%s could replace %s, which rvm trusts, through the writable folder %s; move "
                    "it out, grant a folder beside it, or give the program \"folders\": "
                    "\"read-only\" in the config",
                    program->label, root->path, folder->guest_path);
    if ((may_write || !root->readable) && may_hold_a_link(folder, root->path))
        return fail(error, ERROR_CONFIG,
                    "%s, which rvm trusts, has another hard link that %s might find in the folder "
                    "%s; put a copy in its place, or give the program \"folders\": \"none\" in the "
                    "config",
                    root->path, program->label, folder->guest_path);
    return true;
}

bool exposure_check_root(const struct jailer *jailer, const struct trust_root *root,
                         struct error *error)
{
    AUTO_PINS struct pins pins = {0};
    bool ok = pins_add_root(&pins, root, error);
    for (const struct program *each = jailer->programs; ok && each; each = each->next) {
        size_t count = each->settings.folders == FOLDERS_NONE ? 0 : jailer->folder_count;
        for (size_t i = 0; ok && i < count; i++)
            ok = check_folder(each, &jailer->folders[i], root, &pins, error);
    }
    return ok;
}
