#include "partition/options.h"

#include <stdlib.h>
#include <string.h>

#include "partition/transcript.h"
#include "policy/scope.h"
#include "rvf/user.h"
#include "support/text.h"
#include "vmm/libvirt/request.h"
#include "vmm/vmm.h"

#define DEFAULT_MEMORY (256 * MIB)
#define DEFAULT_LOG_SIZE (16 * MIB)
#define MEMORY_STEP (2 * MIB)

static const char *const guests[] = {"micro", "linux", NULL};
static const char *const backends[] = {"kvm", "qemu-kvm", "qemu-tcg", NULL};
static const char *const sync_modes[] = {"group", "every", NULL};

void options_release(struct run_options *options)
{
    string_list_release(&options->arguments);
    string_list_release(&options->keys);
    string_list_release(&options->grants);
    string_list_release(&options->resolve);
    string_list_release(&options->policies);
    string_list_release(&options->disabled_packs);
    string_list_release(&options->sources);
    environment_release(&options->environment);
    settings_release(&options->configured);
}

static bool check_choice(const char *value, const char *const *choices, struct error *error)
{
    AUTO_BUFFER struct buffer known = {0};
    for (size_t i = 0; choices[i]; i++) {
        if (!strcmp(value, choices[i]))
            return true;
        buffer_put_format(&known, "%s%s", i ? ", " : "", choices[i]);
    }
    return fail(error, ERROR_USAGE, "'%s' is not one of %s", value, buffer_string(&known));
}

static bool parse_identity(const char *value, struct digest *identity, struct error *error)
{
    struct reader reader = reader_of(span_of_string(value));
    reader_accept(&reader, "sha256:");
    return text_from_hex(reader.rest, identity->bytes, DIGEST_SIZE) ||
           fail(error, ERROR_USAGE,
                "'%s' is not sha256: and 64 hex digits; 'rvm inspect' prints a container's", value);
}

static bool parse_memory(const char *value, uint64_t *memory, struct error *error)
{
    if (!text_parse_size(value, memory, error))
        return false;
    if (*memory < VMM_MIN_MEMORY || *memory > VMM_MAX_MEMORY)
        return fail(error, ERROR_USAGE, "'%s' is not from %zuM to %zuG; write a size such as 512M",
                    value, VMM_MIN_MEMORY / MIB, VMM_MAX_MEMORY / GIB);
    *memory = align_up(*memory, MEMORY_STEP);
    return true;
}

static bool parse_log_size(const char *value, uint64_t *size, struct error *error)
{
    return text_parse_size(value, size, error) &&
           (*size >= TRANSCRIPT_MIN_LIMIT ||
            fail(error, ERROR_USAGE, "'%s' is less than %zuk; write a size such as 64M", value,
                 TRANSCRIPT_MIN_LIMIT / KIB));
}

static bool parse_cpus(const char *value, uint64_t *cpus, struct error *error)
{
    return (text_parse_u64(span_of_string(value), cpus) && *cpus > 0 && *cpus <= VMM_MAX_CPUS) ||
           fail(error, ERROR_USAGE, "'%s' is not a whole number of CPUs, from 1 to %d", value,
                VMM_MAX_CPUS);
}

static bool check_workdir(const char *value, struct error *error)
{
    return value[0] == '/' ||
           fail(error, ERROR_USAGE, "'%s' is not an absolute path in the guest, such as /workspace",
                value);
}

/* Where an option is kept as it was written, if it is: as a text, in a list, or as a switch. */
struct place {
    const char **text;
    struct string_list *list;
    bool *flag;
};

static void keep(struct run_options *options, enum run_option option, const char *value)
{
    const struct place places[OPTION_COUNT] = {
        [OPTION_KEY] = {.list = &options->keys},
        [OPTION_IDENTITY] = {.flag = &options->has_identity},
        [OPTION_REGISTRY] = {.text = &options->registry},
        [OPTION_BASE] = {.text = &options->base},
        [OPTION_GRANT] = {.list = &options->grants},
        [OPTION_RESOLVE] = {.list = &options->resolve},
        [OPTION_UPSTREAM_PROXY] = {.text = &options->upstream_proxy},
        [OPTION_POLICY] = {.list = &options->policies},
        [OPTION_NO_PACK] = {.list = &options->disabled_packs},
        [OPTION_NAME] = {.text = &options->name},
        [OPTION_ENV_FILE] = {.list = &options->sources},
        [OPTION_WORKDIR] = {.text = &options->workdir},
        [OPTION_USER] = {.text = &options->user},
        [OPTION_TTY] = {.flag = &options->tty},
        [OPTION_INTERACTIVE] = {0}, /* input is always forwarded, but fingers type -it */
        [OPTION_PRIVATE_MEMORY] = {.flag = &options->private_memory},
        [OPTION_GUEST] = {.text = &options->guest},
        [OPTION_KERNEL] = {.text = &options->kernel, .list = &options->sources},
        [OPTION_BACKEND] = {.text = &options->backend},
        [OPTION_LIBVIRT] = {.text = &options->libvirt},
        [OPTION_EVIDENCE] = {.text = &options->evidence},
        [OPTION_NONCE] = {.text = &options->nonce},
        [OPTION_DETACH] = {.flag = &options->detach},
        [OPTION_REMOVE] = {.flag = &options->remove},
        [OPTION_TPM] = {.flag = &options->tpm},
        [OPTION_JSON] = {.flag = &options->json},
        [OPTION_EVENTS] = {.flag = &options->events},
        [OPTION_CONFIG] = {.text = &options->config_path, .list = &options->sources},
    };
    struct place place = places[option];
    if (place.text)
        *place.text = value;
    if (place.list)
        string_list_add(place.list, value);
    if (place.flag)
        *place.flag = true;
}

/* Keeps the value, and checks or converts it where the launch does not. */
static bool apply(struct run_options *options, enum run_option option, const char *value,
                  struct error *error)
{
    keep(options, option, value);
    switch (option) {
    case OPTION_IDENTITY:
        return parse_identity(value, &options->identity, error);
    case OPTION_QUOTA:
        return quotas_set(&options->quotas, value, error);
    case OPTION_APPROVAL_WAIT:
        return text_parse_duration(value, &options->approval_wait, error);
    case OPTION_NAME:
        return scope_check_name(span_of_string(value), error);
    case OPTION_MEMORY:
        return parse_memory(value, &options->memory, error);
    case OPTION_CPUS:
        return parse_cpus(value, &options->cpus, error);
    case OPTION_TIMEOUT:
        return text_parse_duration(value, &options->timeout, error);
    case OPTION_ENV_FILE:
        return environment_read_file(&options->environment, value, error);
    case OPTION_ENV:
        return environment_give(&options->environment, value, error);
    case OPTION_WORKDIR:
        return check_workdir(value, error);
    case OPTION_USER:
        return user_check(value, error);
    case OPTION_GUEST:
        return check_choice(value, guests, error);
    case OPTION_BACKEND:
        return check_choice(value, backends, error);
    case OPTION_LIBVIRT:
        return libvirt_check_uri(value, error);
    case OPTION_WAIVE:
        return jail_layer_waive(value, &options->waived, error);
    case OPTION_NONCE:
        return report_check_nonce(value, error);
    case OPTION_SYNC:
        options->sync = strcmp(value, "every") ? WITNESS_SYNC_GROUP : WITNESS_SYNC_EVERY;
        return check_choice(value, sync_modes, error);
    case OPTION_LOG_SIZE:
        return parse_log_size(value, &options->log_size, error);
    default:
        return true;
    }
}

static bool apply_each(struct run_options *options, const struct settings *settings,
                       enum run_option option, struct error *error)
{
    const struct string_list *values = &settings->values[option];
    /* Whoever gave the first expects it to hold. */
    if (values->count > 1 && (option == OPTION_IDENTITY || option == OPTION_NONCE))
        return fail(error, ERROR_USAGE, "it is given twice; give only one");
    for (size_t i = 0; i < values->count; i++) {
        /* An unset shell variable must not pass for "no policy" or "no identity". */
        if (!*values->items[i] && option_shape(option) != SHAPE_SWITCH)
            return fail(error, ERROR_USAGE, "the value is empty; give one, or leave it out");
        if (!apply(options, option, values->items[i], error))
            return false;
    }
    return true;
}

static bool apply_config(struct run_options *options, const struct settings *flags,
                         struct error *error)
{
    const struct string_list *paths = &flags->values[OPTION_CONFIG];
    if (paths->count == 0)
        return true;
    if (paths->count > 1)
        return fail(error, ERROR_USAGE, "--config is given twice; merge the files into one");
    if (!settings_read_config(&options->configured, paths->items[0], error))
        return fail_within(error, "--config");
    for (enum run_option option = 0; option < OPTION_COUNT; option++) {
        bool replaced = flags->values[option].count && option_shape(option) != SHAPE_NAMED;
        if (!replaced && !apply_each(options, &options->configured, option, error))
            return fail_within(error, "%s: \"%s\"", paths->items[0], option_name(option));
    }
    return true;
}

bool options_resolve(struct run_options *options, const struct settings *flags, struct error *error)
{
    options->quotas = quotas_default();
    options->memory = DEFAULT_MEMORY;
    options->cpus = 1;
    options->log_size = DEFAULT_LOG_SIZE;
    options->backend = backends[0];
    options->sync = WITNESS_SYNC_GROUP;

    /* For a host that has no KVM. The operator has still named the wall. */
    const char *backend = getenv("RVM_BACKEND");
    if (backend && *backend && !apply(options, OPTION_BACKEND, backend, error))
        return fail_within(error, "RVM_BACKEND");
    if (!apply_config(options, flags, error))
        return false;
    for (enum run_option option = 0; option < OPTION_COUNT; option++) {
        if (apply_each(options, flags, option, error))
            continue;
        /* Some parsers name their own flag. */
        if (!span_starts_with(span_of_string(error->text), "--"))
            error_prefix(error, "--%s", option_name(option));
        return false;
    }
    return true;
}

bool options_has(const struct run_options *options, const struct settings *flags,
                 enum run_option option)
{
    return flags->values[option].count || options->configured.values[option].count;
}
