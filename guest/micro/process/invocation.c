#include "guest/micro/process/invocation.h"

#include <limits.h>

#include "guest/micro/fs/fs.h"
#include "guest/micro/memory/heap.h"

int invocation_add(struct invocation *invocation, const struct frame *frame)
{
    if (frame->type == FRAME_ARGUMENT)
        return strings_add(&invocation->arguments, frame->body, frame->length);
    if (frame->type == FRAME_ENVIRONMENT)
        return strings_add(&invocation->environment, frame->body, frame->length);
    if (frame->type == FRAME_WORKDIR)
        invocation->workdir = heap_string(frame->body, frame->length);
    return 0;
}

static const char *search_path(const struct strings *environment)
{
    for (size_t at = 0; at < environment->length; at += strlen(environment->bytes + at) + 1) {
        if (strncmp(environment->bytes + at, "PATH=", strlen("PATH=")) == 0)
            return environment->bytes + at + strlen("PATH=");
    }
    return "";
}

int invocation_execute(struct invocation *invocation)
{
    struct strings *arguments = &invocation->arguments;
    if (arguments->count == 0)
        return -ENOENT;
    AUTO_FREE char *name = heap_string(arguments->bytes, strlen(arguments->bytes));
    if (strchr(name, '/'))
        return exec_program(AT_FDCWD, name, 0, arguments, &invocation->environment);

    int result = -ENOENT;
    AUTO_FREE char *path = heap_new(PATH_MAX);
    for (const char *folder = search_path(&invocation->environment); *folder;) {
        const char *end = strchrnul(folder, ':');
        format(path, PATH_MAX, "%.*s%s%s", (int)(end - folder), folder, end > folder ? "/" : "",
               name);
        AUTO_FILE struct file *file = NULL;
        int opened = fs_open_program(AT_FDCWD, path, 0, &file);
        if (opened == 0)
            return exec_program(AT_FDCWD, path, 0, arguments, &invocation->environment);
        if (opened == -EACCES)
            result = opened;
        folder = *end ? end + 1 : end;
    }
    return result;
}

void invocation_release(struct invocation *invocation)
{
    strings_release(&invocation->arguments);
    strings_release(&invocation->environment);
    heap_free(invocation->workdir);
}
