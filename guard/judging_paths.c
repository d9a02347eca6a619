/* Judging paths on the host, which is all of the guard's I/O: it looks, and opens no file. */
#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guard/judging.h"
#include "policy/path.h"

/* A longer path takes more looking up, and counts as several. */
#define USUAL_LENGTH 128
#define MAX_DANGLING_LINKS 8

bool judging_path_exists(struct span path)
{
    struct stat status;
    AUTO_FREE char *name = span_to_string(path);
    return name && lstat(name, &status) == 0;
}

bool judging_path_is_folder(struct span path)
{
    struct stat status;
    AUTO_FREE char *name = span_to_string(path);
    return name && stat(name, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool is_stream(struct span path)
{
    return span_starts_with(path, "/dev/fd/") ||
           word_is_among(path, "/dev/null /dev/zero /dev/tty /dev/stdin /dev/stdout /dev/stderr "
                               "/dev/random /dev/urandom");
}

static bool ask(struct judging *judging, enum action action, struct span path, enum file_kind kind,
                uint64_t links)
{
    return judging_ask(judging,
                       (struct request){.action = action, .file = {path, kind, links, false}});
}

/* What a folder holds is judged by one file in it that has no particular name. */
static bool ask_by_name(struct judging *judging, enum action action, const char *path, bool is_deep)
{
    struct stat status = {0};
    bool exists = (action == ACTION_FS_DELETE ? lstat : stat)(path, &status) == 0;
    enum file_kind kind = !exists || S_ISREG(status.st_mode) ? FILE_KIND_REGULAR
                          : S_ISDIR(status.st_mode)          ? FILE_KIND_FOLDER
                          : S_ISLNK(status.st_mode)          ? FILE_KIND_SYMLINK
                                                             : FILE_KIND_OTHER;
    if (!ask(judging, action, span_of_string(path), kind, status.st_nlink))
        return false;
    if (!is_deep || (exists && kind != FILE_KIND_FOLDER))
        return true;
    AUTO_FREE char *inside = string_format("%s/\u2026", path[1] ? path : "");
    return ask(judging, action, span_of_string(inside), FILE_KIND_REGULAR, 0);
}

/* Follows the symlinks in as much of the path as exists, from its first `length` bytes down. */
static char *resolve(const char *path, size_t length)
{
    for (struct span head = span_of(path, length); head.length > 0; head = path_parent(head)) {
        AUTO_FREE char *name = span_to_string(head);
        AUTO_FREE char *real = realpath(name, NULL);
        if (real)
            return string_format("%s%s", real[1] || !path[head.length] ? real : "",
                                 &path[head.length]);
    }
    return string_copy(path);
}

/* A write through a link to nothing makes the file that the link names. */
static char *resolve_for_writing(const char *path)
{
    char *real = resolve(path, strlen(path));
    for (unsigned i = 0; i < MAX_DANGLING_LINKS; i++) {
        char target[PATH_MAX];
        ssize_t length = readlink(real, target, sizeof target);
        if (length <= 0)
            break;
        AUTO_ARENA struct arena arena = {0};
        AUTO_FREE char *link = real;
        struct span next = word_as_path(span_of(target, (size_t)length),
                                        path_parent(span_of_string(link)), &arena);
        real = resolve(arena_string(&arena, next), next.length);
    }
    return real;
}

bool judging_path(struct judging *judging, enum action action, struct span path, bool is_deep)
{
    if (is_stream(path))
        return true;
    size_t cost = 1 + path.length / USUAL_LENGTH;
    if (judging->paths_left < cost)
        return judging_doubt(judging, DOUBT_LIMIT);
    judging->paths_left -= cost;
    AUTO_ARENA struct arena arena = {0};
    struct span shown = word_shown(path, &arena);
    const char *name = (const char *)shown.data;
    if (!ask_by_name(judging, action, name, is_deep))
        return false;
    if (shown.length >= PATH_MAX)
        return true;
    AUTO_FREE char *real =
        action == ACTION_FS_WRITE
            ? resolve_for_writing(name)
            : resolve(name, action == ACTION_FS_DELETE ? path_parent(shown).length : shown.length);
    return !strcmp(real, name) || ask_by_name(judging, action, real, is_deep);
}

static void folder_close(DIR **folder)
{
    if (*folder)
        closedir(*folder);
}

struct search {
    struct judging *judging;
    enum action action;
    bool is_deep;
};

/* Judges what the `rest` of a pattern matches beneath `done`, which has no final slash. */
static bool match(const struct search *search, const char *done, struct reader rest, unsigned depth)
{
    AUTO_BUFFER struct buffer path = {0};
    struct span step = {0};
    buffer_put_string(&path, done);
    while (!reader_done(&rest) && !word_is_pattern(step = reader_until(&rest, '/'))) {
        buffer_put_u8(&path, '/');
        buffer_put(&path, step);
    }
    if (!word_is_pattern(step))
        return !judging_path_exists(buffer_span(&path)) ||
               judging_path(search->judging, search->action, buffer_span(&path), search->is_deep);

    AUTO_FREE char *pattern = span_to_string(step);
    AUTO(folder_close) DIR *folder = opendir(path.length ? buffer_string(&path) : "/");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (search->judging->entries_left == 0 || depth == SHELL_MAX_DEPTH)
            return judging_doubt(search->judging, DOUBT_LIMIT);
        search->judging->entries_left--;
        if (word_is_among(span_of_string(entry->d_name), ". ..") ||
            fnmatch(pattern, entry->d_name, FNM_PERIOD) != 0)
            continue;
        AUTO_FREE char *found = string_format("%s/%s", buffer_string(&path), entry->d_name);
        if (!match(search, found, rest, depth + 1))
            return false;
    }
    return true;
}

bool judging_pattern(struct judging *judging, enum action action, struct span pattern, bool is_deep)
{
    if (!judging_path(judging, action, pattern, is_deep))
        return false;
    /* In a folder that is not known, NAME* is taken to match NAME. */
    struct span name = path_name(pattern);
    if (word_has_gap(pattern) && name.length > strlen("..*") && name.data[name.length - 1] == '*')
        return judging_path(judging, action, span_of(pattern.data, pattern.length - 1), is_deep);
    if (!word_is_pattern(pattern) || word_has_gap(pattern) || pattern.length >= PATH_MAX)
        return true;
    return match(&(struct search){judging, action, is_deep}, "", reader_of(word_after(pattern, 1)),
                 0);
}
