#include "attest/tlog/proof_file.h"

#include <inttypes.h>

#include "attest/checkpoint.h"
#include "attest/finding.h"
#include "crypto/base64.h"

#define INCLUSION_OPENING "c2sp.org/tlog-proof@v1\n"

void proof_file_release(struct proof_file *file)
{
    buffer_release(&file->entry);
}

void proof_file_put(struct buffer *out, const struct proof_file *file)
{
    if (file->kind == PROOF_INCLUSION) {
        buffer_put_string(out, INCLUSION_OPENING "extra ");
        base64_put(out, buffer_span(&file->entry), BASE64_PADDED);
        buffer_put_format(out, "\nindex %" PRIu64 "\n", file->position);
    } else if (file->kind == PROOF_CONSISTENCY) {
        buffer_put_format(out, "old %" PRIu64 "\n", file->position);
    }
    for (size_t i = 0; i < file->proof.count; i++) {
        base64_put(out, span_of(file->proof.hashes[i].bytes, DIGEST_SIZE), BASE64_PADDED);
        buffer_put_u8(out, '\n');
    }
    if (file->kind != PROOF_NONE)
        buffer_put_u8(out, '\n');
    buffer_put(out, file->note);
}

static bool take_proof(struct reader *lines, struct proof_file *file)
{
    if (file->kind == PROOF_INCLUSION &&
        !(reader_accept(lines, "extra ") &&
          base64_decode(reader_until(lines, '\n'), BASE64_PADDED, &file->entry) &&
          reader_accept(lines, "index ")))
        return false;
    if (!checkpoint_parse_count(reader_until(lines, '\n'), &file->position))
        return false;
    struct merkle_proof *proof = &file->proof;
    while (!reader_accept(lines, "\n")) {
        if (proof->count == MERKLE_MAX_PROOF ||
            !base64_decode_exact(reader_until(lines, '\n'), BASE64_PADDED,
                                 proof->hashes[proof->count++].bytes, DIGEST_SIZE))
            return false;
    }
    return true;
}

bool proof_file_parse(struct span text, struct proof_file *file, struct error *error)
{
    struct reader lines = reader_of(text);
    if (reader_accept(&lines, INCLUSION_OPENING))
        file->kind = PROOF_INCLUSION;
    else if (reader_accept(&lines, "old "))
        file->kind = PROOF_CONSISTENCY;
    if (file->kind != PROOF_NONE && !take_proof(&lines, file))
        return fail_invalid(error, "it is not a proof as 'rvm log prove' writes one");
    file->note = lines.rest;
    return true;
}
