/* The records are those of Documentation/ABI/testing/dev-kmsg. */
#include "guest/linux/run/kills.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define LONGEST_RECORD (8 * KIB)
/* The kernel's own facility, at KERN_ERR. No program can write a record that starts so. */
#define KERNEL_ERROR "3,"
#define BEFORE_ID ": Killed process "
#define BEFORE_NAME " ("
#define AFTER_NAME ") total-vm:"

static struct watch log_watch;
static void (*report)(pid_t id, struct span name);

static void examine(const char *record)
{
    const char *at = strstr(record, BEFORE_ID);
    if (!at || !span_starts_with(span_of_string(record), KERNEL_ERROR))
        return;
    char *name;
    pid_t id = (pid_t)strtol(at + strlen(BEFORE_ID), &name, 10);
    const char *end = strstr(name, AFTER_NAME);
    name += strlen(BEFORE_NAME);
    if (end && end >= name)
        report(id, span_of(name, (size_t)(end - name)));
}

void kills_catch_up(void)
{
    static char record[LONGEST_RECORD];
    for (;;) {
        ssize_t length = read(log_watch.fd, record, sizeof record - 1);
        /* EPIPE says only that older records have been overwritten. */
        if (length < 0 && errno == EPIPE)
            continue;
        if (length <= 0)
            return;
        record[length] = '\0';
        examine(record);
    }
}

static void on_record(struct watch *watch, uint32_t events)
{
    (void)watch, (void)events;
    kills_catch_up();
}

void kills_watch(void (*on_kill)(pid_t id, struct span name))
{
    report = on_kill;
    log_watch.fd = MUST(open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    log_watch.ready = on_record;
    MUST(lseek(log_watch.fd, 0, SEEK_END));
    watch_for(&log_watch, EPOLLIN);
}
