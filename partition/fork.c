/* The answer's descriptors are sealed memory, and its body has the summary of each in turn. */
#include "partition/fork.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "attest/position.h"
#include "broker/judge.h"
#include "partition/partition.h"

enum loan {
    LOAN_MACHINE,
    LOAN_RECORD, /* too long for a packet */
    LOAN_CONTAINER,
    LOAN_BASE, /* if there is one */
};

struct fork_request {
    struct freeze_request saving;
    struct partition *partition;
    int caller;
};

static bool lend(struct packet *answer, const struct image *image, struct error *error)
{
    int copy = fcntl(image->fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return fail_errno(error, "cannot lend its memory");
    packet_add_fd(answer, copy);
    image_put_summary(&answer->body, image);
    return true;
}

/* The child's launch receipt names this one, which joins the two logs into one history. */
static bool witness_fork(struct partition *partition, const struct snapshot *snapshot, cJSON *head,
                         struct error *error)
{
    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "snapshot", digest_name(&snapshot->machine.identity).text);
    if (!judge_lifecycle(partition->broker, "fork", details))
        return fail(error, ERROR_IO, "its log cannot be written");
    struct log_position position = witness_position(partition->witness);
    position_add(json_add_object(head, "details"), "log", &position);
    return true;
}

static bool send_loan(struct partition *partition, const struct snapshot *snapshot, int caller,
                      struct error *error)
{
    const struct plan *plan = &partition->plan;
    AUTO_PACKET struct packet answer = {.head = json_new_object()};
    AUTO(image_release) struct image record = {0};
    if (!image_copy(&record, buffer_span(&snapshot->record), error) ||
        !lend(&answer, &snapshot->machine, error) || !lend(&answer, &record, error) ||
        !lend(&answer, &plan->agent.image, error) ||
        (plan->base.path && !lend(&answer, &plan->base.image, error)) ||
        !witness_fork(partition, snapshot, answer.head, error))
        return false;
    errno = packet_send(caller, &answer);
    return errno == 0 || fail_errno(error, "cannot lend its memory");
}

static void on_saved(struct freeze_request *saving, const struct snapshot *snapshot,
                     const struct error *cause)
{
    AUTO_FREE struct fork_request *request = CONTAINER_OF(saving, struct fork_request, saving);
    AUTO_FD int caller = request->caller;
    struct error error;
    if (!snapshot || !send_loan(request->partition, snapshot, caller, &error))
        control_refuse(caller, EIO, "cannot fork %s: %s", partition_name(request->partition),
                       snapshot ? error.text : cause->text);
}

void answer_fork(struct partition *partition, struct control_request *request)
{
    if (partition->plan.boot.guest != VMM_GUEST_MICRO) {
        control_refuse(request->socket, ENOTSUP,
                       "cannot fork %s: only the micro guest forks; use 'rvm checkpoint' and 'rvm "
                       "restore'",
                       partition_name(partition));
        return;
    }
    struct fork_request *fork = memory_new(1, sizeof *fork);
    *fork = (struct fork_request){{.done = on_saved}, partition, fd_take(&request->socket)};
    freeze_save(partition, &fork->saving);
}

static bool borrow(struct image *image, struct packet *answer, enum loan loan,
                   struct reader *summaries, struct error *error)
{
    return image_adopt(image, packet_take_fd(answer, loan), summaries, error) ||
           fail_within(error, "what the parent lent");
}

bool fork_receive(struct packet *answer, struct snapshot *snapshot, struct origin *origin,
                  struct error *error)
{
    struct reader summaries = reader_of(buffer_span(&answer->body));
    AUTO(image_release) struct image record = {0};
    *origin = (struct origin){snapshot, true, .details = json_get(answer->head, "details")};
    if (!borrow(&snapshot->machine, answer, LOAN_MACHINE, &summaries, error) ||
        !borrow(&record, answer, LOAN_RECORD, &summaries, error) ||
        !borrow(&origin->container, answer, LOAN_CONTAINER, &summaries, error) ||
        (!reader_done(&summaries) && !borrow(&origin->base, answer, LOAN_BASE, &summaries, error)))
        return false;
    buffer_put(&snapshot->record, record.bytes);
    return snapshot_open(snapshot, error);
}
