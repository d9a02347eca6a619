#include "crypto/storage_key.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/file.h"
#include "support/home.h"

/* The file is this line, whose number is the format's version, and then the secret. */
#define OPENING "rvm storage key 1\n"
#define OPENING_SIZE (sizeof OPENING - 1)
#define FILE_SIZE (OPENING_SIZE + sizeof((struct storage_key){0}).secret)

void storage_key_release(struct storage_key *key)
{
    sodium_memzero(key, sizeof *key);
}

bool storage_key_load(struct storage_key *key, struct error *error)
{
    AUTO_FREE char *path = home_path(STORAGE_KEY_FILE, error);
    if (!path)
        return false;
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "cannot open this host's storage key %s", path);
    if (status.st_mode & (S_IRWXG | S_IRWXO))
        return fail(error, ERROR_KEY, "others have access to %s; run chmod 600 on it", path);
    uint8_t bytes[FILE_SIZE + 1];
    ssize_t length = read(fd, bytes, sizeof bytes);
    if (length < 0)
        return fail_errno(error, "cannot read %s", path);
    struct span whole = span_of(bytes, (size_t)length);
    struct reader reader = reader_of(whole);
    bool is_ours = reader_accept(&reader, OPENING);
    reader_copy(&reader, key->secret, sizeof key->secret);
    key->id = digest_of(whole);
    sodium_memzero(bytes, sizeof bytes);
    return (is_ours && reader_done(&reader)) ||
           fail(error, ERROR_KEY, "%s is not a storage key; restore it from a backup", path);
}

static bool create(struct error *error)
{
    AUTO_FREE char *path = home_prepare(STORAGE_KEY_FILE, error);
    uint8_t bytes[FILE_SIZE] = OPENING;
    randombytes_buf(&bytes[OPENING_SIZE], FILE_SIZE - OPENING_SIZE);
    bool made =
        path && file_publish(path, span_of(bytes, sizeof bytes), 0600, FILE_KEEP_EXISTING, error);
    sodium_memzero(bytes, sizeof bytes);
    return made || error->system_code == EEXIST;
}

bool storage_key_provide(struct storage_key *key, struct error *error)
{
    return storage_key_load(key, error) ||
           (error->system_code == ENOENT && create(error) && storage_key_load(key, error));
}
