#include "attest/host_log/inquiry.h"

#include <inttypes.h>
#include <stdlib.h>

#include "attest/host_log/entry.h"
#include "attest/host_log/head.h"
#include "attest/tlog/tiles.h"

struct inquiry_run {
    const char *folder;
    cJSON *launch;    /* the entries that its evidence calls for */
    cJSON *close;     /* NULL unless its log is closed */
    bool was_running; /* so it may have closed since it was read */
    bool launch_logged;
    bool close_logged;
    uint64_t last_entry;
    const char *conflict; /* the type of an entry that says otherwise */
};

struct reading {
    struct inquiry *inquiry;
    enum finding worst;
    struct name_index missing; /* the partitions that were called that */
    size_t missing_count;
};

void inquiry_release(struct inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->run_count; i++) {
        json_release(&inquiry->runs[i].launch);
        json_release(&inquiry->runs[i].close);
    }
    for (size_t i = 0; i < inquiry->cosigner_count; i++)
        key_list_release(&inquiry->cosigners[i]);
    memory_release(&inquiry->cosigners);
    memory_release(&inquiry->runs);
    memory_release(&inquiry->origin);
}

void inquiry_add(struct inquiry *inquiry, const char *folder, const struct audit *audit)
{
    const char *partition = json_get_string(audit->launch, "partition");
    if (!partition)
        return;
    inquiry->runs = memory_grow(inquiry->runs, inquiry->run_count, sizeof *inquiry->runs);
    struct checkpoint checkpoint = checkpoint_of(&audit->head.tree);
    inquiry->runs[inquiry->run_count++] = (struct inquiry_run){
        .folder = folder,
        .was_running = audit->is_running,
        .launch = host_entry_of_launch(audit->launch),
        .close = audit->exit ? host_entry_of_close(partition, &checkpoint) : NULL,
    };
}

static void report(struct reading *reading, const char *folder, const struct error *problem)
{
    reading->worst = finding_worse(reading->worst, finding_of(false, problem));
    reading->inquiry->report(reading->inquiry, folder, problem);
}

static const char *partition_of(const struct inquiry_run *run)
{
    return json_get_string(run->launch, "partition");
}

static int by_partition(const void *a, const void *b)
{
    return strcmp(partition_of(a), partition_of(b));
}

/* The first of the sorted runs whose id is not below `partition`. */
static size_t seek(const struct inquiry *inquiry, const char *partition)
{
    size_t low = 0;
    for (size_t high = inquiry->run_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(partition_of(&inquiry->runs[middle]), partition) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void compare(struct inquiry_run *run, uint64_t index, const cJSON *entry)
{
    run->last_entry = index;
    if (json_string_is(entry, "type", HOST_ENTRY_LAUNCH)) {
        run->launch_logged = true;
        if (!host_entry_matches(entry, run->launch))
            run->conflict = HOST_ENTRY_LAUNCH;
    } else if (json_string_is(entry, "type", HOST_ENTRY_CLOSE)) {
        run->close_logged = true;
        if (run->close ? !host_entry_matches(entry, run->close) : !run->was_running)
            run->conflict = HOST_ENTRY_CLOSE;
    }
}

/* A close with no launch counts too: its proof would convince whoever was given that run. */
static void note_missing(struct reading *reading, const char *partition, const cJSON *entry)
{
    if (name_index_add(&reading->missing, span_of_string(partition), reading->missing_count) !=
        reading->missing_count)
        return;
    reading->missing_count++;
    reading->worst = FINDING_INVALID;
    reading->inquiry->missing(reading->inquiry, entry);
}

static bool take_entry(void *context, uint64_t index, struct span bytes, struct error *error)
{
    struct reading *reading = context;
    struct inquiry *inquiry = reading->inquiry;
    AUTO_JSON cJSON *entry = host_entry_parse(bytes, error);
    if (!entry)
        return fail_within(error, "entry %" PRIu64, index);
    const char *partition = json_get_string(entry, "partition");
    size_t first = seek(inquiry, partition);
    size_t end = first;
    while (end < inquiry->run_count && !strcmp(partition_of(&inquiry->runs[end]), partition))
        compare(&inquiry->runs[end++], index, entry);
    if (end == first && inquiry->whole &&
        (json_string_is(entry, "type", HOST_ENTRY_LAUNCH) ||
         json_string_is(entry, "type", HOST_ENTRY_CLOSE)))
        note_missing(reading, partition, entry);
    return true;
}

static bool pass_over(void *context, uint64_t index, struct span bytes, struct error *error)
{
    (void)context, (void)index, (void)bytes, (void)error;
    return true;
}

/* Any key of the party's will do, since it may have rotated, unless that one is revoked. */
static bool check_party(const struct checkpoint_note *note, const struct key_list *party,
                        struct error *error)
{
    /* The newest key comes first, so the error that is left names that. */
    for (size_t i = party->count; i-- > 0;) {
        uint64_t time;
        const struct public_key *key = &party->keys[i];
        if (checkpoint_check_cosignature(note, key, &time, error) &&
            (!key_list_term(party, key).revoked ||
             fail_invalid(error, "its cosigner, %s, is revoked", key_issuer_id(key).text)))
            return true;
    }
    return false;
}

static bool check_cosigned(struct inquiry *inquiry, const struct host_head *head, const char *path,
                           struct error *error)
{
    for (size_t i = 0; i < inquiry->cosigner_count; i++) {
        if (!check_party(&head->note, &inquiry->cosigners[i], error))
            return fail_within(error, "%s", path);
    }
    inquiry->cosigned_size = inquiry->cosigner_count ? head->note.head.size : 0;
    return true;
}

static bool check_kept(struct inquiry *inquiry, const struct host_head *head, struct error *error)
{
    AUTO_HOST_HEAD struct host_head kept = {0};
    if (!host_head_read(&kept, inquiry->kept_path, inquiry->keys, HEAD_KEPT, error) ||
        !check_cosigned(inquiry, &kept, inquiry->kept_path, error))
        return false;
    if (!span_equal(kept.note.origin, head->note.origin))
        return fail_invalid(error, "%s is the checkpoint of another log", inquiry->kept_path);
    struct tiles tiles = tiles_in(inquiry->path, &inquiry->head);
    if (head->is_folder)
        return tiles_check_extends(&tiles, &kept.note.head, error) ||
               fail_within(error, "against %s", inquiry->kept_path);
    if (kept.note.head.size != inquiry->head.size)
        return fail_undecidable(error,
                                "%s is of another size than the proof; give --log the folder",
                                inquiry->kept_path);
    return span_equal(kept.note.text, head->note.text) ||
           fail_invalid(error, "against %s: the log's history was rewritten", inquiry->kept_path);
}

static bool read_log(struct reading *reading, struct error *error)
{
    struct inquiry *inquiry = reading->inquiry;
    AUTO_HOST_HEAD struct host_head head = {0};
    if (!host_head_read(&head, inquiry->path, inquiry->keys, HEAD_FRESH, error))
        return false;
    inquiry->origin = span_to_string(head.note.origin);
    inquiry->head = head.note.head;
    if (inquiry->kept_path ? !check_kept(inquiry, &head, error)
                           : !check_cosigned(inquiry, &head, inquiry->path, error))
        return false;

    /* Read twice, so that no run is called missing on the word of entries that nobody signed. */
    struct tiles tiles = tiles_in(inquiry->path, &inquiry->head);
    inquiry->whole = head.is_folder;
    if (head.is_folder)
        return tiles_each_entry(&tiles, pass_over, NULL, error) &&
               tiles_each_entry(&tiles, take_entry, reading, error);

    const struct proof_file *file = &head.file;
    if (file->kind != PROOF_INCLUSION)
        return fail_undecidable(error, "%s is neither a log's folder nor the proof of a run in it",
                                inquiry->path);
    if (!merkle_includes(inquiry->head.size, &inquiry->head.root, file->position,
                         buffer_span(&file->entry), &file->proof))
        return fail_invalid(error, "the proof does not lead from its entry to its checkpoint");
    return take_entry(reading, file->position, buffer_span(&file->entry), error);
}

static bool judge(const struct inquiry *inquiry, const struct inquiry_run *run, struct error *error)
{
    if (run->conflict && !strcmp(run->conflict, HOST_ENTRY_LAUNCH))
        return fail_invalid(error, "the host's log has another launch under this partition's id");
    if (run->conflict)
        return fail_invalid(error,
                            "the host's log says that it closed with other receipts than "
                            "these: it was %s",
                            run->close ? "rewritten" : "cut or changed");
    /* A closing checkpoint covers the launch receipt too, so its proof alone is enough. */
    if (run->close_logged ? !run->launch_logged && inquiry->whole
                          : run->close || !run->launch_logged)
        return fail_undecidable(error,
                                "the host's log lacks its %s: it is newer, another host's, or was "
                                "kept out; 'rvm log head' on the host brings the log up to date",
                                run->launch_logged ? "closing checkpoint" : "launch");
    return inquiry->cosigner_count == 0 || run->last_entry < inquiry->cosigned_size ||
           fail_undecidable(error,
                            "it is not within the %" PRIu64 " entries that are cosigned, so it "
                            "could still vanish; have a newer head cosigned",
                            inquiry->cosigned_size);
}

enum finding inquiry_run(struct inquiry *inquiry)
{
    struct error error;
    struct reading reading = {.inquiry = inquiry};
    if (inquiry->run_count > 0)
        qsort(inquiry->runs, inquiry->run_count, sizeof *inquiry->runs, by_partition);
    bool is_read = read_log(&reading, &error);
    name_index_release(&reading.missing);
    if (!is_read) {
        report(&reading, NULL, &error);
        return reading.worst;
    }
    for (size_t i = 0; i < inquiry->run_count; i++) {
        if (!judge(inquiry, &inquiry->runs[i], &error))
            report(&reading, inquiry->runs[i].folder, &error);
    }
    return reading.worst;
}
