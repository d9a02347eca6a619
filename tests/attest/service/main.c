/* A service that uses librvm-verify: service KEYS log FOLDER, or service KEYS TOKEN NONCE EXPECT.
 */
#include <rvm-verify.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    struct rvm_keys *keys = rvm_keys_new();
    const char *problem = rvm_keys_add(keys, argv[1], strlen(argv[1]));
    if (problem)
        puts(problem);
    struct rvm_result *result =
        argc == 4 ? rvm_verify_log(keys, argv[3])
                  : rvm_verify_report(keys, argv[2], strlen(argv[2]), argv[3], argv[4]);
    enum rvm_verdict verdict = rvm_result_verdict(result);
    if (verdict == RVM_VALID)
        printf("%s\n%s\n", rvm_result_string(result, "sandbox_backend"), rvm_result_json(result));
    else
        puts(rvm_result_problem(result));
    rvm_result_free(result);
    rvm_keys_free(keys);
    return (int)verdict;
}
