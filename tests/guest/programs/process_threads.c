/* Threads: futexes, preemption, thread-local and vector state, and how a threaded process ends. */
#include <fenv.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "report.h"

#define THREADS 8

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static long turn;
static atomic_long spinning_turn;
static _Thread_local long mine;

static void *take_turns(void *argument)
{
    mine = (long)argument;
    pthread_mutex_lock(&lock);
    for (int round = 0; round < 50; round++) {
        while (turn % THREADS != mine)
            pthread_cond_wait(&changed, &lock);
        turn++;
        pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&lock);
    return (void *)mine;
}

/* Makes no system call, so only a timer can hand the CPU on. */
static void *spin_for_turns(void *argument)
{
    mine = (long)argument;
    int rounding = mine % 2 ? FE_UPWARD : FE_DOWNWARD;
    fesetround(rounding);
    double sum = 0;
    long steps = 0;
    for (int round = 0; round < 2; round++) {
        for (; spinning_turn % THREADS != (long)argument; steps++)
            sum += (double)mine;
        spinning_turn++;
    }
    return (void *)(long)(fegetround() == rounding && sum == (double)(steps * mine));
}

static pthread_t start(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, argument) != 0)
        abort();
    return thread;
}

static long join(pthread_t thread)
{
    void *result;
    pthread_join(thread, &result);
    return (long)result;
}

static long run_all(void *(*body)(void *))
{
    pthread_t threads[THREADS];
    long sum = 0;
    for (long i = 0; i < THREADS; i++)
        threads[i] = start(body, (void *)i);
    for (long i = 0; i < THREADS; i++)
        sum += join(threads[i]);
    return sum;
}

static void *sleep_forever(void *argument)
{
    while (!argument)
        pause();
    return NULL;
}

static void *execute(void *argument)
{
    execl("/bin/sh", "sh", "-c", "exit 6", NULL);
    return argument;
}

static void *outlive_main(void *argument)
{
    usleep(20000);
    exit((int)(long)argument);
}

static void execute_from_a_thread(void)
{
    start(sleep_forever, NULL);
    join(start(execute, NULL));
}

static void main_ends_first(void)
{
    start(outlive_main, (void *)8);
    pthread_exit(NULL);
}

static void *die_holding(void *mutex)
{
    return (void *)(long)pthread_mutex_lock(mutex);
}

static void *await_signal(void *set)
{
    int number = 0;
    sigwait(set, &number);
    return (void *)(long)number;
}

static sem_t *shared;

static void post_shared(void)
{
    usleep(10000);
    sem_post(shared);
}

int main(void)
{
    SHOW(run_all(take_turns));
    SHOW(run_all(spin_for_turns));
    SHOW(in_child(execute_from_a_thread));
    SHOW(in_child(main_ends_first));

    pthread_t sleeper = start(sleep_forever, NULL);
    SHOW(pthread_cancel(sleeper));
    SHOW(join(sleeper) == (long)PTHREAD_CANCELED);

    pthread_mutex_t robust;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    SHOW(pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST));
    pthread_mutex_init(&robust, &attributes);
    SHOW(join(start(die_holding, &robust)));
    SHOW(pthread_mutex_lock(&robust));
    pthread_mutex_unlock(&robust);

    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    mask(SIG_BLOCK, SIGUSR1);
    pthread_t listener = start(await_signal, &set);
    kill(getpid(), SIGUSR1);
    SHOW(join(listener));

    shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(shared, 1, 0);
    SHOW(sem_timedwait(shared, &(struct timespec){time(NULL) - 1, 0}));
    if (fork() == 0) {
        post_shared();
        _exit(0);
    }
    SHOW(sem_wait(shared));
    SHOW(status_of(-1));
    start(sleep_forever, NULL);
    return 0;
}
