#include "cli/witness_custody.h"

#include <fcntl.h>
#include <unistd.h>

#include "attest/finding.h"
#include "attest/measure.h"
#include "rvf/segment.h"

static bool is_container(const char *path)
{
    uint32_t magic = 0;
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    return fd >= 0 && pread(fd, &magic, sizeof magic, 0) == sizeof magic && magic == SEGMENT_MAGIC;
}

bool witness_custody_is_at(const char *path)
{
    struct error no_chain;
    AUTO_BUFFER struct buffer text = {0};
    return is_container(path) || (custody_read(path, &text, &no_chain) &&
                                  strstr(buffer_string(&text), "\"custody_version\":"));
}

void found_custody_release(struct found_custody *found)
{
    buffer_release(&found->text);
}

bool witness_custody_read(const char *path, struct found_custody *found, struct error *error)
{
    found->has_identity = is_container(path);
    if (!found->has_identity)
        return custody_read(path, &found->text, error);
    return measure_file(path, &found->identity, error) &&
           custody_find(path, &found->identity, &found->text, error) &&
           (found->text.length > 0 ||
            fail(error, ERROR_NOT_FOUND,
                 "it has no chain of custody: there is no %s" CUSTODY_SUFFIX, path));
}

bool witness_custody_check(const char *path, const struct key_list *keys, uint64_t *sound,
                           struct error *error)
{
    AUTO(found_custody_release) struct found_custody found = {0};
    AUTO_CUSTODY struct custody chain = {0};
    bool is_whole = witness_custody_read(path, &found, error) &&
                    custody_parse(&chain, buffer_span(&found.text),
                                  found.has_identity ? &found.identity : NULL, error);
    *sound = chain.count;
    if (!is_whole)
        return false;
    size_t vouched = custody_vouched(&chain, keys);
    if (vouched == 0)
        return fail_invalid(error, "no link was signed by a key that was given");
    return fail_undecidable(error,
                            "the %zu links are signed and linked, and the keys vouch for the first "
                            "%zu, but more may be gone from the end; a build, a release and a run "
                            "each sign the head",
                            chain.count, vouched);
}
