#include "partition/boot.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attest/measure.h"
#include "rvf/kernel.h"
#include "support/file.h"
#include "support/home.h"

#define MAX_INITRAMFS_SIZE (64 * MIB)
#define ADVICE_BUILD_LINUX "run './dev build linux', or install rvm's Linux guest beside rvm"

void boot_release(struct boot *boot)
{
    image_release(&boot->kernel);
    image_release(&boot->initramfs);
    *boot = (struct boot){0};
}

enum vmm_guest boot_choose(const struct run_options *options, const struct container *agent)
{
    const char *name = options->guest;
    if (!name && options->kernel)
        return VMM_GUEST_LINUX;
    if (!name && agent)
        name = agent->manifest.run.guest;
    return name && !strcmp(name, vmm_guest_name(VMM_GUEST_LINUX)) ? VMM_GUEST_LINUX
                                                                  : VMM_GUEST_MICRO;
}

/* image_load's own words are about containers. */
static bool load_file(struct image *image, const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) < 0 || access(path, R_OK) < 0)
        return fail_errno(error, "cannot open %s", path);
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return fail(error, ERROR_TARGET, "%s is empty, or not a regular file", path);
    return image_load(image, path, error);
}

static bool load_companion(struct image *image, const char *name, struct error *error)
{
    AUTO_FREE char *path = home_companion(name, error);
    return path && load_file(image, path, error);
}

bool boot_load_micro(struct boot *boot, struct error *error)
{
    INVARIANT(boot->guest == VMM_GUEST_MICRO);
    return boot->kernel.bytes.data || load_companion(&boot->kernel, BOOT_MICRO_FILE, error) ||
           fail_advising(error, "the guest's kernel belongs beside rvm, so build or install rvm "
                                "again");
}

static bool load_linux(struct boot *boot, const struct run_options *options,
                       const struct container *agent, struct error *error)
{
    const struct payload *sealed = manifest_payload(&agent->manifest, PAYLOAD_KERNEL);
    if (options->kernel) {
        boot->origin = "operator";
        if (!load_file(&boot->kernel, options->kernel, error))
            return fail_within(error, "--kernel");
        return kernel_check(boot->kernel.bytes, error) ||
               fail_within(error, "--kernel %s", options->kernel);
    }
    if (sealed) {
        boot->origin = "container";
        struct span file;
        return (kernel_unwrap(container_bytes(agent, sealed), &file, error) &&
                kernel_check(file, error) && image_copy(&boot->kernel, file, error)) ||
               fail_within(error, "the kernel in %s", agent->path);
    }
    boot->origin = "rvm";
    return load_companion(&boot->kernel, BOOT_LINUX_FILE, error) ||
           fail_advising(error, ADVICE_BUILD_LINUX);
}

/* Not image_load, which may pad to a huge page: the guest would have to read all of that. */
static bool load_initramfs(struct boot *boot, struct error *error)
{
    AUTO_FREE char *path = home_companion(BOOT_INITRAMFS_FILE, error);
    AUTO_BUFFER struct buffer bytes = {0};
    if (!path || !file_read(path, MAX_INITRAMFS_SIZE, &bytes, error))
        return false;
    if (bytes.length == 0)
        return fail(error, ERROR_TARGET, "%s is empty", path);
    return image_copy(&boot->initramfs, buffer_span(&bytes), error);
}

bool boot_load(struct boot *boot, const struct run_options *options, const struct container *agent,
               struct error *error)
{
    if (boot_choose(options, agent) == VMM_GUEST_LINUX) {
        boot_release(boot);
        boot->guest = VMM_GUEST_LINUX;
        return load_linux(boot, options, agent, error) &&
               (load_initramfs(boot, error) || fail_advising(error, ADVICE_BUILD_LINUX));
    }
    if (options->kernel)
        return fail(error, ERROR_TARGET,
                    "--kernel replaces the Linux guest's kernel; leave out --guest micro");
    if (options->cpus != 1)
        return fail(error, ERROR_TARGET,
                    "--cpus %ju: the micro guest has one CPU; use --guest linux, or leave the "
                    "option out",
                    (uintmax_t)options->cpus);
    return boot_load_micro(boot, error);
}

struct digest boot_measure(const struct boot *boot, cJSON *document)
{
    if (boot->guest == VMM_GUEST_MICRO)
        return boot->kernel.identity;
    json_add_string(document, "kernel_origin", boot->origin);
    cJSON *files = json_add_object(document, "kernel");
    json_add_string(files, "linux", digest_name(&boot->kernel.identity).text);
    json_add_string(files, "initramfs", digest_name(&boot->initramfs.identity).text);
    return measure_json(files);
}
