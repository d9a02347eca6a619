/* rvm key show, rotate and revoke */
#include <string.h>

#include "attest/tpm/client.h"
#include "cli/command.h"
#include "crypto/host_key.h"
#include "support/clock.h"

static const char help[] =
    "Usage: rvm key show [--tpm] [--hex] [--json]\n"
    "       rvm key rotate [--json]\n"
    "       rvm key revoke KID [--since TIME] [--json]\n\n"
    "'show' prints the public keys that have signed this host's evidence, as a JWKS, with the\n"
    "time for which each is valid. The first key is made on first use. Whoever checks the\n"
    "evidence gives this to --key.\n\n"
    "'rotate' makes a new key for launches from now on; what the old one signed stays valid.\n"
    "'revoke' erases a key, and makes what it signs from then on invalid. Both print the new\n"
    "JWKS, which checkers need.\n\n"
    "  --tpm          ask the TPM for its attestation key, which is listed from then on\n"
    "  --hex          print only the newest key, as 64 hex digits\n"
    "  --since TIME   when the key may have been stolen, as 2026-01-02T03:04:05Z; default: now\n"
    "  --json         print the JWKS on one line\n";

struct settings {
    bool hex;
    bool tpm;
    const char *since;
};

static bool show(const struct invocation *invocation, const struct settings *settings,
                 struct error *error)
{
    AUTO_KEY_LIST struct key_list list = {0};
    if (!host_keys_load_public(&list, error) || !tpm_list_keys(&list, settings->tpm, error))
        return false;
    AUTO_JSON cJSON *jwks = key_list_to_jwks(&list);
    if (settings->hex)
        puts(key_hex(&list.keys[0]).text);
    else
        (invocation->json ? cli_print_json : cli_print_readable)(jwks);
    return true;
}

static bool revoke(const char *issuer, const char *time, struct error *error)
{
    uint64_t now = clock_wall();
    uint64_t since = now;
    if (time && (!clock_parse_timestamp(time, &since) || since < SECOND))
        return fail(error, ERROR_USAGE, "--since: '%s' is not a time such as %s", time,
                    clock_timestamp(now).text);
    if (since > now)
        return fail(error, ERROR_USAGE, "--since: %s lies in the future", time);
    return host_keys_revoke(issuer, since, error);
}

static bool act(const struct invocation *invocation, const struct settings *settings,
                struct error *error)
{
    const struct string_list *words = &invocation->operands;
    if (settings->hex && invocation->json)
        return fail(error, ERROR_USAGE, "give --hex or --json, not both");
    if (words->count == 2 && !strcmp(words->items[0], "revoke"))
        return revoke(words->items[1], settings->since, error);
    if (words->count == 1 && !settings->since && !strcmp(words->items[0], "rotate"))
        return host_keys_rotate(error);
    return (words->count == 1 && !settings->since && !strcmp(words->items[0], "show")) ||
           fail(error, ERROR_USAGE,
                "expected 'rvm key show', 'rotate' or 'revoke KID'; see 'rvm key --help'");
}

static bool run(struct invocation *invocation, void *settings, struct error *error)
{
    return act(invocation, settings, error) && show(invocation, settings, error);
}

int verb_key(int argc, char **argv)
{
    struct settings settings = {0};
    const struct command command = {
        .help = help,
        .options = {{"hex", .flag = &settings.hex},
                    {"tpm", .flag = &settings.tpm},
                    {"since", .value = &settings.since}},
        .max_operands = 2,
        .run = run,
    };
    return command_main_plain(&command, &settings, argc, argv);
}
