/* rvm terminate, rvm wait, rvm rm */
#include <errno.h>

#include "cli/manage.h"
#include "partition/lifecycle.h"
#include "support/text.h"

static const char terminate_help[] =
    "Usage: rvm terminate ID... [-t 10s] [--json]\n"
    "       rvm terminate --all\n\n"
    "Sends the agent SIGTERM, and ends its partition if it has not exited in time. A suspended "
    "one\n"
    "ends at once. Returns when the VM is gone and the log is closed.\n\n"
    "  -t, --time 10s   how long the agent has; 0 ends it at once\n"
    "  -a, --all        every partition that is running\n"
    "  -i, --ignore     it is no error if there is no such partition\n"
    "  --json           print how each ended\n";

static const char wait_help[] = "Usage: rvm wait ID... [--json]\n\n"
                                "Waits until each partition has ended, and prints the exit status "
                                "that 'rvm run' would have.\n\n"
                                "  -i, --ignore   it is no error if there is no such partition\n"
                                "  --json         print how each ended\n";

static const char rm_help[] =
    "Usage: rvm rm ID... [-f] [--json]\n"
    "       rvm rm --all\n\n"
    "Forgets a partition that has ended: its name, its stored output and its line in 'rvm ps -a'.\n"
    "Its evidence is kept.\n\n"
    "  -f, --force    end it first, at once; and go on if its log cannot be closed\n"
    "  -a, --all      every partition\n"
    "  -i, --ignore   it is no error if there is no such partition\n"
    "  --json         print how each ended\n";

struct ender {
    struct management management;
    const char *time;
    uint64_t grace;
    bool force;
};

static struct ender *ender_of(struct management *management)
{
    return CONTAINER_OF(management, struct ender, management);
}

static bool read_grace(struct management *management, struct error *error)
{
    struct ender *ender = ender_of(management);
    return !ender->time || text_parse_duration(ender->time, &ender->grace, error) ||
           fail_within(error, "--time");
}

static bool terminate(struct management *management, struct target *target, struct error *error)
{
    return manage_terminate(&target->record, ender_of(management)->grace, error);
}

static bool await_end(struct management *management, struct target *target, struct error *error)
{
    (void)management;
    record_await(&target->record);
    return record_settle(&target->record, error);
}

int verb_terminate(int argc, char **argv)
{
    struct ender ender = {{.prepare = read_grace, .begin = terminate, .finish = await_end},
                          .grace = LIFECYCLE_GRACE};
    const struct command command = {
        .help = terminate_help,
        .options = {{"time", .value = &ender.time, .letter = 't'},
                    {"all", .flag = &ender.management.all, .letter = 'a'},
                    {"ignore", .flag = &ender.management.ignores_missing, .letter = 'i'}},
        .max_operands = SIZE_MAX,
    };
    return manage_main(&command, &ender.management, argc, argv);
}

int verb_wait(int argc, char **argv)
{
    struct management management = {.finish = await_end, .prints_exit_code = true};
    const struct command command = {
        .help = wait_help,
        .options = {{"ignore", .flag = &management.ignores_missing, .letter = 'i'}},
        .max_operands = SIZE_MAX,
    };
    return manage_main(&command, &management, argc, argv);
}

static bool clear_way(struct management *management, struct target *target, struct error *error)
{
    if (ender_of(management)->force)
        return manage_terminate(&target->record, 0, error);
    return !record_is_live(&target->record) ||
           fail(error, ERROR_USAGE, "the partition %s has not ended; terminate it first, or add -f",
                target->who);
}

static bool forget(struct management *management, struct target *target, struct error *error)
{
    if (!await_end(management, target, error)) {
        /* Without its record, nothing would close the log later. */
        if (error->kind != ERROR_NOT_FOUND && !ender_of(management)->force)
            return fail_advising(error, "add -f to leave it open");
        cli_complain(error);
    }
    return record_remove(&target->record, error);
}

int verb_rm(int argc, char **argv)
{
    struct ender ender = {
        .management = {.begin = clear_way, .finish = forget, .wants_ended = true}};
    const struct command command = {
        .help = rm_help,
        .options = {{"force", .flag = &ender.force, .letter = 'f'},
                    {"all", .flag = &ender.management.all, .letter = 'a'},
                    {"ignore", .flag = &ender.management.ignores_missing, .letter = 'i'}},
        .max_operands = SIZE_MAX,
    };
    return manage_main(&command, &ender.management, argc, argv);
}
