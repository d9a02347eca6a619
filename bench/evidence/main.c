/*
 *   bench-evidence write FOLDER COUNT   a closed log of so many decisions, under this host's key
 *   bench-evidence rate                 libsodium's verifications a second, of a receipt's length
 */
#include <sodium.h>
#include <stdlib.h>

#include "attest/witness.h"
#include "cli/cli.h"
#include "support/clock.h"

#define PAYLOAD_SIZE 600
#define RATE_TIME (10 * SECOND)

static bool write_log(const char *folder, long count, struct error *error)
{
    AUTO_KEY struct signing_key key = {0};
    struct partition_id id = witness_new_partition_id();
    struct witness_options options = {folder, &key, id.text, "kvm", WITNESS_SYNC_GROUP};
    AUTO_WITNESS struct witness *witness =
        key_load_host(&key, error) ? witness_open(&options, error) : NULL;
    struct launch_claims claims = {.virtualization = "svm", .origin = "boot"};
    randombytes_buf(&claims.measurements, sizeof claims.measurements);
    if (!witness || !witness_launch(witness, &claims, NULL, error))
        return false;

    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "operation", "open");
    json_add_string(details, "rule", "read-sources");
    for (long i = 0; i < count; i++) {
        AUTO_FREE char *path = string_format("/workspace/src/module/file%ld.c", i);
        struct decision_receipt decision = {
            "fs.read", span_of_string(path), "allow", NULL, "allowed", details};
        if (!witness_decision(witness, &decision, NULL, error))
            return false;
    }
    return witness_exit(witness, &(struct exit_receipt){.status = "exited"}, error);
}

static void print_rate(void)
{
    AUTO_KEY struct signing_key key;
    key_generate(&key);
    uint8_t payload[PAYLOAD_SIZE] = {0};
    struct span message = span_of(payload, sizeof payload);
    struct signature signature = key_sign(&key, message);
    uint64_t start = clock_monotonic();
    double count = 0;
    while (clock_monotonic() - start < RATE_TIME)
        count += key_verify(&key.public_key, message, &signature);
    printf("%.0f\n", count * SECOND / (double)(clock_monotonic() - start));
}

int main(int argc, char **argv)
{
    struct error error;
    INVARIANT(sodium_init() >= 0 && (argc == 2 || argc == 4));
    if (argc == 2) {
        print_rate();
    } else if (!write_log(argv[2], strtol(argv[3], NULL, 10), &error)) {
        cli_complain(&error);
        return 1;
    }
    return 0;
}
