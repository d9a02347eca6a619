#include "tests/fuzz/closed_stage.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "attest/audit.h"
#include "support/file.h"

static struct stage blank;
static const char *first_passing_path;
static size_t open_files;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
int __real_connect(int socket, const struct sockaddr *address, socklen_t length);

/* Supervisors reach each other through the run folder, which is in the scratch folder. */
int __wrap_connect(int socket, const struct sockaddr *address, socklen_t length)
{
    INVARIANT(address->sa_family == AF_UNIX);
    return __real_connect(socket, address, length);
}

int __wrap_getaddrinfo(void)
{
    invariant_broken("no name is looked up", __func__);
}

int __wrap_posix_spawn(void)
{
    invariant_broken("no program is started", __func__);
}

int __wrap_posix_spawnp(void)
{
    invariant_broken("no program is started", __func__);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void closed_stage_prepare(void)
{
    INVARIANT(stage_setup(NULL) == 0);
    INVARIANT(setenv("RVM_HOME", harness_path("%s/home", stage.scratch), true) == 0);
    loop_close(&stage.loop);
    stage.without_packs = true;
    blank = stage;
}

void closed_stage_open(void)
{
    struct error error;
    first_passing_path = harness_path("%s", blank.scratch);
    open_files = script_open_files();
    stage = blank;
    FUZZ_OK(loop_open(&stage.loop, &error), &error);
}

static void check_log(void)
{
    struct error error;
    FUZZ_OK(witness_exit(stage.witness, &(struct exit_receipt){.status = "failed"}, &error),
            &error);
    struct key_list keys = {.keys = &stage.key.public_key, .count = 1};
    AUTO_AUDIT struct audit audit = {0};
    FUZZ_OK(audit_folder(stage.evidence, &(struct audit_options){.keys = &keys}, &audit, &error),
            &error);
}

void closed_stage_close(void)
{
    struct error error;
    FUZZ_OK(!stage.ended || stage.end.cause != BROKER_END_FAILURE, &stage.end.error);
    stage_finish();
    check_log();
    stage_teardown(NULL);
    FUZZ_OK(file_remove_tree(stage.evidence, &error), &error);
    INVARIANT(script_open_files() == open_files);
    harness_forget_paths(first_passing_path);
}
