#include "attest/checkpoint.h"

#include <inttypes.h>

#include "attest/finding.h"
#include "crypto/base64.h"
#include "support/text.h"

/* An em dash and a space. */
#define SIGNATURE_MARK "\xe2\x80\x94 "
/* What stands between a key's name and its bytes in its id: a newline, and the type for Ed25519. */
#define KEY_ID_SEPARATOR "\n\x01"

enum {
    KEY_ID_SIZE = 4
};

char *checkpoint_origin(const char *partition)
{
    return string_format("rvm/partition/%s", partition);
}

/* The note's key id is the first KEY_ID_SIZE bytes of this. */
static struct digest hash_key(const char *name, const struct public_key *key)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, span_of_string(name));
    hasher_add(&hasher, span_of_string(KEY_ID_SEPARATOR));
    hasher_add(&hasher, span_of(key->bytes, KEY_SIZE));
    return hasher_digest(&hasher);
}

static void put_text(struct buffer *out, const char *origin, const struct checkpoint *checkpoint)
{
    buffer_put_format(out, "%s\n%" PRIu64 "\n", origin, checkpoint->size);
    base64_put(out, span_of(checkpoint->root.bytes, DIGEST_SIZE), BASE64_PADDED);
    buffer_put_u8(out, '\n');
}

void checkpoint_put(struct buffer *out, const char *origin, const struct checkpoint *checkpoint,
                    const struct signing_key *key)
{
    AUTO_BUFFER struct buffer text = {0};
    put_text(&text, origin, checkpoint);
    struct digest id = hash_key(origin, &key->public_key);
    struct signature signature = key_sign(key, buffer_span(&text));
    AUTO_BUFFER struct buffer seal = {0};
    buffer_put(&seal, span_of(id.bytes, KEY_ID_SIZE));
    buffer_put(&seal, span_of(signature.bytes, SIGNATURE_SIZE));

    buffer_put(out, buffer_span(&text));
    buffer_put_format(out, "\n" SIGNATURE_MARK "%s ", origin);
    base64_put(out, buffer_span(&seal), BASE64_PADDED);
    buffer_put_u8(out, '\n');
}

static bool check_signatures(struct reader *lines, struct span text, const char *origin,
                             const struct public_key *key, struct error *error)
{
    struct digest id = hash_key(origin, key);
    bool is_signed = false;
    while (!reader_done(lines)) {
        struct reader line = reader_of(reader_until(lines, '\n'));
        bool marked = reader_accept(&line, SIGNATURE_MARK);
        struct span name = reader_until(&line, ' ');
        AUTO_BUFFER struct buffer bytes = {0};
        if (!marked || !base64_decode(line.rest, BASE64_PADDED, &bytes) ||
            bytes.length <= KEY_ID_SIZE)
            return fail_invalid(error, "a signature line is malformed");

        struct reader seal = reader_of(buffer_span(&bytes));
        if (!span_is(name, origin) ||
            !span_equal(reader_take(&seal, KEY_ID_SIZE), span_of(id.bytes, KEY_ID_SIZE)))
            continue;
        struct signature signature;
        reader_copy(&seal, signature.bytes, SIGNATURE_SIZE);
        if (!reader_done(&seal) || !key_verify(key, text, &signature))
            return fail_invalid(error,
                                "its signature does not match: it was changed after signing");
        is_signed = true;
    }
    return is_signed || fail_invalid(error, "the key that signed the receipts has not signed it");
}

bool checkpoint_verify(struct span note, const char *origin, const struct public_key *key,
                       struct checkpoint *checkpoint, struct error *error)
{
    struct reader lines = reader_of(note);
    struct span named = reader_until(&lines, '\n');
    struct span size = reader_until(&lines, '\n');
    struct span root = reader_until(&lines, '\n');
    struct span text = span_of(note.data, note.length - lines.rest.length);
    if (!reader_accept(&lines, "\n") || note.data[note.length - 1] != '\n' ||
        !text_parse_u64(size, &checkpoint->size) ||
        !base64_decode_exact(root, BASE64_PADDED, checkpoint->root.bytes, DIGEST_SIZE))
        return fail_invalid(error, "it is not a signed checkpoint");
    if (!span_is(named, origin))
        return fail_invalid(error, "it belongs to another log than %s", origin);
    return check_signatures(&lines, text, origin, key, error);
}
