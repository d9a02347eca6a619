#include "vmm/libvirt/request.h"

#include <unistd.h>

static bool has_path(const char *uri, const char *path)
{
    struct reader reader = reader_of(span_of_string(uri));
    return (reader_accept(&reader, "qemu://") || reader_accept(&reader, "qemu+unix://")) &&
           span_is(reader_until(&reader, '?'), path);
}

bool libvirt_is_system(const char *uri)
{
    return has_path(uri, "/system");
}

bool libvirt_check_uri(const char *uri, struct error *error)
{
    return has_path(uri, "/session") || libvirt_is_system(uri) ||
           fail(error, ERROR_USAGE,
                "'%s' is not QEMU's driver on this host; give qemu:///session or qemu:///system",
                uri);
}

void libvirt_request(struct string_list *words, const char *uri, const char *id, const char *title)
{
    static const char *const wanted[] = {"HOME=", "PATH=", "XDG_", "LIBVIRT_"};
    string_list_add(words, uri);
    string_list_add(words, id);
    string_list_add(words, title ? title : "");
    for (char **variable = environ; *variable; variable++) {
        for (size_t i = 0; i < COUNT_OF(wanted); i++) {
            if (span_starts_with(span_of_string(*variable), wanted[i]))
                string_list_add(words, *variable);
        }
    }
}
