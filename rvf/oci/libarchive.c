#include "rvf/oci/libarchive.h"

#include <dlfcn.h>
#include <errno.h>

#define LIBRARY "libarchive.so.13"

struct libarchive libarchive;

bool libarchive_load(struct error *error)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    bool whole = library != NULL;
#define LOAD(name) whole = whole && (libarchive.archive_##name = dlsym(library, "archive_" #name));
    LIBARCHIVE_FUNCTIONS(LOAD)
    return whole ||
           fail(error, ERROR_TOOLCHAIN, "%s; install libarchive (Debian: libarchive13)", dlerror());
}

/* Any other result means that libarchive would start a program to do the work. */
static bool support_compression(struct archive *archive)
{
    return libarchive.archive_read_support_filter_gzip(archive) == ARCHIVE_OK &&
           libarchive.archive_read_support_filter_xz(archive) == ARCHIVE_OK &&
           libarchive.archive_read_support_filter_zstd(archive) == ARCHIVE_OK;
}

struct archive *libarchive_new(unsigned unpacking, struct error *error)
{
    AUTO_ARCHIVE struct archive *archive = libarchive.archive_read_new();
    INVARIANT(archive);
    libarchive.archive_read_support_format_empty(archive);
    if (unpacking & UNPACK_TAR)
        libarchive.archive_read_support_format_tar(archive);
    else
        libarchive.archive_read_support_format_raw(archive);
    if (!(unpacking & UNPACK_COMPRESSION) || support_compression(archive))
        return TAKE(archive);
    error_set(error, ERROR_TOOLCHAIN, "this host's " LIBRARY " was built without gzip, xz or zstd");
    return NULL;
}

void libarchive_release(struct archive **archive)
{
    if (*archive)
        libarchive.archive_read_free(TAKE(*archive));
}

bool libarchive_next(struct archive *archive, struct archive_entry **entry, struct error *error)
{
    int result = libarchive.archive_read_next_header(archive, entry);
    if (result == ARCHIVE_EOF)
        *entry = NULL;
    /* rvm sets no locale, so a name that is not ASCII gets this warning, and keeps its bytes. */
    bool is_unconverted = result == ARCHIVE_WARN && libarchive.archive_errno(archive) == EILSEQ;
    if (result != ARCHIVE_OK && result != ARCHIVE_EOF && !is_unconverted)
        return libarchive_fail(archive, error);
    return !*entry || libarchive.archive_entry_pathname(*entry) ||
           fail(error, ERROR_IO, "an entry has no name");
}

bool libarchive_fail(struct archive *archive, struct error *error)
{
    const char *reason = libarchive.archive_error_string(archive);
    return fail(error, ERROR_IO, "%s", reason ? reason : "the archive is damaged");
}
