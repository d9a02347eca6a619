#include "supply/bundle/bundle.h"

#include <ctype.h>

#include "supply/bundle/inventory.h"
#include "supply/pointer.h"

/* An agent called "bash" must not replace the shell. */
#define PACKAGE_PREFIX "rvm-agent"
#define MAX_NAME 60

void bundle_release(struct bundle *bundle)
{
    memory_release(&bundle->package);
    memory_release(&bundle->version);
    buffer_release(&bundle->launcher);
    buffer_release(&bundle->inventory);
    buffer_release(&bundle->pointer);
}

/* The runs of letters and digits in the agent's name, with a hyphen before each. */
static char *derive_package(const struct container *agent)
{
    AUTO_BUFFER struct buffer name = {0};
    struct reader rest = reader_of(span_of_string(agent->manifest.name));
    while (!reader_done(&rest) && name.length < MAX_NAME) {
        struct span word = reader_take_while(&rest, isalnum);
        buffer_put_string(&name, word.length ? "-" : "");
        for (size_t i = 0; i < word.length && name.length <= MAX_NAME; i++)
            buffer_put_u8(&name, (uint8_t)tolower(word.data[i]));
        if (word.length == 0)
            reader_take(&rest, 1);
    }
    if (name.length == 0) {
        struct digest digest = digest_of(span_of_string(agent->manifest.name));
        buffer_put_format(&name, "-%.12s", digest_hex(&digest).text);
    }
    return string_format(PACKAGE_PREFIX "%s", buffer_string(&name));
}

/* To dpkg, 1.0~rc1 comes before 1.0, as 1.0-rc1 does in a semantic version. */
static char *derive_version(const char *given)
{
    if (given[0] == 'v' && isdigit((unsigned char)given[1]))
        given++;
    char *version =
        string_format("%s%.*s", isdigit((unsigned char)*given) ? "" : "0~", MAX_NAME, given);
    for (char *next = version; *next; next++) {
        if (*next == '-')
            *next = '~';
        else if (!isalnum((unsigned char)*next) && !strchr("+~", *next))
            *next = '.';
    }
    return version;
}

/* Debian Policy, 5.6.1. */
static bool is_package_name(const char *name)
{
    size_t length = strlen(name);
    return length >= 2 && length <= MAX_NAME && isalnum((unsigned char)*name) &&
           strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789+-.") == length;
}

static bool is_our_name(const char *name)
{
    return strcmp(name, "rvm") == 0 || strcmp(name, "rvm-kvm") == 0;
}

bool bundle_name(struct bundle *bundle, const char *package, struct error *error)
{
    if (package && (!is_package_name(package) || is_our_name(package)))
        return fail(error, ERROR_USAGE,
                    "--package '%s': use 2 to %d lower-case letters, digits, '+', '-' and '.', "
                    "beginning with a letter or a digit, and not 'rvm' or 'rvm-kvm'",
                    package, MAX_NAME);
    bundle->package = package ? string_copy(package) : derive_package(bundle->agent);
    bundle->version = derive_version(bundle->agent->manifest.version);
    return true;
}

/* None of the publisher's text enters the script: only hex digits. */
static void put_launcher(struct buffer *out, const struct bundle *bundle, const char *file)
{
    const struct container *agent = bundle->agent;
    buffer_put_format(
        out,
        "#!/bin/sh\n"
        "# Runs this agent in a partition. It takes the options of 'rvm run', then -- ARG...\n"
        "# The short name may be that of Ruby's version manager.\n"
        "if ! rvm=$(command -v rvm-kvm || command -v rvm); then\n"
        "    echo 'this agent runs under rvm, which is not on PATH; install rvm-kvm' >&2\n"
        "    exit 125\n"
        "fi\n"
        "self=$(readlink -f -- \"$0\") || exit 125\n"
        "exec \"$rvm\" run \"${self%%/*}/%s\" \\\n"
        "    --identity %s \\\n",
        file, digest_name(&agent->image.identity).text);
    if (agent->has_publisher)
        buffer_put_format(out, "    --key %s \\\n", key_hex(&agent->publisher).text);
    if (bundle->base)
        buffer_put_string(out, "    --base \"${self%/*}/" BUNDLE_BASE "\" \\\n");
    buffer_put_string(out, "    \"$@\"\n");
}

static struct bundle_file *add_file(struct bundle *bundle, const char *name, struct span bytes)
{
    INVARIANT(bundle->file_count < BUNDLE_MAX_FILES);
    bundle->files[bundle->file_count] = (struct bundle_file){.name = name, .bytes = bytes};
    return &bundle->files[bundle->file_count++];
}

static void add_container(struct bundle *bundle, const char *name, const struct container *which)
{
    add_file(bundle, name, which->image.bytes)->image = &which->image;
}

bool bundle_fill(struct bundle *bundle, bool is_thin, const char *registry, struct error *error)
{
    if (!inventory_put(&bundle->inventory, bundle->agent, bundle->base, error))
        return false;
    if (is_thin) {
        pointer_put(&bundle->pointer, bundle->agent, registry, bundle->key);
        add_file(bundle, BUNDLE_POINTER, buffer_span(&bundle->pointer));
    } else {
        add_container(bundle, BUNDLE_CONTAINER, bundle->agent);
        add_file(bundle, BUNDLE_CONTAINER CUSTODY_SUFFIX, buffer_span(&bundle->chain->text));
    }
    if (bundle->base)
        add_container(bundle, BUNDLE_BASE, bundle->base);
    add_file(bundle, BUNDLE_INVENTORY, buffer_span(&bundle->inventory));
    put_launcher(&bundle->launcher, bundle, is_thin ? BUNDLE_POINTER : BUNDLE_CONTAINER);
    add_file(bundle, BUNDLE_LAUNCHER, buffer_span(&bundle->launcher))->is_program = true;
    return true;
}

cJSON *bundle_new_contents(const struct bundle *bundle)
{
    cJSON *contents = json_new_object();
    for (size_t i = 0; i < bundle->file_count; i++) {
        const struct bundle_file *file = &bundle->files[i];
        struct digest digest = file->image ? file->image->identity : digest_of(file->bytes);
        json_add_string(contents, file->name, digest_name(&digest).text);
    }
    return contents;
}

uint64_t bundle_size(const struct bundle *bundle)
{
    uint64_t size = 0;
    for (size_t i = 0; i < bundle->file_count; i++)
        size += bundle->files[i].bytes.length;
    return size;
}
