/* rvm create: pack and sign an agent. */
#include <errno.h>
#include <string.h>

#include "attest/witness.h"
#include "cli/command.h"
#include "policy/permission.h"
#include "policy/policy_set.h"
#include "rvf/base.h"
#include "rvf/oci/oci.h"
#include "rvf/pack.h"
#include "rvf/project.h"
#include "rvf/user.h"
#include "supply/handover.h"
#include "support/file.h"

#define DEFAULT_OUTPUT "agent.rvf"

static const char help[] =
    "Usage: rvm create [OUT.rvf] [options] [-- ENTRY ARG...]\n\n"
    "Packs and signs an agent, by default as " DEFAULT_OUTPUT ". Its name, version and publisher\n"
    "come from " PROJECT_FILE ", if there is one. Options marked * may be repeated.\n\n"
    "  --root DIR            the root filesystem\n"
    "  --oci PATH[:TAG]      or an OCI layout or 'docker save' archive, with its entry point,\n"
    "                        environment, user and working folder\n"
    "  --add DIR:GUEST_DIR * a folder or a file to add to it\n"
    "  --with PROGRAM      * a host program to add at its own path, with its libraries\n"
    "  --base FILE|NAME      the base beneath the root; its identity is signed in\n"
    "  --from DIR            files to carry as payloads, shown under /agent\n"
    "  --cap CLASS[=SCOPE] * a class of capability that the operator may grant, and its limit\n"
    "  --env NAME=VALUE    * a variable for the agent\n"
    "  --workdir DIR         its working folder\n"
    "  --user USER[:GROUP]   whom it runs as; default: root\n"
    "  --guest micro|linux   the guest that it needs\n"
    "  --kernel FILE         a vmlinux or bzImage to seal in, for the Linux guest to boot\n"
    "  --policy FILE         a Cedar policy to seal in, which binds every run\n"
    "  --state DIR           what its persistent state starts as; sealed in unencrypted\n"
    "  --project FILE        instead of " PROJECT_FILE "\n"
    "  --key-file FILE       the signing key; default: " PROJECT_KEY_FILE "\n"
    "  --unsigned            sign nothing; it then runs only under --identity\n"
    "  --force               replace OUT.rvf\n";

struct settings {
    struct recipe recipe;
    struct manifest manifest;
    struct string_list classes;
    const char *oci;
    const char *base;
    const char *policy;
    const char *project;
    const char *key_file;
    bool is_unsigned;
    bool force;
};

static void settings_release(struct settings *settings)
{
    string_list_release(&settings->recipe.additions);
    string_list_release(&settings->recipe.programs);
    string_list_release(&settings->classes);
    manifest_release(&settings->manifest);
}

static bool check_output(const char *output, const char *key_file, bool force, struct error *error)
{
    struct stat old;
    struct stat key;
    if (stat(output, &old) < 0)
        return true;
    if (!S_ISREG(old.st_mode))
        return fail(error, ERROR_IO, "%s is not a regular file; choose another output", output);
    if (stat(key_file, &key) == 0 && key.st_dev == old.st_dev && key.st_ino == old.st_ino)
        return fail(error, ERROR_USAGE, "%s is the signing key; choose another output", output);
    return force || fail(error, ERROR_IO, "%s already exists; pass --force to replace it", output);
}

static bool read_key(const char *path, struct signing_key *key, struct error *error)
{
    if (key_file_read(path, key, error))
        return true;
    if (error->system_code == ENOENT)
        error_advise(error, "run 'rvm init --keygen', or pass --key-file FILE or --unsigned");
    error->kind = ERROR_KEY;
    return false;
}

/* A scope with a typing error in it would otherwise limit nothing, unnoticed. */
static void warn_of_open_scopes(const struct manifest *manifest, cJSON *warnings)
{
    AUTO_PERMISSIONS struct permissions permissions = {0};
    permissions_read(&permissions, manifest);
    for (size_t i = 0; i < permissions.count; i++) {
        const struct permission *each = &permissions.items[i];
        if (each->scope && !each->is_limit && permission_is_granted(each->class))
            json_add_format(
                warnings, NULL,
                "the %s scope '%s' is shown, but limits no grant; to set a limit, write %s",
                class_name(each->class), each->scope,
                each->class == CLASS_FILESYSTEM ? "/GUEST_DIR[:ro|:rw]"
                : each->class == CLASS_NETWORK  ? "HOST:PORT"
                : each->class == CLASS_STATE    ? "NAME[:SIZE][:ro], with a size from 4K to 1G"
                                                : "a name");
    }
}

static bool describe(struct settings *settings, struct project *project,
                     const struct string_list *entry, struct error *error)
{
    struct manifest *manifest = &settings->manifest;
    manifest->name = project->name;
    manifest->version = project->version;
    manifest->publisher = project->publisher;
    for (size_t i = 0; i < settings->classes.count; i++) {
        const char *word = settings->classes.items[i];
        size_t length = strcspn(word, "=");
        if (word[length] && !word[length + 1])
            return fail(error, ERROR_USAGE, "--cap %s has an empty scope; write CLASS[=SCOPE]",
                        word);
        if (!project_request(project, span_of(word, length),
                             word[length] ? &word[length + 1] : NULL, NULL, error))
            return false;
    }
    manifest->classes = project->classes;
    manifest->run.requests = project->requests;
    for (size_t i = 0; i < entry->count; i++)
        string_list_add(&manifest->run.entry, entry->items[i]);
    if (settings->recipe.kernel && !manifest->run.guest)
        manifest->run.guest = "linux";
    if (settings->recipe.kernel && strcmp(manifest->run.guest, "linux") != 0)
        return fail(error, ERROR_USAGE,
                    "--kernel replaces the Linux guest's kernel; leave out --guest");
    if (run_spec_check(&manifest->run, error))
        return true;
    error->kind = ERROR_USAGE;
    return false;
}

static bool open_image(struct oci_image *image, struct settings *settings, struct error *error)
{
    if (settings->recipe.root)
        return fail(error, ERROR_USAGE,
                    "--oci and --root conflict; to lay a folder over the image, use --add DIR:/");
    settings->recipe.image = image;
    return oci_open(image, settings->oci, error) &&
           oci_describe(image, &settings->manifest.run, error);
}

/* Only the Linux guest has users. */
static void suit_guest_to_user(struct run_spec *run, cJSON *warnings)
{
    if (user_is_root(run->user) || (run->guest && strcmp(run->guest, "linux") == 0))
        return;
    json_add_format(warnings, NULL,
                    "it runs as %s, and so needs the Linux guest; for the micro guest, pass "
                    "--user root",
                    run->user);
    if (!run->guest)
        run->guest = "linux";
}

/* The name is the file's, without its folder or extension: the name that it is installed under. */
static bool name_base(const char *choice, struct run_spec *run, char **name, struct error *error)
{
    AUTO_CONTAINER struct container base = {0};
    if (!base_open(&base, choice, error))
        return false;
    *name = string_copy(basename(base.path));
    char *extension = strrchr(*name, '.');
    if (extension && strcmp(extension, BASE_EXTENSION) == 0)
        *extension = '\0';
    run->base_name = *name;
    run->base_identity = base.image.identity;
    return true;
}

static bool read_policy(const char *path, struct buffer *stored, struct error *error)
{
    AUTO_POLICY_SET struct policy_set set = {0};
    if (!file_read(path, POLICY_MAX_FILE_SIZE, stored, error))
        return fail_advising(error, "give --policy a file of Cedar rules");
    return policy_set_add(&set, POLICY_PUBLISHER, path, buffer_span(stored), error);
}

/* The same bytes made again go on with their chain. Other bytes begin their own. */
static void note_custody(struct invocation *invocation, const char *output,
                         const struct digest *identity, const struct signing_key *key,
                         const struct manifest *manifest)
{
    AUTO_JSON cJSON *details = json_new_object();
    witness_add_name(details, "name", span_of_string(manifest->name));
    witness_add_name(details, "version", span_of_string(manifest->version));
    struct handover_step step = {"create", .details = details,
                                 .publisher = key ? &key->public_key : NULL, .key = key};
    struct error error;
    AUTO_HANDOVER struct handover handover = {0};
    if (!handover_adopt(&handover, output, identity, (struct span){0}, &error) ||
        !handover_add(&handover, &step, &error) || !handover_commit(&handover, &error))
        json_add_format(invocation->warnings, NULL, "it has no chain of custody: %s", error.text);
}

static void report(struct invocation *invocation, const char *output, const struct writer *writer,
                   const struct manifest *manifest)
{
    const struct digest *identity = &writer->identity;
    struct key_text signer = writer->key ? key_id(&manifest->signer) : (struct key_text){"no one"};
    cJSON *data = invocation->data;
    json_add_string(data, "path", output);
    json_add_u64(data, "size", writer_length(writer));
    json_add_string(data, "sha256", digest_hex(identity).text);
    json_add_string(data, "identity", digest_name(identity).text);
    json_add_bool(data, "signed", writer->key != NULL);
    json_add_string(data, "keyId", writer->key ? signer.text : NULL);
    class_set_to_json(data, "declaredCapabilities", &manifest->classes);

    AUTO_BUFFER struct buffer classes = {0};
    class_set_put(&classes, &manifest->classes, ", ");
    command_say(invocation, "Wrote %s (%zu bytes)", output, writer_length(writer));
    command_say(invocation, "  identity      %s", digest_name(identity).text);
    command_say(invocation, "  signed by     %s", signer.text);
    command_say(invocation, "  capabilities  %s",
                classes.length ? buffer_string(&classes) : "none");
}

struct packing {
    struct writer *writer;
    struct manifest *manifest;
    const struct recipe *recipe;
};

static bool pack_into(int fd, const void *context, struct error *error)
{
    const struct packing *packing = context;
    writer_spill(packing->writer, fd, packing->recipe->exclusions.output);
    return pack(packing->writer, packing->manifest, packing->recipe, error);
}

static bool create(struct invocation *invocation, void *argument, struct error *error)
{
    struct settings *settings = argument;
    struct manifest *manifest = &settings->manifest;
    const char *output =
        invocation->operands.count ? invocation->operands.items[0] : DEFAULT_OUTPUT;
    if (settings->is_unsigned && settings->key_file)
        return fail(error, ERROR_USAGE, "--unsigned and --key-file conflict; give one");
    AUTO_PROJECT struct project project = {0};
    AUTO_OCI_IMAGE struct oci_image image = OCI_IMAGE_EMPTY;
    if (!project_read(&project, settings->project, error) ||
        !describe(settings, &project, &invocation->trailing, error) ||
        (settings->oci && !open_image(&image, settings, error)))
        return false;
    suit_guest_to_user(&manifest->run, invocation->warnings);
    warn_of_open_scopes(manifest, invocation->warnings);

    const char *key_file = settings->key_file ? settings->key_file : project.key_file;
    AUTO_KEY struct signing_key key = {0};
    AUTO_FREE char *base_name = NULL;
    AUTO_BUFFER struct buffer stored_policy = {0};
    if (!check_output(output, key_file, settings->force, error) ||
        (!settings->is_unsigned && !read_key(key_file, &key, error)) ||
        (settings->base && !name_base(settings->base, &manifest->run, &base_name, error)) ||
        (settings->policy && !read_policy(settings->policy, &stored_policy, error)))
        return false;

    AUTO_WRITER struct writer writer = {.key = settings->is_unsigned ? NULL : &key};
    struct span policy = buffer_span(&stored_policy);
    struct recipe recipe = settings->recipe;
    recipe.policy = settings->policy ? &policy : NULL;
    recipe.about = project.about;
    AUTO_FREE char *chain = string_format("%s" CUSTODY_SUFFIX, output);
    recipe.exclusions = (struct exclusions){writer.key, output, invocation->warnings, chain};
    if (!file_publish_filled(output, pack_into, &(struct packing){&writer, manifest, &recipe}, 0644,
                             settings->force ? FILE_REPLACE_EXISTING : FILE_KEEP_EXISTING, error))
        return false;
    note_custody(invocation, output, &writer.identity, writer.key, manifest);
    report(invocation, output, &writer, manifest);
    return true;
}

int verb_create(int argc, char **argv)
{
    AUTO(settings_release) struct settings settings = {0};
    const struct command command = {
        .help = help,
        .options =
            {
                {"root", .value = &settings.recipe.root},
                {"oci", .value = &settings.oci},
                {"add", .values = &settings.recipe.additions},
                {"with", .values = &settings.recipe.programs},
                {"base", .value = &settings.base},
                {"from", .value = &settings.recipe.from},
                {"cap", .values = &settings.classes},
                {"env", .values = &settings.manifest.run.env},
                {"workdir", .value = &settings.manifest.run.workdir},
                {"user", .value = &settings.manifest.run.user},
                {"guest", .value = &settings.manifest.run.guest},
                {"kernel", .value = &settings.recipe.kernel},
                {"policy", .value = &settings.policy},
                {"state", .value = &settings.recipe.state},
                {"project", .value = &settings.project},
                {"key-file", .value = &settings.key_file},
                {"unsigned", .flag = &settings.is_unsigned},
                {"force", .flag = &settings.force},
            },
        .max_operands = 1,
        .keeps_trailing = true,
        .run = create,
    };
    return command_main(&command, &settings, argc, argv);
}
