/* sample-run FOLDER [refused]: writes the sample evidence under the host's key, without a VM. */
#include <sodium.h>

#include "cli/cli.h"
#include "tests/attest/sample.h"

int main(int argc, char **argv)
{
    INVARIANT(argc >= 2 && sodium_init() >= 0);
    sample_joins_host_log = true;
    struct error error;
    AUTO_KEY struct signing_key key = {0};
    if (key_load_host(&key, &error) &&
        (argc > 2 ? sample_refusal(argv[1], &key, &error) : sample_run(argv[1], &key, &error)))
        return 0;
    cli_complain(&error);
    return 1;
}
