/* System calls that read extended attributes. Only a layer gives a node any, and none changes. */
#include "guest/micro/fs/calls.h"
#include "guest/micro/fs/fd.h"
#include "guest/micro/fs/path.h"
#include "guest/micro/fs/ram.h"

static int get(const struct place *place, user_address name, user_address value, size_t size)
{
    char sought[XATTR_NAME_MAX + 1];
    long length = user_read_string(sought, name, sizeof sought);
    if (length <= 0)
        return length == -EFAULT ? -EFAULT : -ERANGE;

    struct erofs_attributes rest;
    struct erofs_attribute attribute;
    int error = layers_attributes(place->entry->node, &rest);
    while (!error && !(error = erofs_next_attribute(&rest, &attribute))) {
        if (strcmp(attribute.name, sought) != 0)
            continue;
        if (size > 0)
            error = size < attribute.length ? -ERANGE
                                            : user_write(value, attribute.value, attribute.length);
        return error ? error : (int)attribute.length;
    }
    return error;
}

static int list(const struct place *place, user_address names, size_t size)
{
    struct erofs_attributes rest;
    struct erofs_attribute attribute;
    size_t total = 0;
    int error = layers_attributes(place->entry->node, &rest);

    while (!error && !(error = erofs_next_attribute(&rest, &attribute))) {
        size_t length = strlen(attribute.name) + 1;
        if (size > 0)
            error =
                total + length > size ? -ERANGE : user_write(names + total, attribute.name, length);
        total += length;
    }
    return error == -ENODATA ? (int)total : error;
}

long sys_getxattr(user_address path, user_address name, user_address value, size_t size)
{
    AUTO_PLACE struct place place = {0};
    int error = path_resolve_user(AT_FDCWD, path, PATH_FOLLOW, &place);

    return error ? error : get(&place, name, value, size);
}

long sys_lgetxattr(user_address path, user_address name, user_address value, size_t size)
{
    AUTO_PLACE struct place place = {0};
    int error = path_resolve_user(AT_FDCWD, path, 0, &place);

    return error ? error : get(&place, name, value, size);
}

long sys_fgetxattr(int fd, user_address name, user_address value, size_t size)
{
    AUTO_PLACE struct place place = {0};
    int error = path_of_file(fd_get(fd), &place);

    return error ? error : get(&place, name, value, size);
}

long sys_listxattr(user_address path, user_address names, size_t size)
{
    AUTO_PLACE struct place place = {0};
    int error = path_resolve_user(AT_FDCWD, path, PATH_FOLLOW, &place);

    return error ? error : list(&place, names, size);
}

long sys_llistxattr(user_address path, user_address names, size_t size)
{
    AUTO_PLACE struct place place = {0};
    int error = path_resolve_user(AT_FDCWD, path, 0, &place);

    return error ? error : list(&place, names, size);
}

long sys_flistxattr(int fd, user_address names, size_t size)
{
    AUTO_PLACE struct place place = {0};
    int error = path_of_file(fd_get(fd), &place);

    return error ? error : list(&place, names, size);
}
