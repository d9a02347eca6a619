#include "guest/micro/host/freeze.h"

#include "guest/micro/fs/fs.h"
#include "guest/micro/fs/grant.h"
#include "guest/micro/host/batch.h"
#include "guest/micro/host/session.h"
#include "guest/micro/ipc/remote.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/scheduler.h"
#include "guest/micro/x86/interrupts.h"

struct described_folder {
    struct link link;
    bool writable;
    char path[];
};

static struct list described;
static bool folders_are_old;

static void forget_described(void)
{
    list_for_each (folder, &described, struct described_folder, link) {
        list_remove(&described, &folder->link);
        heap_free(folder);
    }
}

static void note_folder(const struct frame *frame)
{
    const struct frame_folder *head = (const void *)frame->body;
    size_t length = frame->length - sizeof *head;
    struct described_folder *folder = heap_new(sizeof *folder + length + 1);
    folder->writable = head->flags & FRAME_FOLDER_WRITABLE;
    memcpy(folder->path, head + 1, length);
    list_append(&described, &folder->link);
}

static struct described_folder *find_described(const struct grant *grant)
{
    list_for_each (folder, &described, struct described_folder, link) {
        if (strcmp(folder->path, grant->session.folder) == 0)
            return folder;
    }
    return NULL;
}

/* The session itself acts on the clock, the seed and the loopback addresses. */
static struct frame_wake receive_description(void)
{
    struct frame_wake wake = {0};
    AUTO(frame_release) struct frame frame = {0};
    while (session_next_launch_frame(&frame)) {
        if (frame.type == FRAME_WAKE)
            memcpy(&wake, frame.body, min_of(frame.length, sizeof wake));
        else if (frame.type == FRAME_FOLDER)
            note_folder(&frame);
    }
    return wake;
}

static void wake(uint64_t stopped_at)
{
    time_continue_from(stopped_at);
    interrupts_forget_timer();
    remote_forget_loopbacks();
    forget_described();
    session_reopen();
    struct frame_wake how = receive_description();
    if (how.flags & FRAME_WAKE_FORK)
        backlog_release(&entry_session.kept_input);
    grants_wake();
    folders_are_old = true;
}

static int keep_input(struct session *session, uint64_t sent)
{
    int result = backlog_fill(&session->kept_input, session->input, sent - session->input_taken);
    if (result == 0)
        session->input_taken = sent;
    return result;
}

void freeze_serve(const struct frame_quiesce *order)
{
    batch_flush();
    grants_flush();
    int result = keep_input(&entry_session, order->input_bytes);
    scheduler_account();
    /* Under PVM the agent may use vector registers that KVM does not list, and would not save. */
    cpu_context_save(&current->context);
    uint64_t stopped_at = time_monotonic();
    if (!session_quiesce(&(struct frame_quiesced){order->round, (uint64_t)-result}))
        wake(stopped_at);
    cpu_context_load(&current->context);
    scheduler_excuse();
}

void freeze_change_folders(void)
{
    if (!folders_are_old)
        return;
    folders_are_old = false;
    list_for_each (grant, &all_grants, struct grant, link) {
        AUTO_FREE struct described_folder *folder = find_described(grant);
        if (folder) {
            grant->writable = folder->writable;
            list_remove(&described, &folder->link);
        } else {
            fs_remove_folder(grant);
        }
    }
    list_for_each (folder, &described, struct described_folder, link) {
        remote_reserve_connection();
        fs_add_folder(folder->path, folder->path, folder->writable);
    }
    forget_described();
}
