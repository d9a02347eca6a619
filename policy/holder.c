#include "policy/holder.h"

#include <sys/mman.h>
#include <unistd.h>

#include "support/file.h"

#define FILE_NAME "a holder's policies"
/* One file's room to spare is for the names. */
#define MAX_SIZE ((POLICY_MAX_FILES + 1) * POLICY_MAX_FILE_SIZE)

void holder_release(struct holder *holder)
{
    policy_set_release(&holder->policies);
    holder->agent = (struct agent){0};
}

int holder_write(const struct agent *agent, const struct policy_set *policies, struct error *error)
{
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_put(&bytes, span_of(agent->identity.bytes, DIGEST_SIZE));
    const char *const attributes[] = {agent->name, agent->version, agent->publisher};
    for (size_t i = 0; i < COUNT_OF(attributes); i++)
        buffer_put_counted(&bytes, span_of_string(attributes[i] ? attributes[i] : ""));
    for (size_t i = 0; i < policies->count; i++) {
        buffer_put_u8(&bytes, (uint8_t)policies->files[i].author);
        buffer_put_counted(&bytes, span_of_string(policies->files[i].name));
        buffer_put_counted(&bytes, policies->files[i].stored);
    }
    AUTO_FD int fd = memfd_create("rvm-holder", MFD_CLOEXEC);
    if (fd >= 0 && !file_write_fd(fd, FILE_NAME, buffer_span(&bytes), error))
        return -1;
    if (fd < 0 || lseek(fd, 0, SEEK_SET) < 0) {
        error_set_errno(error, "cannot make a file for " FILE_NAME);
        return -1;
    }
    return fd_take(&fd);
}

bool holder_read(struct holder *holder, int fd, struct error *error)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (!file_read_fd(fd, FILE_NAME, MAX_SIZE, &bytes, error))
        return false;
    struct policy_set *set = &holder->policies;
    struct reader reader = reader_of(buffer_span(&bytes));
    reader_copy(&reader, holder->agent.identity.bytes, DIGEST_SIZE);
    holder->agent.name = arena_string(&set->arena, reader_take_counted(&reader));
    holder->agent.version = arena_string(&set->arena, reader_take_counted(&reader));
    holder->agent.publisher = arena_string(&set->arena, reader_take_counted(&reader));
    while (!reader_done(&reader)) {
        enum policy_author author = reader_u8(&reader);
        const char *name = arena_string(&set->arena, reader_take_counted(&reader));
        struct span stored = reader_take_counted(&reader);
        if (reader.failed || author > POLICY_PUBLISHER || set->count == POLICY_MAX_FILES)
            return fail(error, ERROR_POLICY, FILE_NAME " are not in this rvm's form");
        if (!policy_set_add_named(set, author, name, name, stored, error))
            return false;
    }
    return true;
}

struct policy_answer holders_judge(const struct request *request, struct policy_answer answer)
{
    /* A longer chain fails its proof. */
    const struct capability *link = request->capability;
    for (size_t i = 0; link && i < CAPABILITY_MAX_CHAIN; i++, link = link->parent) {
        if (!link->holder || reason_check(answer.reason) == CHECK_POLICY)
            continue;
        struct policy_answer own =
            policy_set_judge(&link->holder->policies, &link->holder->agent, request);
        if (reason_check(own.reason) == CHECK_POLICY)
            answer = (struct policy_answer){REASON_HOLDER_POLICY, own.rule};
        else if (answer.reason == REASON_ALLOWED && own.reason != REASON_ALLOWED)
            answer = own;
    }
    return answer;
}
