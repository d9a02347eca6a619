#include "attest/host_log/entry.h"
#include "attest/host_log/inquiry.h"
#include "attest/host_log/publish.h"
#include "attest/tlog/appender.h"
#include "attest/tlog/proof_file.h"
#include "tests/fuzz/forge.h"
#include "tests/fuzz/parts.h"

#define ORIGIN HOST_LOG_ORIGIN_PREFIX "fuzz"
#define MAX_ENTRIES 8

static struct error error;
static const struct signing_key *key;
static const char *run_folder, *log_folder;
static struct audit run;
static cJSON *launching, *closing;      /* its entries */
static struct checkpoint first, second; /* the heads of a log of the entries "a" and "b" */

/* Nothing is proved but what is in that log, and nothing is signed but its head. */
static void read_proof(struct span text)
{
    AUTO_PROOF_FILE struct proof_file file = {0};
    if (!proof_file_parse(text, &file, &error))
        return;
    AUTO_BUFFER struct buffer again = {0};
    proof_file_put(&again, &file);
    INVARIANT(span_equal(buffer_span(&again), text));

    struct checkpoint_note note;
    struct public_key signer;
    uint64_t time;
    if (!checkpoint_parse(file.note, &note, &error))
        return;
    const struct checkpoint *head = &note.head;
    if (merkle_includes(head->size, &head->root, file.position, buffer_span(&file.entry),
                        &file.proof) &&
        head->size == second.size && digest_equal(&head->root, &second.root))
        INVARIANT(span_is(buffer_span(&file.entry), file.position ? "b" : "a"));
    (void)!merkle_extends(head->size, &head->root, file.position, &first.root, &file.proof);
    if (checkpoint_find_signer(&note, KEY_LIST_OF(&key->public_key), &signer, &error) |
        checkpoint_check_cosignature(&note, &key->public_key, &time, &error))
        INVARIANT(span_is(note.origin, ORIGIN) && head->size == second.size &&
                  digest_equal(&head->root, &second.root));
}

struct served {
    struct tiles tiles;
    struct span file;
};

static bool serve(const struct tiles *tiles, const char *name, size_t limit, struct buffer *out,
                  struct error *unused)
{
    (void)name, (void)limit, (void)unused;
    buffer_put(out, CONTAINER_OF(tiles, struct served, tiles)->file);
    return true;
}

static bool count_entry(void *count, uint64_t index, struct span entry, struct error *unused)
{
    (void)entry, (void)unused;
    INVARIANT(index == (*(uint64_t *)count)++);
    return index < 2 * TILE_WIDTH;
}

/* Two sizes, and what is served as every tile. */
static void read_tiles(struct span bytes)
{
    struct reader rest = reader_of(bytes);
    struct checkpoint head = {reader_u64(&rest), second.root};
    struct checkpoint old = {reader_u64(&rest), first.root};
    struct served served = {tiles_in("", &head), rest.rest};
    uint64_t count = 0;
    served.tiles.fetch = serve;
    (void)!tiles_check_extends(&served.tiles, &old, &error);
    (void)!tiles_each_entry(&served.tiles, count_entry, &count, &error);
}

static void on_problem(struct inquiry *inquiry, const char *folder, const struct error *problem)
{
    (void)inquiry, (void)folder;
    INVARIANT(*problem->text);
}

static void on_missing(struct inquiry *inquiry, const cJSON *entry)
{
    (void)inquiry;
    INVARIANT(json_get_string(entry, "partition"));
}

/* The run is new in each process, so a BLANK stands for what its own entry would say. */
static void put_entry(struct buffer *out, struct span line)
{
    AUTO_JSON cJSON *entry = forge_parse(line);
    if (!entry) {
        buffer_put(out, line);
        return;
    }
    const cJSON *own = json_string_is(entry, "type", HOST_ENTRY_CLOSE) ? closing : launching;
    for (const cJSON *member = own->child; member; member = member->next)
        forge_member(entry, member->string, cJSON_GetStringValue(member));
    json_put_compact(out, entry);
}

/* Each line is an entry of the host's log, against which a sound run is held. */
static void read_host_log(struct span lines)
{
    forge_empty(log_folder);
    struct checkpoint empty = appender_empty_head();
    AUTO_APPENDER struct appender appender = {0};
    AUTO_BUFFER struct buffer note = {0};
    FUZZ_OK(appender_open(&appender, log_folder, &empty, &error), &error);
    struct reader rest = reader_of(lines);
    for (int i = 0; i < MAX_ENTRIES && !reader_done(&rest); i++) {
        AUTO_BUFFER struct buffer entry = {0};
        put_entry(&entry, reader_until(&rest, '\n'));
        if (entry.length <= TILES_MAX_ENTRY)
            FUZZ_OK(appender_add(&appender, buffer_span(&entry), &error), &error);
    }
    FUZZ_OK(appender_commit(&appender, ORIGIN, key, &note, &error), &error);

    AUTO_INQUIRY struct inquiry inquiry = {
        .path = log_folder,
        .keys = KEY_LIST_OF(&key->public_key),
        .report = on_problem,
        .missing = on_missing,
    };
    inquiry_add(&inquiry, run_folder, &run);
    inquiry_run(&inquiry);
}

static const struct fuzz_part parts[] = {
    {'n', read_proof}, {'t', read_tiles}, {'h', read_host_log}};

static void seed_proofs(void)
{
    struct digest leaves[] = {merkle_leaf(span_of_string("a")), merkle_leaf(span_of_string("b"))};
    first = (struct checkpoint){1, leaves[0]};
    second = (struct checkpoint){2, merkle_node(&leaves[0], &leaves[1])};
    AUTO_BUFFER struct buffer signed_head = {0}, cosigned = {0}, tiles = {0};
    struct checkpoint_note note;
    checkpoint_put(&signed_head, ORIGIN, &second, key);
    INVARIANT(checkpoint_parse(buffer_span(&signed_head), &note, &error));
    buffer_put(&cosigned, buffer_span(&signed_head));
    checkpoint_put_cosignature(&cosigned, &note, "witness", key);
    for (enum proof_kind kind = PROOF_INCLUSION; kind <= PROOF_CONSISTENCY; kind++) {
        AUTO_PROOF_FILE struct proof_file file = {
            kind, kind == PROOF_CONSISTENCY, .proof = {{leaves[1]}, 1}, buffer_span(&cosigned)};
        AUTO_BUFFER struct buffer text = {0};
        buffer_put_string(&file.entry, "a");
        proof_file_put(&text, &file);
        fuzz_seed_part('n', buffer_span(&text));
    }
    buffer_put_u64(&tiles, second.size);
    buffer_put_u64(&tiles, first.size);
    buffer_put(&tiles, span_of(leaves, sizeof leaves));
    fuzz_seed_part('t', buffer_span(&tiles));
    buffer_put_zeros(&tiles, TILE_WIDTH * DIGEST_SIZE);
    fuzz_seed_part('t', buffer_span(&tiles));
}

static void seed_host_log(void)
{
    struct checkpoint head = {run.receipts, merkle_root(&run.head.tree)};
    launching = host_entry_of_launch(run.launch);
    closing = host_entry_of_close(json_get_string(run.launch, "partition"), &head);
    fuzz_seed_text('h', "{\"version\":1,\"type\":\"launch\",\"time\":\"\",\"partition\":\"@\","
                        "\"artifact\":\"@\",\"sandbox_backend\":\"@\",\"decision\":\"@\","
                        "\"report_digest\":\"@\"}\n"
                        "{\"version\":1,\"type\":\"close\",\"time\":\"\",\"partition\":\"@\","
                        "\"size\":6,\"root\":\"@\"}");
}

void notes_start(const struct signing_key *host, const char *folder)
{
    key = host;
    run_folder = folder;
    log_folder = harness_scratch();
    FUZZ_OK(audit_folder(folder, &(struct audit_options){.keys = KEY_LIST_OF(&key->public_key)},
                         &run, &error),
            &error);
    seed_proofs();
    seed_host_log();
}

void notes_one(struct span input)
{
    fuzz_dispatch(parts, COUNT_OF(parts), input);
}
