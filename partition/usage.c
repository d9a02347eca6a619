#include "partition/usage.h"

#include <time.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

static uint64_t resident_bytes(pid_t pid)
{
    AUTO_FREE char *path = string_format("/proc/%d/statm", pid);
    AUTO_BUFFER struct buffer text = {0};
    struct error gone;
    if (!file_read(path, KIB, &text, &gone))
        return 0;
    struct reader fields = reader_of(buffer_span(&text));
    reader_until(&fields, ' ');
    uint64_t pages;
    return text_parse_u64(reader_until(&fields, ' '), &pages) ? pages * (uint64_t)getpagesize() : 0;
}

void usage_add(struct usage *usage, pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) < 0)
        return;
    usage->cpu += (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
    usage->memory += resident_bytes(pid);
}
