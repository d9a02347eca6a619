#include <endian.h>

#include "attest/tpm/events.h"
#include "attest/tpm/quote.h"
#include "attest/tpm/selection.h"
#include "crypto/base64.h"
#include "support/text.h"
#include "tests/fuzz/parts.h"

/* P-256's generator and its order. */
#define GENERATOR_X "6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296"
#define GENERATOR_Y "4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5"
#define ORDER "ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551"

static struct error error;
static const struct tpm_binding binding = {.partition = "partition", .nonce = "challenge"};
static struct p256_key generator;
static uint8_t order[P256_SIZE];
static cJSON *claim;

/* Returns the carry. */
static int add(uint8_t *sum, const uint8_t *a, int sign, const uint8_t *b)
{
    int carry = 0;
    for (int i = P256_SIZE - 1; i >= 0; i--) {
        carry += a[i] + sign * b[i];
        sum[i] = (uint8_t)carry;
        carry >>= 8;
    }
    return carry;
}

static void put_sized(struct buffer *out, struct span bytes)
{
    buffer_put_u16(out, htobe16((uint16_t)bytes.length));
    buffer_put(out, bytes);
}

/* ECDSA in which the secret key and the nonce are both 1, so that s is the digest plus r. */
static void put_signature(struct buffer *out, struct span quote)
{
    uint8_t sum[P256_SIZE], reduced[P256_SIZE];
    int carry = add(sum, digest_of(quote).bytes, 1, generator.x);
    carry += add(reduced, sum, -1, order);
    buffer_put(out, span_of("\0\x18\0\x0b", 4)); /* ECDSA, SHA-256 */
    put_sized(out, span_of(generator.x, P256_SIZE));
    put_sized(out, span_of(carry < 0 ? sum : reduced, P256_SIZE));
}

/* A quote, an event log, and a signature unless a good one is to be made. */
static bool check_quote(struct span pieces)
{
    struct reader rest = reader_of(pieces);
    struct span quote = fuzz_take(&rest);
    AUTO_BUFFER struct buffer signature = {0};
    base64_add(claim, "quote", quote);
    base64_add(claim, "event_log", fuzz_take(&rest));
    put_signature(&signature, quote);
    base64_add(claim, "signature", reader_done(&rest) ? buffer_span(&signature) : rest.rest);
    return tpm_quote_check(claim, &binding, &error);
}

static void read_quote(struct span pieces)
{
    check_quote(pieces);
}

static void read_events(struct span log)
{
    cJSON_Delete(tpm_events_parse(log, &error));
}

static const struct fuzz_part parts[] = {{'q', read_quote}, {'e', read_events}};

static struct digest claim_pcrs(const cJSON *events)
{
    struct hasher hasher;
    const struct digest start = {0};
    cJSON *pcrs = json_add_object(claim, "pcrs");
    json_add_string(claim, "start", digest_name(&start).text);
    hasher_start(&hasher);
    for (unsigned pcr = 0; pcr < TPM_PCR_COUNT; pcr++) {
        if (!(TPM_QUOTED_PCRS >> pcr & 1))
            continue;
        struct digest value = pcr == TPM_OWN_PCR ? tpm_events_replay(&start, events) : start;
        json_add_string(pcrs, harness_path("%u", pcr), digest_name(&value).text);
        hasher_add(&hasher, span_of(value.bytes, DIGEST_SIZE));
    }
    return hasher_digest(&hasher);
}

void quotes_start(void)
{
    INVARIANT(text_from_hex(span_of_string(GENERATOR_X), generator.x, P256_SIZE) &&
              text_from_hex(span_of_string(GENERATOR_Y), generator.y, P256_SIZE) &&
              text_from_hex(span_of_string(ORDER), order, P256_SIZE));
    claim = json_new_object();
    p256_to_jwk(json_add_object(claim, "key"), &generator);
    AUTO_JSON cJSON *events = tpm_events_needed(&binding);

    AUTO_BUFFER struct buffer seed = {0}, log = {0};
    buffer_put(&seed, span_of("\xffTCG\x80\x18\0\0", 8)); /* a quote, by a key with no name */
    put_sized(&seed, span_of(tpm_qualifying_data(&binding).bytes, DIGEST_SIZE));
    buffer_put_zeros(&seed, 25);                       /* the clock and the firmware */
    buffer_put(&seed, span_of("\0\0\0\1\0\x0b\4", 7)); /* one bank, and its bitmap's size */
    buffer_put_u32(&seed, TPM_QUOTED_PCRS);
    put_sized(&seed, span_of(claim_pcrs(events).bytes, DIGEST_SIZE));
    buffer_put_string(&seed, FUZZ_BREAK);
    tpm_events_put(&log, events);
    fuzz_put(&seed, buffer_span(&log));
    FUZZ_OK(check_quote(buffer_span(&seed)), &error);
    fuzz_seed_part('q', buffer_span(&seed));
    put_signature(&seed, span_of_string("another quote"));
    fuzz_seed_part('q', buffer_span(&seed));
    fuzz_seed_part('e', buffer_span(&log));
}

void quotes_one(struct span input)
{
    fuzz_dispatch(parts, COUNT_OF(parts), input);
}
