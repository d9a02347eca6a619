#include "partition/console.h"

#include "partition/partition.h"

bool console_check_guest(const char *guest, struct error *error)
{
    return strcmp(guest, "linux") == 0 ||
           fail(error, ERROR_USAGE,
                "-t: the %s guest has no terminals; run the agent with --guest linux, or leave -t "
                "out",
                guest);
}

/* Under -d, --json and --events nobody sees what is typed, so Ctrl-C stays the operator's. */
bool console_claim(struct partition *partition, struct error *error)
{
    const struct run_options *options = partition->options;
    return !options->tty || options->detach || options->json || options->events ||
           terminal_claim_keys(&partition->terminal, error);
}

static void on_resize(struct terminal *terminal, struct frame_window window)
{
    broker_resize(CONTAINER_OF(terminal, struct partition, terminal)->broker, window);
}

bool console_start(struct partition *partition, struct error *error)
{
    partition->terminal.resized = on_resize;
    return !partition->options->tty || partition->options->detach ||
           terminal_start(&partition->terminal, &partition->loop, error);
}

void console_close(struct partition *partition)
{
    const char *status = partition->ending.status;
    terminal_close(&partition->terminal,
                   strcmp(status, "exited") != 0 && strcmp(status, "refused") != 0);
}
