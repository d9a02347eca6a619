/*
 * Renaming. It changes the path by which policy knows a file, so it needs the right to read and to
 * delete what moves and to write where it lands, for a folder and for everything beneath it.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "broker/files/place.h"

#define MAX_REQUESTS 5

struct survey {
    struct call *call;
    size_t entries;
    unsigned depth;
    uint64_t deadline; /* a publisher's policy can make each decision slow, and the loop waits */
};

static struct operation describe_move(const struct call *call, const struct place *from,
                                      const struct place *to, struct request requests[MAX_REQUESTS])
{
    struct operation operation = {
        .name = call->name,
        .requests = requests,
        .source = span_of_string(from->path),
        .target = span_of_string(to->path),
    };
    requests[operation.count++] = place_request(call, from, ACTION_FS_READ);
    /* The new name would show a folder's listing, or let a file's other names be written. */
    if (S_ISDIR(from->status.st_mode))
        requests[operation.count++] = place_request(call, from, ACTION_FS_LIST);
    else if (from->status.st_nlink > 1)
        requests[operation.count++] = place_request(call, from, ACTION_FS_WRITE);
    requests[operation.count++] = place_request(call, from, ACTION_FS_DELETE);
    if (to->fd >= 0)
        requests[operation.count++] = place_request(call, to, ACTION_FS_DELETE);
    requests[operation.count++] = place_request_new(call, to, from->status.st_mode);
    return operation;
}

static int survey_contents(struct survey *survey, const struct place *from, const struct place *to);

/* 0 if `from` and all that it holds may move. A refusal is recorded; an allow is not, yet. */
static int survey_move(struct survey *survey, const struct place *from, const struct place *to)
{
    struct broker *broker = survey->call->files->broker;
    struct request requests[MAX_REQUESTS];
    struct operation operation = describe_move(survey->call, from, to, requests);
    /* Persistent state is judged as a whole, so only its paths' lengths need a survey. */
    struct decision decision = survey->call->mount->folder->granted.keeper
                                   ? (struct decision){.verdict = VERDICT_ALLOW}
                                   : judge_ask(broker, &operation);
    /* An approval is for one request. Told EXDEV, mv copies and deletes, and asks for each. */
    bool takes_approval = decision.approved || decision.verdict == VERDICT_REQUIRE_APPROVAL;
    if (takes_approval && survey->depth > 0)
        return EXDEV;
    if (!takes_approval && decision.verdict != VERDICT_ALLOW)
        return judge_settle(broker, &operation, &decision, NULL);
    if (!S_ISDIR(from->status.st_mode))
        return 0;
    if (place_is_granted(survey->call, from) || place_is_granted(survey->call, to))
        return EBUSY;
    if (survey->depth == FILES_MAX_RENAME_DEPTH)
        return EXDEV;
    survey->depth++;
    int status = survey_contents(survey, from, to);
    survey->depth--;
    return status;
}

static int survey_child(struct survey *survey, const struct place *from, const struct place *to,
                        const char *name)
{
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return 0;
    if (++survey->entries > FILES_MAX_RENAME_ENTRIES || clock_monotonic() > survey->deadline)
        return EXDEV;
    AUTO_PLACE struct place child = PLACE_EMPTY;
    int status = place_of_child(survey->call, from, span_of_string(name), &child);
    if (status || child.fd < 0)
        return status;
    /* A folder replaces only an empty one, so nothing is where its children land. */
    AUTO_PLACE struct place landing = PLACE_EMPTY;
    landing.path = string_format("%s/%s", to->path, name);
    if (strlen(landing.path) > NINEP_MAX_PATH)
        return ENAMETOOLONG;
    return survey_move(survey, &child, &landing);
}

static void listing_release(DIR **listing)
{
    if (*listing)
        closedir(*listing);
}

static int survey_contents(struct survey *survey, const struct place *from, const struct place *to)
{
    AUTO_FD int fd = openat(from->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO(listing_release) DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return errno;
    fd_take(&fd);
    for (;;) {
        errno = 0;
        const struct dirent *item = readdir(listing);
        if (!item)
            return errno;
        int status = survey_child(survey, from, to, item->d_name);
        if (status)
            return status;
    }
}

static bool rename_entry(const struct entry *from, const struct entry *to)
{
    if (!entry_is_unchanged(from) || !entry_is_unchanged(to))
        return false;
    /* Where nothing was judged, nothing may be replaced. Not every filesystem can promise that. */
    unsigned flags = to->place.fd < 0 ? (unsigned)RENAME_NOREPLACE : 0U;
    if (renameat2(from->folder.fd, entry_name(from), to->folder.fd, entry_name(to), flags) == 0)
        return true;
    return flags && errno == EINVAL &&
           renameat(from->folder.fd, entry_name(from), to->folder.fd, entry_name(to)) == 0;
}

static int move(struct call *call, const struct entry *from, uint32_t folder, struct span name)
{
    if (from->place.fd < 0)
        return ENOENT;
    AUTO_ENTRY struct entry to = ENTRY_EMPTY;
    int status = entry_in_fid(call, fid_find(call->mount, folder), name, &to);
    if (!status && S_ISDIR(from->place.status.st_mode)) {
        struct survey survey = {.call = call,
                                .deadline = clock_monotonic() + FILES_MAX_RENAME_TIME};
        status = survey_move(&survey, &from->place, &to.place);
    }
    if (status)
        return status;

    struct request requests[MAX_REQUESTS];
    struct operation operation = describe_move(call, &from->place, &to.place, requests);
    uint64_t seq;
    status = call_judge(call, &operation, &seq);
    if (status)
        return status;
    if (!rename_entry(from, &to))
        return judge_failure(call->files->broker, seq);
    fid_follow_rename(call->mount, from->place.path, to.place.path);
    return 0;
}

int serve_renameat(struct call *call)
{
    struct span old_name = call_take_string(call);
    uint32_t folder = reader_u32(&call->fields);
    struct span name = call_take_string(call);
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    AUTO_ENTRY struct entry from = ENTRY_EMPTY;
    int status = entry_in_fid(call, call->fid, old_name, &from);
    return status ? status : move(call, &from, folder, name);
}

int serve_rename(struct call *call)
{
    uint32_t folder = reader_u32(&call->fields);
    struct span name = call_take_string(call);
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    AUTO_ENTRY struct entry from = ENTRY_EMPTY;
    int status = entry_of_fid(call, call->fid, &from);
    return status ? status : move(call, &from, folder, name);
}
