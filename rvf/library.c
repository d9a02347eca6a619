#include "rvf/library.h"

#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "rvf/elf.h"
#include "support/file.h"
#include "support/text.h"

#define MAX_INCLUDE_DEPTH 4
#define MAX_CONFIGURATION_SIZE (64 * KIB)

void library_path_expand(struct buffer *search_path, const char *runpath, const char *origin)
{
    if (!runpath)
        return;
    for (struct reader rest = reader_of(span_of_string(runpath)); !reader_done(&rest);) {
        if (reader_accept(&rest, "$ORIGIN") || reader_accept(&rest, "${ORIGIN}"))
            buffer_put_string(search_path, origin);
        else
            buffer_put_u8(search_path, reader_u8(&rest));
    }
    buffer_put_u8(search_path, ':');
}

static void read_configuration(struct buffer *search_path, const char *path, unsigned depth);

static void include(struct buffer *search_path, const char *includer, struct span pattern,
                    unsigned depth)
{
    AUTO_FREE char *folder = file_folder_of(includer);
    AUTO_FREE char *whole = string_format("%s/%.*s", span_starts_with(pattern, "/") ? "" : folder,
                                          (int)pattern.length, (const char *)pattern.data);
    AUTO(globfree) glob_t found = {0};
    if (depth == MAX_INCLUDE_DEPTH || glob(whole, 0, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        read_configuration(search_path, found.gl_pathv[i], depth + 1);
}

/* Like ldconfig, this passes over a file that it cannot read. */
static void read_configuration(struct buffer *search_path, const char *path, unsigned depth)
{
    AUTO_BUFFER struct buffer text = {0};
    struct error ignored;
    if (!file_read(path, MAX_CONFIGURATION_SIZE, &text, &ignored))
        return;
    for (struct reader lines = reader_of(buffer_span(&text)); !reader_done(&lines);) {
        struct reader commented = reader_of(reader_until(&lines, '\n'));
        struct reader line = reader_of(text_trim(reader_until(&commented, '#')));
        if (reader_accept(&line, "include")) {
            include(search_path, path, text_trim(line.rest), depth);
        } else if (reader_peek(&line) == '/') {
            buffer_put(search_path, line.rest);
            buffer_put_u8(search_path, ':');
        }
    }
}

void library_path_configured(struct buffer *search_path, const char *configuration)
{
    read_configuration(search_path, configuration, 0);
}

static bool suits_guest(const char *path)
{
    uint8_t start[sizeof(Elf64_Ehdr)];
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    return fd >= 0 && read(fd, start, sizeof start) == sizeof start &&
           elf_is_for_guest(span_of(start, sizeof start));
}

char *library_find(struct span search_path, const char *name)
{
    for (struct reader rest = reader_of(search_path); !reader_done(&rest);) {
        AUTO_FREE char *folder = span_to_string(reader_until(&rest, ':'));
        /* A relative folder would mean another one in the guest. */
        if (!folder || *folder != '/')
            continue;
        AUTO_FREE char *path = string_format("%s/%s", folder, name);
        if (suits_guest(path))
            return TAKE(path);
    }
    return NULL;
}
