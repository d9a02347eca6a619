/* A target under libFuzzer. scripts/fuzz sets the variables. */
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "tests/fuzz/fuzz.h"

void fuzz_seed(struct span input)
{
    static unsigned count;
    const char *folder = getenv("RVM_FUZZ_SEEDS");
    if (folder)
        fuzz_write(harness_path("%s/%04u", folder, count++), input);
}

/* libFuzzer's own limit is on the wall's clock, so a busy machine would shorten a run unseen. */
static void end_after_cpu_time(time_t seconds)
{
    struct sigevent graceful_exit = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    struct itimerspec when = {.it_value.tv_sec = seconds};
    timer_t timer;
    INVARIANT(timer_create(CLOCK_PROCESS_CPUTIME_ID, &graceful_exit, &timer) == 0);
    INVARIANT(timer_settime(timer, 0, &when, NULL) == 0);
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    fuzz_start();
    const char *seconds = getenv("RVM_FUZZ_SECONDS");
    if (seconds)
        end_after_cpu_time(atol(seconds));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    fuzz_one(span_of(data, length));
    return 0;
}
