/* rvm key show */
#include "crypto/key.h"

#include <string.h>

#include "cli/command.h"

static const char help[] =
    "Usage: rvm key show [--hex] [--json]\n\n"
    "Prints the public key that signs this host's evidence, as a JWKS. The key is made on\n"
    "first use. Whoever checks the evidence gives this to --key.\n\n"
    "  --hex    print the key as 64 hex digits instead\n"
    "  --json   print the JWKS on one line\n";

static bool show(const struct invocation *invocation, bool hex, struct error *error)
{
    if (invocation->operands.count != 1 || strcmp(invocation->operands.items[0], "show") != 0)
        return fail(error, ERROR_USAGE, "expected 'rvm key show'; see 'rvm key --help'");
    if (hex && invocation->json)
        return fail(error, ERROR_USAGE, "give --hex or --json, not both");
    AUTO_KEY struct signing_key key = {0};
    if (!key_load_host(&key, error))
        return false;
    AUTO_JSON cJSON *jwks = key_list_to_jwks(&(struct key_list){&key.public_key, 1});
    if (hex) {
        puts(key_hex(&key.public_key).text);
    } else if (invocation->json) {
        cli_print_json(jwks);
    } else {
        AUTO_BUFFER struct buffer text = {0};
        json_put_readable(&text, jwks);
        fputs(buffer_string(&text), stdout);
    }
    return true;
}

int verb_key(int argc, char **argv)
{
    bool hex = false;
    const struct command command = {
        .help = help, .options = {{"hex", .flag = &hex}}, .max_operands = 1};
    AUTO_INVOCATION struct invocation invocation = {0};
    struct error error;
    bool understood = command_parse(&command, argc, argv, &invocation, &error);
    if (invocation.wants_help || (understood && show(&invocation, hex, &error)))
        return 0;
    cli_complain(&error);
    return (int)error.kind;
}
