#include "supply/vet/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "attest/folder.h"
#include "attest/receipt.h"
#include "rvf/archive.h"
#include "rvf/base.h"
#include "support/clock.h"
#include "support/file.h"

#define SELF "/proc/self/exe"
#define BASE_NAME "base"
#define MAX_RESULT (256 * MIB)
#define PRIVATE S_IRWXU
#define OUTPUT_FLAGS (O_WRONLY | O_CREAT | O_TRUNC)

/* What a scope that limits nothing gets. */
#define OPEN_FOLDER "/workspace"
#define OPEN_NETWORK "network=*:*"
#define OPEN_STATE "persistent-state=state"

static const int fatal_signals[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t deferred_signal;
static volatile sig_atomic_t running_child;

static void on_signal(int number)
{
    deferred_signal = number;
    if (running_child > 0)
        kill(running_child, SIGKILL);
}

void trial_defer_signals(void)
{
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        if (signal(fatal_signals[i], on_signal) == SIG_IGN)
            signal(fatal_signals[i], SIG_IGN);
    }
}

void trial_heed_signals(void)
{
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        if (signal(fatal_signals[i], SIG_DFL) == SIG_IGN)
            signal(fatal_signals[i], SIG_IGN);
    }
    if (deferred_signal)
        raise(deferred_signal);
}

void trial_release(struct trial *trial)
{
    free(trial->folder);
    service_release(&trial->service);
    gather_release(&trial->before);
    gather_release(&trial->after);
    json_release(&trial->result);
    json_release(&trial->receipts);
    buffer_release(&trial->complaint);
    buffer_release(&trial->log_fault);
}

/* A list that owns its strings. */
static void words_release(struct string_list *words)
{
    for (size_t i = 0; i < words->count; i++)
        free((char *)words->items[i]);
    string_list_release(words);
}

#define AUTO_WORDS AUTO(words_release)
#define add_word(words, ...) string_list_add(words, string_format(__VA_ARGS__))

/* Runs rvm in the trial's folder, while the service answers. Leaves the files out and err. */
static bool run_rvm(struct trial *trial, struct string_list *words, int *status,
                    struct error *error)
{
    AUTO_WORDS struct string_list variables = {0};
    add_word(&variables, "RVM_HOME=%s/home", trial->folder);
    for (char **each = environ; *each; each++) {
        if (!span_starts_with(span_of_string(*each), "RVM_HOME="))
            add_word(&variables, "%s", *each);
    }
    string_list_add(&variables, NULL);
    string_list_add(words, NULL);

    posix_spawn_file_actions_t actions;
    INVARIANT(
        posix_spawn_file_actions_init(&actions) == 0 &&
        !posix_spawn_file_actions_addchdir_np(&actions, trial->folder) &&
        !posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "in", O_RDONLY, 0) &&
        !posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "out", OUTPUT_FLAGS, PRIVATE) &&
        !posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "err", OUTPUT_FLAGS, PRIVATE));
    pid_t child;
    errno =
        posix_spawn(&child, SELF, &actions, NULL, (char **)words->items, (char **)variables.items);
    posix_spawn_file_actions_destroy(&actions);
    if (errno)
        return fail_errno(error, "cannot start rvm again");

    running_child = child;
    AUTO_FD int ended = pidfd_open(child, 0);
    bool served = !deferred_signal &&
                  (ended >= 0 || fail_errno(error, "cannot watch a partition")) &&
                  service_run(&trial->service, ended, error);
    if (!served)
        kill(child, SIGKILL);
    running_child = 0;
    TEMP_FAILURE_RETRY(waitpid(child, status, 0));
    return deferred_signal ? fail(error, ERROR_IO, "the test was interrupted") : served;
}

static bool read_back(const struct trial *trial, const char *name, struct buffer *out,
                      struct error *error)
{
    AUTO_FREE char *path = string_format("%s/%s", trial->folder, name);
    return file_read(path, MAX_RESULT, out, error);
}

/* Runs `rvm ARGUMENTS`, which are our own and have single spaces between them. */
static bool ask_rvm(struct trial *trial, const char *arguments, int *status, struct buffer *out,
                    struct error *error)
{
    AUTO_WORDS struct string_list words = {0};
    add_word(&words, "rvm");
    for (struct reader rest = reader_of(span_of_string(arguments)); !reader_done(&rest);)
        string_list_add(&words, span_to_string(reader_until(&rest, ' ')));
    return run_rvm(trial, &words, status, error) && read_back(trial, "out", out, error);
}

static bool make_scratch_folder(const char *path, struct span sample, struct error *error)
{
    if (!file_make_folders(path, PRIVATE, error))
        return false;
    AUTO_FD int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return sample.length == 0 || archive_unpack(sample, folder, error);
}

/* A scope that cannot be granted beside the others is left out: the third check has said so. */
static bool choose_grants(struct grants *grants, const struct trial *trial,
                          const struct vetting *vetting, struct error *error)
{
    for (size_t i = 0; i < vetting->permissions.count; i++) {
        const struct permission *permission = &vetting->permissions.items[i];
        enum capability_class class = permission->class;
        if (class != CLASS_FILESYSTEM && class != CLASS_NETWORK && class != CLASS_STATE)
            continue;
        AUTO_FREE char *folder = string_format("%s/folder-%zu", trial->folder, i);
        if (class == CLASS_FILESYSTEM &&
            !make_scratch_folder(folder, buffer_span(&vetting->settings->sample), error))
            return false;
        AUTO_BUFFER struct buffer text = {0};
        if (permission->is_limit)
            permission_put_grant(&text, permission, folder);
        else if (class == CLASS_FILESYSTEM)
            buffer_put_format(&text, "filesystem=%s:" OPEN_FOLDER ":rw", folder);
        else
            buffer_put_string(&text, class == CLASS_NETWORK ? OPEN_NETWORK : OPEN_STATE);
        size_t count = grants->count;
        struct error ignored;
        if (!plan_add_grant(grants, &vetting->plan.agent, buffer_string(&text), &ignored) &&
            grants->count > count)
            grant_release(&grants->items[--grants->count]);
    }
    return true;
}

static bool survey(struct gatherer *gatherer, const struct grants *grants, struct error *error)
{
    AUTO_JSON cJSON *left_out = json_new_array();
    gather_start(gatherer, &(struct exclusions){.warnings = left_out});
    gatherer->max_size = GIB; /* no quota stops a file that is all holes */
    for (size_t i = 0; i < grants->count; i++) {
        const struct grant *grant = &grants->items[i];
        if (grant->host_path && !gather_path(gatherer, grant->host_path, grant->scope, error))
            return fail_within(error, "cannot read what is in the fixture's folders");
    }
    return true;
}

/* The base has been verified, so in the trial's state folder it counts as installed. */
static bool install_base(const struct trial *trial, const struct container *base,
                         struct error *error)
{
    AUTO_FREE char *bases = string_format("%s/home/" BASE_FOLDER, trial->folder);
    AUTO_FREE char *link = string_format("%s/" BASE_NAME BASE_EXTENSION, bases);
    AUTO_FREE char *real = realpath(base->path, NULL);
    return file_make_folders(bases, PRIVATE, error) &&
           ((real && symlink(real, link) == 0) || fail_errno(error, "cannot link %s", base->path));
}

static void put_command(struct string_list *words, const struct trial *trial,
                        const struct vetting *vetting, const struct grants *grants)
{
    const struct run_options *run = &vetting->settings->run;
    const struct container *agent = &vetting->plan.agent;
    static const char *const fixed[] = {"--json", "--evidence=evidence", "--quota=write-bytes=256M",
                                        "--quota=evidence-bytes=32M"};
    add_word(words, "rvm");
    add_word(words, "run");
    string_list_add(words, realpath(agent->path, NULL) ?: string_copy(agent->path));
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        add_word(words, "%s", fixed[i]);
    add_word(words, "--identity=%s", digest_name(&agent->image.identity).text);
    add_word(words, "--upstream-proxy=http://127.0.0.1:%u", trial->service.port);
    add_word(words, "--memory=%" PRIu64, trial->memory);
    add_word(words, "--timeout=%" PRIu64 "ms", (trial->timeout + MILLISECOND - 1) / MILLISECOND);
    if (vetting->plan.base.path)
        add_word(words, "--base=" BASE_NAME);
    if (run->backend)
        add_word(words, "--backend=%s", run->backend);
    if (run->guest)
        add_word(words, "--guest=%s", run->guest);
    for (size_t i = 0; i < grants->count; i++) {
        AUTO_BUFFER struct buffer text = {0};
        grant_put(&text, &grants->items[i]);
        add_word(words, "--grant=%s", buffer_string(&text));
    }
    add_word(words, "--");
    for (size_t i = 0; i < run->arguments.count; i++)
        add_word(words, "%s", run->arguments.items[i]);
}

static bool read_receipts(struct trial *trial, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!read_back(trial, "evidence/" WITNESS_RECEIPTS_FILE, &text, error))
        return false;
    trial->receipts = json_new_array();
    for (struct reader lines = reader_of(buffer_span(&text)); !reader_done(&lines);) {
        cJSON *payload = receipt_peek(reader_until(&lines, '\n'), error);
        if (payload)
            json_add(trial->receipts, NULL, payload);
        trial->exit = json_string_is(payload, "type", RECEIPT_EXIT) ? payload : NULL;
    }
    return true;
}

static bool verify_log(struct trial *trial, struct error *error)
{
    AUTO_BUFFER struct buffer key = {0};
    AUTO_FREE char *key_path = string_format("%s/host.jwks", trial->folder);
    int status;
    if (!ask_rvm(trial, "key show", &status, &key, error) ||
        !file_replace_unsynced(key_path, buffer_span(&key), PRIVATE, error) ||
        !ask_rvm(trial, "witness verify evidence --key host.jwks", &status, &trial->log_fault,
                 error))
        return false;
    if (status == 0)
        buffer_truncate(&trial->log_fault, 0);
    else
        buffer_put_string(&trial->log_fault, " (it is not valid)");
    return true;
}

bool trial_run(struct trial *trial, const struct vetting *vetting, const char *scratch,
               struct error *error)
{
    const struct container *base = &vetting->plan.base;
    trial->folder = string_format("%s/run", scratch);
    AUTO_FREE char *input = string_format("%s/in", trial->folder);
    AUTO_GRANTS struct grants grants = {0};
    if (!file_remove_tree(trial->folder, error) ||
        !file_make_folders(trial->folder, PRIVATE, error) ||
        !file_replace_unsynced(input, buffer_span(&vetting->settings->input), PRIVATE, error) ||
        (base->path && !install_base(trial, base, error)) ||
        !service_open(&trial->service, error) || !choose_grants(&grants, trial, vetting, error) ||
        !survey(&trial->before, &grants, error))
        return false;

    AUTO_WORDS struct string_list words = {0};
    AUTO_BUFFER struct buffer result = {0};
    put_command(&words, trial, vetting, &grants);
    int status;
    if (!run_rvm(trial, &words, &status, error) || !read_back(trial, "out", &result, error) ||
        !read_back(trial, "err", &trial->complaint, error))
        return false;
    trial->result = json_parse(buffer_span(&result), error);
    if (!trial->result || json_string_is(trial->result, "status", "refused"))
        return true;
    return survey(&trial->after, &grants, error) && read_receipts(trial, error) &&
           verify_log(trial, error);
}
