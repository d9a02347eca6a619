#include "attest/checkpoint.h"

#include <inttypes.h>

#include "attest/finding.h"
#include "crypto/base64.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

/* An em dash and a space. */
#define SIGNATURE_MARK "\xe2\x80\x94 "
#define KEY_ID_SIZE 4

struct note_key_id {
    uint8_t bytes[KEY_ID_SIZE];
};

/* What a signature line holds. Only a cosignature has a time. */
struct seal {
    uint64_t time;
    struct signature signature;
};

struct checkpoint checkpoint_of(const struct merkle *tree)
{
    return (struct checkpoint){tree->size, merkle_root(tree)};
}

bool checkpoint_equal(const struct checkpoint *a, const struct checkpoint *b)
{
    return a->size == b->size && digest_equal(&a->root, &b->root);
}

char *checkpoint_origin(const char *partition)
{
    return string_format("rvm/partition/%s", partition);
}

static void put_key(struct buffer *out, const struct public_key *key, enum checkpoint_role role)
{
    buffer_put_u8(out, (uint8_t)role);
    buffer_put(out, span_of(key->bytes, KEY_SIZE));
}

static struct note_key_id id_of(struct span name, const struct public_key *key,
                                enum checkpoint_role role)
{
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_put(&bytes, name);
    buffer_put_u8(&bytes, '\n');
    put_key(&bytes, key, role);
    struct note_key_id id;
    memcpy(id.bytes, digest_of(buffer_span(&bytes)).bytes, KEY_ID_SIZE);
    return id;
}

char *checkpoint_verifier_key(const char *name, const struct public_key *key,
                              enum checkpoint_role role)
{
    char id[2 * KEY_ID_SIZE + 1];
    text_to_hex(id, span_of(id_of(span_of_string(name), key, role).bytes, KEY_ID_SIZE));
    AUTO_BUFFER struct buffer bytes = {0};
    put_key(&bytes, key, role);
    AUTO_FREE char *encoded = base64_string(buffer_span(&bytes), BASE64_PADDED);
    return string_format("%s+%s+%s", name, id, encoded);
}

static void put_message(struct buffer *out, struct span text, enum checkpoint_role role,
                        uint64_t time)
{
    if (role == CHECKPOINT_COSIGNER)
        buffer_put_format(out, "cosignature/v1\ntime %" PRIu64 "\n", time);
    buffer_put(out, text);
}

static void put_signature_line(struct buffer *out, struct span text, const char *name,
                               const struct signing_key *key, enum checkpoint_role role)
{
    uint64_t time = clock_wall() / SECOND;
    AUTO_BUFFER struct buffer message = {0};
    put_message(&message, text, role, time);

    AUTO_BUFFER struct buffer seal = {0};
    buffer_put(&seal,
               span_of(id_of(span_of_string(name), &key->public_key, role).bytes, KEY_ID_SIZE));
    if (role == CHECKPOINT_COSIGNER)
        buffer_put_u64(&seal, __builtin_bswap64(time));
    buffer_put(&seal, span_of(key_sign(key, buffer_span(&message)).bytes, SIGNATURE_SIZE));
    buffer_put_format(out, SIGNATURE_MARK "%s ", name);
    base64_put(out, buffer_span(&seal), BASE64_PADDED);
    buffer_put_u8(out, '\n');
}

void checkpoint_put(struct buffer *out, const char *origin, const struct checkpoint *checkpoint,
                    const struct signing_key *key)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_put_format(&text, "%s\n%" PRIu64 "\n", origin, checkpoint->size);
    base64_put(&text, span_of(checkpoint->root.bytes, DIGEST_SIZE), BASE64_PADDED);
    buffer_put_u8(&text, '\n');

    buffer_put(out, buffer_span(&text));
    buffer_put_u8(out, '\n');
    put_signature_line(out, buffer_span(&text), origin, key, CHECKPOINT_SIGNER);
}

void checkpoint_put_cosignature(struct buffer *out, const struct checkpoint_note *note,
                                const char *name, const struct signing_key *key)
{
    put_signature_line(out, note->text, name, key, CHECKPOINT_COSIGNER);
}

bool checkpoint_read_copy(const char *path, size_t limit, struct buffer *out, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!file_read_text(path, limit, &text, error))
        return false;
    for (struct reader lines = reader_of(text_trim(buffer_span(&text))); !reader_done(&lines);) {
        buffer_put(out, text_trim(reader_until(&lines, '\n')));
        buffer_put_u8(out, '\n');
    }
    return out->length > 0 || fail_undecidable(error, "%s is empty", path);
}

static bool is_plain(struct span note)
{
    for (size_t i = 0; i < note.length; i++) {
        if (note.data[i] < ' ' && note.data[i] != '\n')
            return false;
    }
    return note.length > 0 && note.data[note.length - 1] == '\n' && text_is_utf8(note);
}

bool checkpoint_parse_count(struct span line, uint64_t *count)
{
    return text_parse_u64(line, count) && (line.length == 1 || line.data[0] != '0');
}

bool checkpoint_parse(struct span bytes, struct checkpoint_note *note, struct error *error)
{
    struct reader lines = reader_of(bytes);
    note->origin = reader_until(&lines, '\n');
    struct span size = reader_until(&lines, '\n');
    struct span root = reader_until(&lines, '\n');
    /* Extension lines are signed, and mean nothing to us. */
    while (reader_peek(&lines) > '\n')
        reader_until(&lines, '\n');
    note->text = span_of(bytes.data, bytes.length - lines.rest.length);
    if (!reader_accept(&lines, "\n") || !is_plain(bytes) || note->origin.length == 0 ||
        !checkpoint_parse_count(size, &note->head.size) ||
        !base64_decode_exact(root, BASE64_PADDED, note->head.root.bytes, DIGEST_SIZE))
        return fail_invalid(error, "it is not a signed checkpoint");
    note->signatures = lines.rest;
    return true;
}

/* Unicode's White_Space, less what is_plain has refused. */
static bool is_space(int32_t character)
{
    return character == ' ' || character == 0x85 || character == 0xa0 || character == 0x1680 ||
           (character >= 0x2000 && character <= 0x200a) || character == 0x2028 ||
           character == 0x2029 || character == 0x202f || character == 0x205f || character == 0x3000;
}

static bool is_key_name(struct span name)
{
    struct reader reader = reader_of(name);
    for (int32_t character; (character = text_take_character(&reader)) >= 0;) {
        if (character == '+' || is_space(character))
            return false;
    }
    return name.length > 0;
}

/* Checks each line that `key` is said to have signed in this role, and says if there is one. */
static bool check_lines(const struct checkpoint_note *note, const struct public_key *key,
                        enum checkpoint_role role, struct seal *seal, bool *found,
                        struct error *error)
{
    *found = false;
    for (struct reader lines = reader_of(note->signatures); !reader_done(&lines);) {
        struct reader line = reader_of(reader_until(&lines, '\n'));
        bool marked = reader_accept(&line, SIGNATURE_MARK);
        struct span name = reader_until(&line, ' ');
        AUTO_BUFFER struct buffer bytes = {0};
        if (!marked || !is_key_name(name) || !base64_decode(line.rest, BASE64_PADDED, &bytes) ||
            bytes.length <= KEY_ID_SIZE)
            return fail_invalid(error, "a signature line is malformed");

        struct reader fields = reader_of(buffer_span(&bytes));
        if ((role == CHECKPOINT_SIGNER && !span_equal(name, note->origin)) ||
            !span_equal(reader_take(&fields, KEY_ID_SIZE),
                        span_of(id_of(name, key, role).bytes, KEY_ID_SIZE)))
            continue;
        seal->time = role == CHECKPOINT_COSIGNER ? __builtin_bswap64(reader_u64(&fields)) : 0;
        reader_copy(&fields, seal->signature.bytes, SIGNATURE_SIZE);
        AUTO_BUFFER struct buffer message = {0};
        put_message(&message, note->text, role, seal->time);
        if (!reader_done(&fields) || !key_verify(key, buffer_span(&message), &seal->signature))
            return fail_invalid(error,
                                "its signature does not match: it was changed after signing");
        *found = true;
    }
    return true;
}

bool checkpoint_find_signer(const struct checkpoint_note *note, const struct key_list *keys,
                            struct public_key *signer, struct error *error)
{
    bool found = false;
    for (size_t i = 0; i < keys->count && !found; i++) {
        *signer = keys->keys[i];
        if (!check_lines(note, signer, CHECKPOINT_SIGNER, &(struct seal){0}, &found, error))
            return false;
    }
    return found || fail_invalid(error, "none of the keys that were given has signed it");
}

bool checkpoint_check_cosignature(const struct checkpoint_note *note, const struct public_key *key,
                                  uint64_t *time, struct error *error)
{
    struct seal seal = {0};
    bool found;
    if (!check_lines(note, key, CHECKPOINT_COSIGNER, &seal, &found, error))
        return false;
    *time = seal.time;
    return found || fail_invalid(error, "%s has not cosigned it", key_issuer_id(key).text);
}

bool checkpoint_verify(struct span bytes, const char *origin, const struct public_key *key,
                       struct checkpoint *checkpoint, struct error *error)
{
    struct checkpoint_note note;
    bool found;
    if (!checkpoint_parse(bytes, &note, error))
        return false;
    if (!span_is(note.origin, origin))
        return fail_invalid(error, "it belongs to another log than %s", origin);
    *checkpoint = note.head;
    return check_lines(&note, key, CHECKPOINT_SIGNER, &(struct seal){0}, &found, error) &&
           (found || fail_invalid(error, "the key that signed the receipts has not signed it"));
}
