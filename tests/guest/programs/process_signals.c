/* Handlers, masks, faults, alternate stacks and interrupted calls. */
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "report.h"

static volatile sig_atomic_t count;
static siginfo_t last;
static sigjmp_buf recovery;
static char alternate[65536];
static int ends[2];

static void note(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    last = *info;
    count++;
}

static void escape(int number, siginfo_t *info, void *context)
{
    note(number, info, context);
    siglongjmp(recovery, 1);
}

static void feed_pipe(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    count = write(ends[1], "x", 1) == 1;
}

static void masks(void)
{
    handle(SIGUSR1, note, 0);
    handle(SIGRTMIN, note, 0);
    mask(SIG_BLOCK, SIGUSR1);
    mask(SIG_BLOCK, SIGRTMIN);
    for (int i = 0; i < 3; i++) {
        kill(getpid(), SIGUSR1);
        sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = i});
    }
    sigset_t set;
    sigpending(&set);
    SHOW(sigismember(&set, SIGUSR1) + count);
    mask(SIG_UNBLOCK, SIGUSR1);
    SHOW(count * 10 + (last.si_pid == getpid()));
    SHOW(sigwaitinfo(&set, &last) == SIGRTMIN && last.si_value.sival_int == 0);
    sigemptyset(&set);
    SHOW(sigsuspend(&set));
    sigprocmask(SIG_BLOCK, NULL, &set);
    SHOW(sigismember(&set, SIGRTMIN));
    mask(SIG_UNBLOCK, SIGRTMIN);
    SHOW(count * 10 + last.si_value.sival_int);
    SHOW(sigtimedwait(&set, NULL, &(struct timespec){0, 1000000}));
    SHOW(sigaction(SIGKILL, &(struct sigaction){.sa_handler = SIG_IGN}, NULL));
    handle(SIGUSR2, note, SA_RESETHAND);
    raise(SIGUSR2);
    SHOW(signal(SIGUSR2, SIG_IGN) == SIG_DFL);
}

static volatile char *target;
static volatile int zero;

static void write_target(void)
{
    *target = 1;
}

static void jump_to_target(void)
{
    ((void (*)(void))target)();
}

static void divide(void)
{
    zero = count / zero;
}

static void illegal(void)
{
    __asm__ volatile("ud2");
}

static void breakpoint(void)
{
    __asm__ volatile("int3");
}

static void privileged(void)
{
    __asm__ volatile("hlt");
}

static void overflow(void)
{
    volatile char frame[1024];
    frame[0] = 1;
    if (!zero)
        overflow();
    frame[1] = frame[0];
}

static int fault_of(void (*body)(void))
{
    last.si_signo = 0;
    if (!sigsetjmp(recovery, 1))
        body();
    return last.si_signo * 1000 + last.si_code;
}

static void faults(void)
{
    SHOW(in_child(write_target));
    SHOW(in_child(overflow));
    SHOW(in_child(abort));
    SHOW(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL));
    const int numbers[] = {SIGSEGV, SIGFPE, SIGILL, SIGTRAP};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        handle(numbers[i], escape, SA_ONSTACK);
    SHOW(fault_of(write_target));
    SHOW(fault_of(jump_to_target));
    target = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    SHOW(fault_of(write_target));
    SHOW(last.si_addr == target);
    SHOW(fault_of(jump_to_target));
    SHOW(fault_of(divide));
    SHOW(fault_of(illegal));
    SHOW(fault_of(breakpoint));
    SHOW(fault_of(privileged));
    SHOW(fault_of(overflow) / 1000);
}

static void tick_every(long microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static void interrupted_calls(void)
{
    char byte;
    struct timespec left;
    SHOW(pipe(ends));
    handle(SIGALRM, note, 0);
    tick_every(5000);
    SHOW(read(ends[0], &byte, 1));
    handle(SIGALRM, feed_pipe, SA_RESTART);
    SHOW(read(ends[0], &byte, 1));
    SHOW(nanosleep(&(struct timespec){100, 0}, &left));
    SHOW(left.tv_sec > 50);
    tick_every(0);
    close(ends[0]);
    handle(SIGPIPE, note, 0);
    SHOW(write(ends[1], "x", 1));
    SHOW(last.si_signo);
}

static void spoil_registers(int number, siginfo_t *info, void *context)
{
    note(number, info, context);
    __asm__ volatile("pcmpeqd %%xmm0, %%xmm0; pcmpeqd %%xmm1, %%xmm1" ::: "xmm0", "xmm1");
}

/* A handler that comes between any two instructions leaves every register as it was. */
static void registers_survive(void)
{
    handle(SIGALRM, spoil_registers, 0);
    count = 0;
    tick_every(2000);
    double sum = 0;
    long steps = 0;
    for (; count < 20; steps++)
        sum += 0.5;
    tick_every(0);
    SHOW(sum * 2 == (double)steps);
}

int main(void)
{
    masks();
    SHOW(in_child(faults));
    interrupted_calls();
    registers_survive();
    return 0;
}
