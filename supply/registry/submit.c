#include "supply/registry/submit.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rvf/trust.h"
#include "supply/handover.h"
#include "supply/registry/log.h"
#include "support/file.h"
#include "support/text.h"

#define FOLDER_MODE 0775
#define FILE_MODE 0644

void desk_release(struct desk *desk)
{
    catalog_release(&desk->catalog);
    if (desk->source.place) {
        fd_release(&desk->lock);
        umask(desk->own_mask);
    }
    source_release(&desk->source);
}

static bool check_is_folder(const char *place, struct error *error)
{
    return !source_is_url(place) ||
           fail(error, ERROR_USAGE,
                "a registry is changed through its folder, not its URL; give the folder that is "
                "served");
}

/* The lock is on the folder itself, so there is no file to serve, to own or to leave stale. */
static bool open_desk(struct desk *desk, const char *place, struct error *error)
{
    desk->lock = -1;
    if (!source_open(&desk->source, place, error))
        return false;
    /* One publisher's umask must not shut out the web server, or the other publishers. */
    struct stat folder = {0};
    desk->lock = file_lock_current(AT_FDCWD, place, O_RDONLY | O_DIRECTORY, 0, LOCK_EX);
    bool is_locked = desk->lock >= 0 && fstat(desk->lock, &folder) == 0;
    desk->own_mask = umask(~folder.st_mode & ACCESSPERMS);
    if (!is_locked)
        return fail_errno(error, "cannot lock the registry %s", place);
    return catalog_read(&desk->catalog, &desk->source, error);
}

/* The last step, and the only one that writes outside the registry. */
static bool keep_chain(const struct desk *desk, struct handover *handover, struct error *error)
{
    umask(desk->own_mask);
    return handover_commit(handover, error);
}

static struct blob blob_of(const struct container *container)
{
    return (struct blob){container->image.identity, container->image.bytes.length};
}

static char *blob_path(const struct desk *desk, const struct digest *digest)
{
    AUTO_FREE char *name = blob_name(digest);
    return string_format("%s/%s", desk->source.place, name);
}

static bool store_container(const struct desk *desk, const struct container *container,
                            struct error *error)
{
    struct blob blob = blob_of(container);
    AUTO_FREE char *path = blob_path(desk, &blob.digest);
    AUTO_CONTAINER struct container stored = {0};
    struct error absent;
    return (container_map(&stored, path, &absent) &&
            digest_equal(&stored.image.identity, &blob.digest)) ||
           blob_copy(container->path, &blob, path, error);
}

static bool store_chain(const struct desk *desk, struct span text, struct blob *blob,
                        struct error *error)
{
    *blob = (struct blob){digest_of(text), text.length};
    AUTO_FREE char *path = blob_path(desk, &blob->digest);
    AUTO_FREE char *parent = file_folder_of(path);
    return file_make_lasting_folders(parent, FOLDER_MODE, error) &&
           file_publish(path, text, FILE_MODE, FILE_REPLACE_EXISTING, error);
}

/* A name stays with its key. Another's use of it, which other tools allow, takes nothing away. */
static bool check_owner(const struct catalog *catalog, const struct release *draft,
                        struct error *error)
{
    const struct release *foreign = NULL;
    for (size_t i = 0; i < catalog->count; i++) {
        const struct release *old = &catalog->releases[i];
        if (strcmp(old->name, draft->name) != 0)
            continue;
        if (key_equal(&old->key, &draft->key))
            return true;
        foreign = foreign ?: old;
    }
    return !foreign ||
           fail(error, ERROR_KEY,
                "%s belongs to the key %s in this registry; sign with that key, or choose "
                "another name",
                foreign->name, key_id(&foreign->key).text);
}

/* A version stays with its container. Between two of one rank, no rollback could be seen. */
static bool check_lineage(const struct catalog *catalog, const struct release *draft,
                          struct submitted *submitted, struct error *error)
{
    for (size_t i = 0; i < catalog->count; i++) {
        const struct release *old = &catalog->releases[i];
        if (strcmp(old->name, draft->name) != 0 || !key_equal(&old->key, &draft->key))
            continue;
        if (version_compare(old->version, draft->version) != 0) {
            if (!submitted->release)
                submitted->predecessor = old;
        } else if (old->revoked ||
                   !digest_equal(&old->container.digest, &draft->container.digest)) {
            return fail(error, ERROR_LINEAGE,
                        "%s@%s %s, and releases never change; create it with a new version",
                        old->name, old->version,
                        old->revoked ? "was revoked" : "is already published as another container");
        } else if (!old->is_stock) {
            submitted->release = old;
            submitted->was_there = true;
        }
    }
    return true;
}

/* The submit that published it may have died before it wrote the chain beside the container. */
static bool catch_up(const struct desk *desk, const struct release *release,
                     struct handover *handover, struct error *error)
{
    AUTO_BUFFER struct buffer published = {0};
    struct span own = buffer_span(&handover->chain.text);
    struct span start;
    if (span_slice(own, 0, release->custody.size, &start)) {
        struct blob blob = {digest_of(start), start.length};
        return !digest_equal(&blob.digest, &release->custody.digest) ||
               store_chain(desk, start, &blob, error);
    }
    if (!source_read_blob(&desk->source, &release->custody, &published, error))
        return false;
    if (!custody_goes_on_from(buffer_span(&published), own))
        return true;
    buffer_drop_front(&published, own.length);
    return custody_parse(&handover->chain, buffer_span(&published), &handover->artifact, error) &&
           keep_chain(desk, handover, error);
}

static bool publish(struct desk *desk, struct release *draft, struct handover *handover,
                    const struct signing_key *key, struct submitted *submitted, struct error *error)
{
    struct catalog *catalog = &desk->catalog;
    AUTO_JSON cJSON *details = json_new_object();
    json_add_format(details, "name", "%s@%s", draft->name, draft->version);
    json_add_u64(details, "log_index", catalog->own.tree.size);
    struct handover_step step = {"submit", .details = details, .publisher = &key->public_key,
                                 .key = key};
    /* Adding to the catalog moves its releases. */
    ptrdiff_t before = submitted->predecessor ? submitted->predecessor - catalog->releases : -1;
    if (!handover_add(handover, &step, error) ||
        !store_chain(desk, buffer_span(&handover->chain.text), &draft->custody, error) ||
        !log_add_release(catalog, draft, submitted->predecessor, key, error))
        return false;
    submitted->release = &catalog->releases[catalog->count - 1];
    submitted->predecessor = before < 0 ? NULL : &catalog->releases[before];
    submitted->link = handover->chain.links[handover->chain.count - 1].digest;
    return keep_chain(desk, handover, error);
}

bool submit(struct desk *desk, const char *place, const struct container *container,
            const struct container *base, const struct signing_key *key,
            struct submitted *submitted, struct error *error)
{
    AUTO_FREE char *name = trust_full_name(container->manifest.publisher, container->manifest.name);
    AUTO_FREE char *version = string_copy(container->manifest.version);
    struct release draft = {
        .name = name,
        .version = version,
        .key = key->public_key,
        .container = blob_of(container),
    };
    if (base)
        draft.base = blob_of(base);
    AUTO_HANDOVER struct handover handover = {0};
    *submitted = (struct submitted){0};
    if (!check_is_folder(place, error) || !name_check(name, version, error) ||
        !file_make_lasting_folders(place, FOLDER_MODE, error) || !open_desk(desk, place, error) ||
        !check_owner(&desk->catalog, &draft, error) ||
        !check_lineage(&desk->catalog, &draft, submitted, error) ||
        !handover_open(&handover, container->path, &container->image.identity, error) ||
        !store_container(desk, container, error) || (base && !store_container(desk, base, error)))
        return false;
    return submitted->was_there ? catch_up(desk, submitted->release, &handover, error)
                                : publish(desk, &draft, &handover, key, submitted, error);
}

bool submit_revocation(struct desk *desk, const char *place, const struct reference *reference,
                       const char *reason, const struct signing_key *key,
                       struct submitted *submitted, struct error *error)
{
    if (!reference->version)
        return fail(error, ERROR_USAGE, "name the version to revoke, as in %.200s@1.0.0",
                    reference->name);
    if (strlen(reason) > REASON_MAX_LENGTH || !text_is_utf8(span_of_string(reason)))
        return fail(error, ERROR_USAGE, "a reason is UTF-8, of at most %d bytes",
                    REASON_MAX_LENGTH);
    if (!check_is_folder(place, error) || !open_desk(desk, place, error))
        return false;
    const struct release *foreign = NULL;
    for (size_t i = desk->catalog.count; i-- > 0;) {
        const struct release *release = &desk->catalog.releases[i];
        if (strcmp(release->name, reference->name) != 0 ||
            strcmp(release->version, reference->version) != 0)
            continue;
        if (key_equal(&release->key, &key->public_key)) {
            *submitted = (struct submitted){release, .was_there = release->is_revoked_by_key};
            return submitted->was_there ||
                   log_add_revocation(&desk->catalog, release, reason, key, error);
        }
        foreign = release;
    }
    if (foreign)
        return fail(error, ERROR_KEY, "only the key that released %s@%s can revoke it: %s",
                    foreign->name, foreign->version, key_id(&foreign->key).text);
    return fail(error, ERROR_NOT_FOUND, "%s has no release of %.200s@%.200s", place,
                reference->name, reference->version);
}
