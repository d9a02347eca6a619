#include "broker/process/jailer.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "broker/process/exposure.h"
#include "broker/process/order.h"
#include "broker/state.h"
#include "policy/gate.h"
#include "policy/path.h"
#include "support/descriptor.h"
#include "support/home.h"
#include "vmm/jail_layer.h"

static bool require(bool is_present, bool is_waived, const char *layer, struct error *error)
{
    return is_present || is_waived ||
           fail(error, ERROR_CONFIG,
                "this host cannot confine a program with %s; enable it in the kernel, or run "
                "without it: --waive %s",
                layer, layer);
}

static bool find_layers(struct jailer *jailer, unsigned waived, struct error *error)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    jailer->landlock_abi = abi > 0 ? (int)abi : 0;
    uint32_t action = SECCOMP_RET_USER_NOTIF;
    jailer->may_lack_seccomp = waived & JAIL_SECCOMP;
    bool has_seccomp = syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0;
    return require(abi > 0, waived & JAIL_LANDLOCK, "landlock", error) &&
           require(has_seccomp, jailer->may_lack_seccomp, "seccomp", error);
}

static bool open_keeper(struct jailer *jailer, struct service_needs *needs, struct error *error)
{
    AUTO_FREE char *path = home_companion(KEEPER_FILE, error);
    if (!path)
        return false;
    if (!executable_open(&jailer->keeper, path, error))
        return fail_advising(error, "install " KEEPER_FILE " beside rvm");
    json_add_string(needs->measured, "keeper", digest_name(&jailer->keeper.sha256).text);
    return true;
}

bool jailer_adopt(struct services *services, struct program *program, struct error *error)
{
    bool is_first = !services->jailer;
    if (is_first)
        services->jailer = memory_new(1, sizeof *services->jailer);
    struct jailer *jailer = services->jailer;
    program->next = jailer->programs;
    jailer->programs = program;
    return !is_first || (find_layers(jailer, services->settings.waived, error) &&
                         open_keeper(jailer, &services->needs, error));
}

static bool is_hidden(const struct jailer *jailer, const char *path)
{
    for (size_t i = 0; i < jailer->hidden_count; i++) {
        if (strcmp(jailer->hidden[i], path) == 0)
            return true;
    }
    return false;
}

static bool add_roots(struct jailer *jailer, const struct trust_root *roots, size_t count,
                      struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *resolved = roots[i].readable ? NULL : realpath(roots[i].path, NULL);
        if (!resolved || is_hidden(jailer, resolved))
            continue;
        jailer->hidden = memory_grow(jailer->hidden, jailer->hidden_count, sizeof *jailer->hidden);
        jailer->hidden[jailer->hidden_count++] = TAKE(resolved);
    }
    return exposure_check_roots(jailer, roots, count, error);
}

/* The deepest granted folder that holds this normal guest path, or NULL. */
static const struct granted_folder *find_folder(const struct jailer *jailer, struct span guest_path)
{
    const struct granted_folder *deepest = NULL;
    for (size_t i = 0; i < jailer->folder_count; i++) {
        const struct granted_folder *each = &jailer->folders[i];
        if (!each->keeper && !each->is_displaced &&
            path_is_within(guest_path, span_of_string(each->guest_path)) &&
            (!deepest || strlen(each->guest_path) > strlen(deepest->guest_path)))
            deepest = each;
    }
    return deepest;
}

static bool check_working_dir(const struct jailer *jailer, const struct program *program,
                              struct error *error)
{
    const char *path = program->settings.working_dir;
    return !path ||
           (program->settings.folders != FOLDERS_NONE &&
            find_folder(jailer, span_of_string(path))) ||
           fail(error, ERROR_CONFIG,
                "%s: its working_dir, %s, lies in no granted folder that it has; give a path as "
                "the guest sees it",
                program->label, path);
}

static bool check_reach(struct jailer *jailer, const struct broker_options *options,
                        struct error *error)
{
    for (const struct program *each = jailer->programs; each; each = each->next) {
        if (!check_working_dir(jailer, each, error) || !exposure_check_program(jailer, each, error))
            return false;
    }
    if (!add_roots(jailer, options->roots, options->root_count, error))
        return false;
    if (!options->witness) /* see rehearsal.h */
        return true;
    AUTO_FREE char *evidence =
        realpath(descriptor_path(witness_folder(options->witness)).text, NULL);
    if (!evidence)
        return fail_errno(error, "cannot tell where the evidence folder lies");
    return add_roots(jailer, &(struct trust_root){.path = evidence}, 1, error);
}

bool jailer_open(const struct broker_options *options, struct error *error)
{
    struct jailer *jailer = options->services->jailer;
    if (!jailer)
        return true;
    size_t before = jailer->folder_count;
    jailer->folders = options->folders;
    jailer->folder_count = options->folder_count;
    if (check_reach(jailer, options, error))
        return true;
    jailer->folder_count = before;
    return false;
}

void jailer_merge(struct jailer **jailer, struct jailer **other)
{
    if (!*jailer) {
        *jailer = TAKE(*other);
    } else if (*other) {
        struct program **last = &(*jailer)->programs;
        while (*last)
            last = &(*last)->next;
        *last = TAKE((*other)->programs);
        jailer_release(other);
    }
}

void jailer_release(struct jailer **address)
{
    struct jailer *jailer = TAKE(*address);
    if (!jailer)
        return;
    INVARIANT(!jailer->children);
    while (jailer->programs) {
        struct program *program = jailer->programs;
        jailer->programs = program->next;
        program_release(program);
    }
    for (size_t i = 0; i < jailer->hidden_count; i++)
        free(jailer->hidden[i]);
    free(jailer->hidden);
    executable_close(&jailer->keeper);
    free(jailer);
}

const struct capability *jailer_folder_capability(const struct broker *broker,
                                                  const struct granted_folder *folder)
{
    if (folder->keeper || folder->is_displaced)
        return NULL;
    const struct capability *capability =
        gate_find(broker->gate, CLASS_FILESYSTEM, span_of_string(folder->guest_path));
    INVARIANT(capability);
    return capability_is_live(capability) ? capability : NULL;
}

int jailer_open_folder(const struct broker *broker, struct span guest_path)
{
    if (!path_is_normal(guest_path))
        return -1;
    const struct granted_folder *folder = find_folder(broker->services->jailer, guest_path);
    if (!folder || !jailer_folder_capability(broker, folder))
        return -1;
    AUTO_FREE char *whole = span_to_string(guest_path);
    AUTO_FREE char *beneath = string_format(".%s", whole + strlen(folder->guest_path));
    return descriptor_beneath(folder->fd, beneath, O_DIRECTORY);
}
