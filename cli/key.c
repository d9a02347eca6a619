/* rvm key show */
#include "crypto/key.h"

#include <string.h>

#include "cli/cli.h"

static const char help[] =
    "Usage: rvm key show [--hex] [--json]\n\n"
    "Prints the public key that signs this host's evidence, as a JWKS. The key is made on\n"
    "first use. Whoever checks the evidence gives this to --key.\n\n"
    "  --hex    print the key as 64 hex digits instead\n"
    "  --json   print the JWKS on one line\n";

struct request {
    bool help;
    bool show;
    bool hex;
    bool json;
};

static bool parse(int argc, char **argv, struct request *request, struct error *error)
{
    static const struct option options[] = {
        {"help", no_argument, NULL, 'h'},
        {"hex", no_argument, NULL, 'x'},
        {"json", no_argument, NULL, 'j'},
        {0},
    };
    bool stray = false;
    for (int found; (found = cli_next(argc, argv, options, error)) != CLI_END;) {
        if (found == CLI_BAD_OPTION)
            return false;
        request->help |= found == 'h';
        request->hex |= found == 'x';
        request->json |= found == 'j';
        if (found == CLI_OPERAND) {
            stray |= request->show || strcmp(optarg, "show") != 0;
            request->show = true;
        }
    }
    if (request->hex && request->json)
        return fail(error, ERROR_USAGE, "give --hex or --json, not both");
    return request->help || (request->show && !stray && optind == argc) ||
           fail(error, ERROR_USAGE, "expected 'rvm key show'; see 'rvm key --help'");
}

static bool show(const struct request *request, struct error *error)
{
    AUTO_KEY struct signing_key key = {0};
    if (!key_load_host(&key, error))
        return false;
    AUTO_JSON cJSON *jwks = key_list_to_jwks(&(struct key_list){&key.public_key, 1});
    if (request->hex) {
        puts(key_hex(&key.public_key).text);
    } else if (request->json) {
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
    struct error error;
    struct request request = {0};
    if (!parse(argc, argv, &request, &error) || (!request.help && !show(&request, &error))) {
        cli_complain(&error);
        return (int)error.kind;
    }
    if (request.help)
        fputs(help, stdout);
    return 0;
}
