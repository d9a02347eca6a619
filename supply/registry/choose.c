#include "supply/registry/choose.h"

#include "attest/finding.h"
#include "rvf/trust.h"

static bool is_named(const struct release *release, const struct choice *choice)
{
    if (choice->reference)
        return strcmp(release->name, choice->reference->name) == 0;
    return digest_equal(&release->container.digest, choice->identity);
}

static bool is_wanted(const struct release *release, const struct choice *choice)
{
    const char *version = choice->reference ? choice->reference->version : NULL;
    if (version)
        return strcmp(release->version, version) == 0;
    return !choice->identity || digest_equal(&release->container.digest, choice->identity);
}

static bool check_publisher(const struct release *release, const struct choice *choice,
                            const struct trust_store *store, struct error *error)
{
    if (choice->keys->count > 0)
        return key_list_has(choice->keys, &release->key) ||
               fail_invalid(error,
                            "it was not signed by a key that was given, but by %s; get its "
                            "publisher's public key",
                            key_id(&release->key).text);
    if (choice->is_pinned)
        return true;
    /* The store's patterns take the two halves of a name. */
    AUTO_FREE char *publisher = string_copy(release->name);
    char *slash = strchr(publisher, '/');
    *slash = '\0';
    const char *name = strchr(slash + 1, '/') ? release->name : slash + 1;
    return trust_check(store, &release->key,
                       &(struct manifest){.publisher = publisher, .name = name}, error);
}

static char *subject_of(const struct release *release, const char *what)
{
    return string_format("%s %s", key_id(&release->key).text, what);
}

static bool refuse_revoked(const struct release *release, const char *reason, struct error *error)
{
    return fail_invalid(error, "%s@%s was revoked (%s); use another version", release->name,
                        release->version, reason);
}

static bool check_never_revoked(const struct release *release, struct error *error)
{
    if (release->revoked)
        return refuse_revoked(release, release->revoked, error);
    AUTO_FREE char *subject = subject_of(release, digest_name(&release->container.digest).text);
    AUTO_NOTE struct note note = {0};
    if (!note_peek(&note, NOTE_REVOKED, subject, error))
        return false;
    const char *reason = json_get_string(note.json, "reason");
    return !reason || refuse_revoked(release, reason, error);
}

static bool remember_revoked(const struct release *release, struct error *error)
{
    AUTO_FREE char *subject = subject_of(release, digest_name(&release->container.digest).text);
    AUTO_NOTE struct note note = {0};
    if (!note_open(&note, NOTE_REVOKED, subject, error))
        return false;
    json_add_string(note.json, "reason", release->revoked);
    return note_save(&note, error);
}

/* A registry's place can change, and a mirror can be stale, so this memory is the publisher's. */
static bool check_latest(const struct release *highest, bool is_asked_for, struct error *error)
{
    AUTO_FREE char *subject = subject_of(highest, highest->name);
    AUTO_NOTE struct note note = {0};
    if (!note_open(&note, NOTE_LATEST, subject, error))
        return false;
    const char *seen = json_get_string(note.json, "latest");
    if (seen && version_compare(highest->version, seen) < 0)
        return !is_asked_for ||
               fail_invalid(error,
                            "the latest %s here is %s, but this host has seen %s: that is a "
                            "rollback; name a version if you want it",
                            highest->name, highest->version, seen);
    json_add_string(note.json, "latest", highest->version);
    return note_save(&note, error);
}

/* Of equals the later one wins, so rvm's release of a container is preferred to rvforge's. */
static const struct release *higher(const struct release *best, const struct release *later)
{
    return !best || version_compare(later->version, best->version) >= 0 ? later : best;
}

struct survey {
    const struct release *highest;   /* of the name's accepted releases */
    const struct release *best;      /* of those that are wanted too */
    const struct release *doubled;   /* one whose version also names another container */
    const struct release *untrusted; /* one that is wanted, but for its key */
    struct error distrust;
};

/* Which of `later` and the best so far is to be taken. */
static const struct release *compare(struct survey *survey, const struct release *later,
                                     const struct choice *choice)
{
    const struct release *best = survey->best;
    /* Of two keys the first counts. But rvforge lets any key release anyone's container. */
    if (choice->identity && !key_equal(&best->key, &later->key))
        return best->is_stock && !later->is_stock ? later : best;
    bool is_twin = digest_equal(&best->container.digest, &later->container.digest);
    if (!is_twin && strcmp(best->version, later->version) == 0)
        survey->doubled = later;
    /* Where a container has two releases, a revocation of either counts. */
    if (is_twin && (best->revoked || later->revoked))
        return best->revoked ? best : later;
    return higher(best, later);
}

static bool consider(struct survey *survey, const struct release *release,
                     const struct choice *choice, const struct trust_store *store,
                     struct error *error)
{
    struct error distrust;
    if (!check_publisher(release, choice, store, &distrust)) {
        if (is_wanted(release, choice)) {
            survey->untrusted = release;
            survey->distrust = distrust;
        }
        return true;
    }
    if (release->is_revoked_by_key && !remember_revoked(release, error))
        return false;
    survey->highest = higher(survey->highest, release);
    if (is_wanted(release, choice))
        survey->best = survey->best ? compare(survey, release, choice) : release;
    return true;
}

static bool report_none(const struct catalog *catalog, const struct choice *choice,
                        const struct survey *survey, struct error *error)
{
    const char *place = catalog->source->place;
    const struct reference *reference = choice->reference;
    if (survey->untrusted) {
        *error = survey->distrust;
        return fail_within(error, "%s@%s", survey->untrusted->name, survey->untrusted->version);
    }
    if (!catalog->origin && catalog->stock.tree.size == 0)
        return fail(error, ERROR_NOT_FOUND, "%s is not a registry, or is an empty one", place);
    if (survey->highest && reference->version)
        return fail(error, ERROR_NOT_FOUND, "%s has no version %.200s of %s; its latest is %s",
                    place, reference->version, reference->name, survey->highest->version);
    return fail(error, ERROR_NOT_FOUND, "%s has no release of %.200s; see 'rvm pull --list'", place,
                choice->identity ? digest_name(choice->identity).text : reference->name);
}

static bool decide(const struct catalog *catalog, const struct choice *choice,
                   struct survey *survey, struct error *error)
{
    AUTO_TRUST struct trust_store store = {0};
    if (choice->keys->count == 0 && !choice->is_pinned && !trust_read(&store, error))
        return false;
    for (size_t i = 0; i < catalog->count; i++) {
        const struct release *release = &catalog->releases[i];
        if (is_named(release, choice) && !consider(survey, release, choice, &store, error))
            return false;
    }
    const struct release *best = survey->best;
    if (!best)
        return report_none(catalog, choice, survey, error);
    if (survey->doubled && strcmp(survey->doubled->version, best->version) == 0)
        return fail(
            error, ERROR_LINEAGE,
            "%s@%s was released twice, as different containers; ask for one by its identity",
            best->name, best->version);
    if (choice->identity && !digest_equal(&best->container.digest, choice->identity))
        return fail_invalid(error, "%s@%s is %s, not the pinned %s", best->name, best->version,
                            digest_name(&best->container.digest).text,
                            digest_name(choice->identity).text);
    bool wants_latest = !choice->identity && !choice->reference->version;
    return catalog_check_key(catalog, &best->key, error) &&
           check_latest(survey->highest, wants_latest, error) && check_never_revoked(best, error);
}

const struct release *choose_release(const struct catalog *catalog, const struct choice *choice,
                                     struct error *error)
{
    struct survey survey = {0};
    return decide(catalog, choice, &survey, error) ? survey.best : NULL;
}
