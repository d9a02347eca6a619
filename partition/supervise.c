#include "partition/supervise.h"

#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "partition/channel.h"
#include "partition/signals.h"
#include "support/clock.h"

/* A session that breaks off is usually a VM that has died, and the VMM is about to say how. */
#define LAST_WORD_WAIT (2 * SECOND)
/* Besides one for each folder: the session, and standard input. */
#define FIRST_CONNECTIONS 2
#define TRIM_INTERVAL SECOND

void supervise_end(struct partition *partition, struct ending ending)
{
    if (!partition->ended)
        partition->ending = ending;
    partition->ended = true;
}

/* What the guest sent before its VM stopped is still served, and may hold a proper exit. */
static void end_if_drained(struct partition *partition)
{
    if (partition->vmm_stopped && (partition->session_over || partition->connections == 0))
        supervise_end(partition, partition->vmm_ending);
}

static void stop_vmm(struct partition *partition, const char *reason, const char *message)
{
    partition->vmm_stopped = true;
    partition->vmm_ending = ending_failed(reason, message);
    loop_unwatch(&partition->loop, &partition->vmm_events);
    vmm_kill(&partition->machine.vmm);
    end_if_drained(partition);
}

static bool offer_sockets(struct partition *partition, size_t wanted, struct error *error)
{
    struct vmm *vmm = &partition->machine.vmm;
    while (vmm->spare_sockets < wanted && partition->connections < BROKER_MAX_CONNECTIONS) {
        int socket = vmm_offer_socket(vmm, error);
        if (socket < 0 || !broker_adopt(partition->broker, socket, error))
            return false;
        partition->connections++;
    }
    return true;
}

/* A VMM that has just died takes no socket either, and its own account is the better one. */
static void fail_unless_explained(struct partition *partition, const char *reason,
                                  const char *message)
{
    partition->vmm_ending = ending_failed(reason, message);
    loop_arm(&partition->loop, &partition->last_word, clock_monotonic() + LAST_WORD_WAIT);
}

static void on_no_last_word(struct timer *timer)
{
    struct partition *partition = CONTAINER_OF(timer, struct partition, last_word);
    if (!partition->vmm_stopped)
        supervise_end(partition, partition->vmm_ending);
}

static void keep_a_socket_spare(struct partition *partition)
{
    struct error error;
    if (!partition->vmm_stopped && !partition->session_over && !offer_sockets(partition, 1, &error))
        fail_unless_explained(partition, "host_fault", error.text);
}

/* One event a turn, so that a VMM that never stops talking cannot starve the timers. */
static void on_vmm_event(struct watch *watch, uint32_t events)
{
    (void)events;
    struct partition *partition = CONTAINER_OF(watch, struct partition, vmm_events);
    struct vmm_event event;
    struct error error;
    if (!vmm_next_event(&partition->machine.vmm, VMM_POLL, &event, &error))
        stop_vmm(partition, "protocol_violation", error.text);
    else if (event.kind == VMM_WANTS_SOCKET)
        keep_a_socket_spare(partition);
    else if (event.kind == VMM_LOG)
        notices_kernel_log(&partition->notices, span_of(event.text, event.length));
    else if (event.kind == VMM_SAVED || event.kind == VMM_NOT_SAVED)
        freeze_hear_vmm(partition, &event);
    else if (event.kind == VMM_STOPPED)
        stop_vmm(partition, vmm_stop_name(event.stop), event.text);
    else if (event.kind == VMM_FAILED)
        stop_vmm(partition, "host_fault", event.text);
}

static struct ending ending_of_agent(const struct partition *partition, struct frame_exit exit)
{
    struct ending ending =
        ending_from_guest(exit, partition->plan.arguments.items[0], partition->options->memory);
    bool unexplained = ending.exit_code != 0 && !ending.message[0];
    if (unexplained && partition->notices.missing_call_count)
        ending.reason = "missing_call";
    return ending;
}

static const char *quota_ending(enum reason exhausted)
{
    if (exhausted == REASON_CPU_QUOTA)
        return "cpu_seconds";
    return exhausted == REASON_EVIDENCE_QUOTA ? "evidence_bytes" : "refusals";
}

static void on_session_end(void *owner, const struct broker_end *how)
{
    struct partition *partition = owner;
    partition->session_over = true;
    switch (how->cause) {
    case BROKER_END_EXIT:
        if (how->exit.cause == EXIT_CAUSE_EXITED && how->exit.value && !partition->stop_signal)
            notices_failure(&partition->notices, &partition->plan.agent.manifest.classes,
                            &partition->plan.grants);
        supervise_end(partition, ending_of_agent(partition, how->exit));
        break;
    case BROKER_END_HANGUP:
        if (partition->vmm_stopped)
            end_if_drained(partition);
        else
            fail_unless_explained(partition, "protocol_violation", how->error.text);
        break;
    case BROKER_END_VIOLATION:
        supervise_end(partition, ending_failed("protocol_violation", how->error.text));
        break;
    case BROKER_END_QUOTA:
        supervise_end(partition, ending_of("quota", quota_ending(partition->gate.exhausted),
                                           EXIT_RVM_FAILED, "%s", how->error.text));
        break;
    case BROKER_END_FAILURE:
        supervise_end(partition, ending_failed("supervisor_fault", how->error.text));
        break;
    }
}

static void on_connection_closed(void *owner)
{
    struct partition *partition = owner;
    partition->connections--;
    keep_a_socket_spare(partition);
    end_if_drained(partition);
}

static void on_decision(void *owner, const struct decision_receipt *receipt, uint64_t seq)
{
    struct partition *partition = owner;
    presence_count(&partition->presence, receipt->decision);
    if (receipt->check)
        notices_refusal(&partition->notices, receipt);
    if (partition->options->events)
        feed_add_decision(&partition->feed, receipt, seq);
}

static void on_missing_call(void *owner, uint32_t number)
{
    notices_missing_call(&((struct partition *)owner)->notices, number);
}

static void on_out_of_memory_kill(void *owner, struct span name)
{
    notices_out_of_memory_kill(&((struct partition *)owner)->notices, name);
}

static void on_quiesced(void *owner, int status)
{
    freeze_hear_guest(owner, status);
}

static void on_budget_failure(struct lineage *lineage, const struct error *error)
{
    supervise_end(CONTAINER_OF(lineage, struct partition, lineage),
                  ending_failed("supervisor_fault", error->text));
}

static void on_trouble(void *owner, const char *line)
{
    notices_trouble(&((struct partition *)owner)->notices, line);
}

static void on_timeout(struct timer *timer)
{
    struct partition *partition = CONTAINER_OF(timer, struct partition, timeout);
    supervise_end(
        partition,
        ending_of("timeout", "timeout", EXIT_TIMED_OUT,
                  "the agent timed out after %gs and was ended; give it longer with --timeout",
                  (double)partition->options->timeout / SECOND));
}

static void on_signal(struct watch *watch, uint32_t events)
{
    (void)events;
    struct partition *partition = CONTAINER_OF(watch, struct partition, signals);
    struct signalfd_siginfo received;
    if (read(watch->fd, &received, sizeof received) != sizeof received)
        return;
    uint64_t now = clock_monotonic();
    if (received.ssi_signo == SIGUSR1 || received.ssi_signo == SIGUSR2) {
        broker_signal(partition->broker, (int)received.ssi_signo);
    } else if (!partition->stop_signal) {
        lifecycle_stop(partition, (int)received.ssi_signo, LIFECYCLE_GRACE);
    } else if (now - partition->stop_time > SIGNALS_ECHO) {
        lifecycle_force(partition, "at the second signal");
    }
}

bool supervise_prepare(struct partition *partition, struct error *error)
{
    static const struct broker_events events = {
        .ended = on_session_end,
        .connection_closed = on_connection_closed,
        .decided = on_decision,
        .missing_call = on_missing_call,
        .out_of_memory_kill = on_out_of_memory_kill,
        .quiesced = on_quiesced,
        .trouble = on_trouble,
    };
    partition->lineage.on_failure = on_budget_failure;
    partition->timeout.expired = on_timeout;
    partition->last_word.expired = on_no_last_word;
    partition->vmm_events = (struct watch){partition->machine.vmm.control, on_vmm_event, 0};

    int signals = signals_open(error);
    if (signals < 0)
        return false;
    partition->signals = (struct watch){signals, on_signal, 0};

    struct loop *loop = &partition->loop;
    return loop_open(loop, error) && loop_watch(loop, &partition->signals, EPOLLIN, error) &&
           loop_watch(loop, &partition->vmm_events, EPOLLIN, error) &&
           channel_open(partition, &events, error);
}

static bool start(struct partition *partition, struct error *error)
{
    size_t sockets = FIRST_CONNECTIONS + partition->folder_count + 1;
    uint64_t timeout = partition->options->timeout;
    if (timeout)
        loop_arm(&partition->loop, &partition->timeout, clock_monotonic() + timeout);
    if (partition->options->quotas.chosen[QUOTA_CPU_SECONDS] &&
        !cpu_meter_start(&partition->cpu, &partition->loop, partition->broker,
                         &partition->machine.vmm, error))
        return false;
    if (partition->options->events) {
        AUTO_JSON cJSON *about = partition_describe(partition);
        feed_add(&partition->feed, "start", about);
        feed_attach(&partition->feed, partition->broker);
    }
    for (size_t i = 0; i < partition->gate.capability_count; i++)
        partition->machine.vmm.expects_bulk |=
            partition->gate.capabilities[i].class == CLASS_NETWORK;
    return offer_sockets(partition, size_min(sockets, VMM_MAX_SPARE_SOCKETS), error) &&
           machine_start(&partition->machine, &partition->plan, error);
}

/*
 * Large buffers come and go at ever new places in the heap, whose pages would all stay resident in
 * the end. This is no timer, so that an idle partition still wakes for nothing.
 */
static void return_free_pages(uint64_t *due)
{
    uint64_t now = clock_monotonic();
    if (now < *due)
        return;
    malloc_trim(0);
    *due = now + TRIM_INTERVAL;
}

void supervise_run(struct partition *partition)
{
    struct error error;
    bool healthy = start(partition, &error);
    if (healthy)
        presence_begin(partition);
    uint64_t trim_due = clock_monotonic() + TRIM_INTERVAL;
    while (healthy && !partition->ended) {
        return_free_pages(&trim_due);
        healthy = loop_turn(&partition->loop, &error);
    }
    if (!healthy)
        supervise_end(partition, ending_failed("supervisor_fault", error.text));
    feed_detach(&partition->feed);
}
