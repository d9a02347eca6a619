/* rvm-cap attest: a report on this partition, with data of the agent's own in it. */
#include <string.h>
#include <unistd.h>

#include "guest/cap/cap.h"

static size_t read_some(int fd, char *bytes, size_t room)
{
    ssize_t got = read(fd, bytes, room);
    if (got < 0)
        cap_fail("cannot read the %s", fd == STDIN_FILENO ? "data" : "report");
    return (size_t)got;
}

int verb_attest(int count, char **arguments)
{
    static char input[CHANNEL_MAX_BODY + 1];
    if (count > 2)
        cap_fail_usage();
    size_t length = count == 2 ? strlen(arguments[1]) : 0;
    for (size_t got = count == 1; got > 0 && length < sizeof input; length += got)
        got = read_some(STDIN_FILENO, &input[length], sizeof input - length);
    if (length > CHANNEL_MAX_BODY)
        cap_fail("the data has more than %d bytes; give its digest", CHANNEL_MAX_BODY);

    int channel =
        cap_open_with(CHANNEL_ATTEST, count == 2 ? arguments[1] : input, length, "attest");
    while ((length = read_some(channel, input, sizeof input)) > 0)
        cap_write(STDOUT_FILENO, input, length);
    cap_write(STDOUT_FILENO, "\n", 1);
    return 0;
}
