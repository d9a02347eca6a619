#include "partition/freeze.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "broker/quiesce.h"
#include "partition/partition.h"
#include "support/clock.h"

#define QUIESCE_TIME (5 * SECOND)
/* A VMM that is slower than this has hung. */
#define LEAST_SAVING_TIME (30 * SECOND)
#define SAVING_TIME_A_MIB (20 * MILLISECOND)

static void answer_requests(struct freeze *freeze, const struct error *error)
{
    while (freeze->requests) {
        struct freeze_request *request = freeze->requests;
        freeze->requests = request->next;
        /* An earlier one may have let the agent go on, and has then failed the rest. */
        request->done(request, error ? NULL : &freeze->snapshot, error);
    }
}

static void fail_requests(struct freeze *freeze, const char *why)
{
    struct error error;
    error_set(&error, ERROR_IO, "%s", why);
    answer_requests(freeze, &error);
}

static void pause_machine(struct partition *partition)
{
    loop_disarm(&partition->loop, &partition->freeze.deadline);
    vmm_pause(&partition->machine.vmm);
    partition->freeze.phase = FREEZE_FROZEN;
}

static void on_quiescing_over(struct timer *timer)
{
    struct partition *partition = CONTAINER_OF(timer, struct partition, freeze.deadline);
    pause_machine(partition);
    partition->freeze.frozen(partition);
}

void freeze_begin(struct partition *partition, void (*frozen)(struct partition *partition))
{
    struct freeze *freeze = &partition->freeze;
    INVARIANT(freeze->phase == FREEZE_RUNNING);
    freeze->phase = FREEZE_QUIESCING;
    freeze->frozen = frozen;
    freeze->quiesced = false;
    error_set(
        &freeze->obstacle, ERROR_TARGET,
        "its guest did not stand still when it was suspended; see that its output is read and "
        "that it waits for no approval, then resume and suspend it again");
    broker_quiesce(partition->broker);
    freeze->deadline.expired = on_quiescing_over;
    loop_arm(&partition->loop, &freeze->deadline, clock_monotonic() + QUIESCE_TIME);
}

void freeze_hear_guest(struct partition *partition, int status)
{
    struct freeze *freeze = &partition->freeze;
    if (freeze->phase != FREEZE_QUIESCING)
        return;
    freeze->quiesced = status == 0;
    errno = status;
    if (status != 0)
        error_set_errno(&freeze->obstacle, "its guest could not make itself ready");
    /* The owner is not called from within the broker. */
    loop_arm(&partition->loop, &freeze->deadline, 0);
}

void freeze_end(struct partition *partition)
{
    struct freeze *freeze = &partition->freeze;
    if (freeze->phase == FREEZE_RUNNING)
        return;
    loop_disarm(&partition->loop, &freeze->deadline);
    if (freeze->phase == FREEZE_SAVING)
        fd_release(&freeze->file);
    freeze->phase = FREEZE_RUNNING;
    fail_requests(freeze, "it went on before it was saved");
    snapshot_release(&freeze->snapshot);
    broker_thaw(partition->broker);
    vmm_resume(&partition->machine.vmm);
}

static void on_saving_overdue(struct timer *timer)
{
    struct partition *partition = CONTAINER_OF(timer, struct partition, freeze.deadline);
    pause_machine(partition);
    fd_release(&partition->freeze.file);
    fail_requests(&partition->freeze, "its VMM did not save it in time");
}

/* The VMM cannot make it larger, so it takes no more of the host's memory than the guest may. */
static int make_file(uint64_t memory, struct error *error)
{
    AUTO_FD int file = memfd_create("rvm-snapshot", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file >= 0 && ftruncate(file, (off_t)(VMM_MAX_SAVED_STATE + memory)) == 0 &&
        fcntl(file, F_ADD_SEALS, F_SEAL_GROW) == 0)
        return fd_take(&file);
    error_set_errno(error, "cannot get memory for the snapshot");
    return -1;
}

static bool start_saving(struct partition *partition, struct error *error)
{
    struct freeze *freeze = &partition->freeze;
    struct vmm *vmm = &partition->machine.vmm;
    uint64_t memory = partition->options->memory;
    if (vmm->saving)
        return fail(error, ERROR_IO, "its VMM is still busy with an earlier snapshot");
    AUTO_FD int file = make_file(memory, error);
    if (file < 0 || !vmm_save(vmm, file, error))
        return false;
    vmm_resume(vmm);
    freeze->file = fd_take(&file);
    freeze->phase = FREEZE_SAVING;
    freeze->deadline.expired = on_saving_overdue;
    loop_arm(&partition->loop, &freeze->deadline,
             clock_monotonic() + LEAST_SAVING_TIME + memory / MIB * SAVING_TIME_A_MIB);
    return true;
}

static bool check_savable(const struct partition *partition, struct error *error)
{
    const struct freeze *freeze = &partition->freeze;
    if (programs_backend(partition->options) != VMM_BACKEND_KVM)
        return fail(error, ERROR_TARGET, "only the kvm backend can save a machine, and it is on %s",
                    partition->options->backend);
    if (freeze->phase != FREEZE_FROZEN && freeze->phase != FREEZE_SAVING)
        return fail(error, ERROR_USAGE, "it is not suspended");
    if (!freeze->quiesced)
        *error = freeze->obstacle;
    return freeze->quiesced;
}

/* The record is made for each request, since the operator may change a frozen one's limits. */
static bool renew_record(struct partition *partition, struct error *error)
{
    struct snapshot *snapshot = &partition->freeze.snapshot;
    struct image machine = TAKE(snapshot->machine);
    snapshot_release(snapshot);
    snapshot->machine = machine;
    snapshot_put_record(&snapshot->record, partition);
    return snapshot_open(snapshot, error);
}

void freeze_save(struct partition *partition, struct freeze_request *request)
{
    struct freeze *freeze = &partition->freeze;
    struct error error;
    if (freeze->snapshot.machine.bytes.data) {
        bool is_ready = renew_record(partition, &error);
        request->done(request, is_ready ? &freeze->snapshot : NULL, is_ready ? NULL : &error);
    } else if (check_savable(partition, &error) &&
               (freeze->phase == FREEZE_SAVING || start_saving(partition, &error))) {
        request->next = freeze->requests;
        freeze->requests = request;
    } else {
        request->done(request, NULL, &error);
    }
}

static bool make_snapshot(struct partition *partition, const struct vmm_event *event,
                          struct error *error)
{
    struct freeze *freeze = &partition->freeze;
    AUTO_FD int file = fd_take(&freeze->file);
    if (event->kind != VMM_SAVED)
        return fail(error, ERROR_IO, "%s", event->text);
    return lineage_found(&partition->lineage, &partition->id, &partition->gate.quotas,
                         &partition->loop, error) &&
           image_seal(&freeze->snapshot.machine, fd_take(&file), event->saved_size, error) &&
           renew_record(partition, error);
}

void freeze_hear_vmm(struct partition *partition, const struct vmm_event *event)
{
    if (partition->freeze.phase != FREEZE_SAVING)
        return;
    pause_machine(partition);
    struct error error;
    answer_requests(&partition->freeze, make_snapshot(partition, event, &error) ? NULL : &error);
}

void freeze_release(struct partition *partition)
{
    struct freeze *freeze = &partition->freeze;
    if (freeze->phase == FREEZE_SAVING)
        fd_release(&freeze->file);
    freeze->phase = FREEZE_RUNNING;
    fail_requests(freeze, "it ended before it was saved");
    snapshot_release(&freeze->snapshot);
}
