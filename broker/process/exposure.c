#include "broker/process/exposure.h"

#include "broker/files/pins.h"

#define AUTO_PINS AUTO(pins_release)
/* Leaves room in an error for the advice. */
#define MAX_NAMES_LENGTH 400

static bool identify(const struct granted_folder *folder, struct identity *identity)
{
    struct stat status;
    if (!folder->is_displaced && fstat(folder->fd, &status) < 0)
        return false;
    *identity = folder->is_displaced ? folder->was : identity_of(&status);
    return true;
}

static bool holds_a_pin(const struct granted_folder *folder, const struct pins *pins)
{
    struct identity identity;
    return !identify(folder, &identity) || pins_lie_in(pins, identity);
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
    struct identity place;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_nlink > 1 &&
           (!identify(folder, &place) || place.device == file.st_dev);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 &&
           identity_equal(identity_of(&first), identity_of(&second));
}

static void name_once(struct string_list *named, const char *path)
{
    for (size_t i = 0; i < named->count; i++) {
        if (is_same_file(named->items[i], path))
            return;
    }
    string_list_add(named, path);
}

/* Names them all, so that the operator does not find them one launch at a time. */
static bool refuse_writer(const struct program *program, const struct granted_folder *folder,
                          const struct string_list *exposed, struct error *error)
{
    AUTO_BUFFER struct buffer names = {0};
    size_t count = 0;
    for (; count < exposed->count && names.length < MAX_NAMES_LENGTH; count++)
        buffer_put_format(&names, "%s, ", exposed->items[count]);
    if (count < exposed->count)
        buffer_put_format(&names, "and %zu more, ", exposed->count - count);
    return fail(error, ERROR_CONFIG,
                "%s could replace %swhich rvm trusts, through the writable folder %s; keep what "
                "rvm trusts outside that folder, or give the program \"folders\": \"read-only\" in "
                "its entry of --config",
                program->label, buffer_string(&names), folder->guest_path);
}

static bool check_replaceable(const struct program *program, const struct granted_folder *folder,
                              const struct trust_root *roots, size_t count, struct error *error)
{
    AUTO_STRING_LIST struct string_list exposed = {0};
    for (const struct trust_root *root = roots; root < roots + count; root++) {
        AUTO_PINS struct pins pins = {0};
        if (!pins_add_root(&pins, root, error))
            return false;
        if (holds_a_pin(folder, &pins))
            name_once(&exposed, root->path);
    }
    return exposed.count == 0 || refuse_writer(program, folder, &exposed, error);
}

static bool check_folder(const struct program *program, const struct granted_folder *folder,
                         const struct trust_root *roots, size_t count, struct error *error)
{
    bool may_write = folder->writable && program->settings.folders == FOLDERS_GRANTED;
    if (may_write && !check_replaceable(program, folder, roots, count, error))
        return false;
    for (const struct trust_root *root = roots; root < roots + count; root++) {
        if ((may_write || !root->readable) && may_hold_a_link(folder, root->path))
            return fail(error, ERROR_CONFIG,
                        "%s, which rvm trusts, has another hard link that %s might find in the "
                        "folder %s; put a copy in its place, or give the program \"folders\": "
                        "\"none\" in its entry of --config",
                        root->path, program->label, folder->guest_path);
    }
    return true;
}

bool exposure_check_roots(const struct jailer *jailer, const struct trust_root *roots, size_t count,
                          struct error *error)
{
    bool ok = true;
    for (const struct program *each = jailer->programs; ok && each; each = each->next) {
        size_t folder_count = each->settings.folders == FOLDERS_NONE ? 0 : jailer->folder_count;
        for (size_t i = 0; ok && i < folder_count; i++)
            ok = check_folder(each, &jailer->folders[i], roots, count, error);
    }
    return ok;
}
