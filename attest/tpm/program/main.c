/*
 * rvm-tpm: the only code that speaks to a TPM. It sees no key of the host's.
 *
 *   rvm-tpm extend DIGEST   extends our PCR
 *   rvm-tpm quote DIGEST    prints {key, quote, signature, pcrs}, with that qualifying data
 */
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <tss2/tss2_esys.h>
#include <tss2/tss2_mu.h>
#include <tss2/tss2_rc.h>
#include <tss2/tss2_tctildr.h>
#include <unistd.h>

#include "attest/tpm/selection.h"
#include "crypto/base64.h"
#include "crypto/p256.h"

#define DEFAULT_TCTI "device:/dev/tpmrm0"
#define PATIENCE_SECONDS 30
#define NO_SESSIONS ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE
#define EMPTY_PASSWORD ESYS_TR_PASSWORD, ESYS_TR_NONE, ESYS_TR_NONE

/*
 * A TPM derives a primary key from its seed and the template, so this one is the same each time and
 * needs no storage. Being restricted, it signs only what the TPM itself has put together.
 */
static const TPM2B_PUBLIC key_template = {
    .publicArea = {
        .type = TPM2_ALG_ECC,
        .nameAlg = TPM2_ALG_SHA256,
        .objectAttributes = TPMA_OBJECT_FIXEDTPM | TPMA_OBJECT_FIXEDPARENT |
                            TPMA_OBJECT_SENSITIVEDATAORIGIN | TPMA_OBJECT_USERWITHAUTH |
                            TPMA_OBJECT_NODA | TPMA_OBJECT_RESTRICTED | TPMA_OBJECT_SIGN_ENCRYPT,
        .parameters.eccDetail =
            {
                .symmetric.algorithm = TPM2_ALG_NULL,
                .scheme = {.scheme = TPM2_ALG_ECDSA, .details.ecdsa.hashAlg = TPM2_ALG_SHA256},
                .curveID = TPM2_ECC_NIST_P256,
                .kdf.scheme = TPM2_ALG_NULL,
            },
    }};

static void require(TSS2_RC result, const char *deed)
{
    if (result == TSS2_RC_SUCCESS)
        return;
    fprintf(stderr, "the TPM could not %s: %s\n", deed, Tss2_RC_Decode(result));
    exit(EXIT_FAILURE);
}

static void give_up_waiting(int signal_number)
{
    (void)signal_number;
    static const char complaint[] = "the TPM does not answer\n";
    _exit(write(STDERR_FILENO, complaint, sizeof complaint - 1) < 0 ? 2 : EXIT_FAILURE);
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Always by name: left to itself, the library would go on to try a simulator's TCP port. */
static ESYS_CONTEXT *connect_to_tpm(void)
{
    const char *name = setting("RVM_TCTI") ?: setting("TPM2TOOLS_TCTI") ?: DEFAULT_TCTI;
    TSS2_TCTI_CONTEXT *tcti;
    ESYS_CONTEXT *tpm;
    if (Tss2_TctiLdr_Initialize(name, &tcti) != TSS2_RC_SUCCESS) {
        fprintf(stderr, "no TPM answers at %s; join the group tss, or name another in RVM_TCTI\n",
                name);
        exit(EXIT_FAILURE);
    }
    require(Esys_Initialize(&tpm, tcti, NULL), "be opened");
    return tpm;
}

static TPML_PCR_SELECTION select_pcrs(unsigned pcrs)
{
    TPMS_PCR_SELECTION bank = {.hash = TPM2_ALG_SHA256, .sizeofSelect = TPM_PCR_COUNT / 8};
    for (unsigned i = 0; i < bank.sizeofSelect; i++)
        bank.pcrSelect[i] = (uint8_t)(pcrs >> 8 * i);
    return (TPML_PCR_SELECTION){1, {bank}};
}

static void extend(ESYS_CONTEXT *tpm, const struct digest *digest)
{
    TPML_DIGEST_VALUES values = {1, {{.hashAlg = TPM2_ALG_SHA256}}};
    memcpy(values.digests[0].digest.sha256, digest->bytes, DIGEST_SIZE);
    require(Esys_PCR_Extend(tpm, ESYS_TR_PCR0 + TPM_OWN_PCR, EMPTY_PASSWORD, &values),
            "extend a PCR");
}

static void add_pcrs(ESYS_CONTEXT *tpm, cJSON *pcrs)
{
    for (unsigned pcr = 0; pcr < TPM_PCR_COUNT; pcr++) {
        if (!(TPM_QUOTED_PCRS >> pcr & 1))
            continue;
        TPML_PCR_SELECTION selection = select_pcrs(1U << pcr);
        AUTO_FREE TPML_DIGEST *values = NULL;
        require(Esys_PCR_Read(tpm, NO_SESSIONS, &selection, NULL, NULL, &values), "read a PCR");
        if (values->count != 1 || values->digests[0].size != DIGEST_SIZE)
            require(TPM2_RC_HASH, "read its SHA-256 bank, which its firmware can turn on");
        struct digest value;
        memcpy(value.bytes, values->digests[0].buffer, DIGEST_SIZE);
        AUTO_FREE char *name = string_format("%u", pcr);
        json_add_string(pcrs, name, digest_name(&value).text);
    }
}

static void copy_coordinate(uint8_t *out, const TPM2B_ECC_PARAMETER *coordinate)
{
    INVARIANT(coordinate->size <= P256_SIZE);
    memcpy(&out[P256_SIZE - coordinate->size], coordinate->buffer, coordinate->size);
}

static ESYS_TR load_key(ESYS_CONTEXT *tpm, cJSON *jwk)
{
    ESYS_TR handle;
    AUTO_FREE TPM2B_PUBLIC *made = NULL;
    require(Esys_CreatePrimary(tpm, ESYS_TR_RH_ENDORSEMENT, EMPTY_PASSWORD,
                               &(TPM2B_SENSITIVE_CREATE){0}, &key_template, NULL,
                               &(TPML_PCR_SELECTION){0}, &handle, &made, NULL, NULL, NULL),
            "derive its attestation key");
    struct p256_key key = {0};
    copy_coordinate(key.x, &made->publicArea.unique.ecc.x);
    copy_coordinate(key.y, &made->publicArea.unique.ecc.y);
    p256_to_jwk(jwk, &key);
    return handle;
}

static void quote(ESYS_CONTEXT *tpm, const struct digest *digest)
{
    AUTO_JSON cJSON *answer = json_new_object();
    add_pcrs(tpm, json_add_object(answer, "pcrs"));
    ESYS_TR key = load_key(tpm, json_add_object(answer, "key"));

    TPM2B_DATA qualifying = {.size = DIGEST_SIZE};
    memcpy(qualifying.buffer, digest->bytes, DIGEST_SIZE);
    TPML_PCR_SELECTION selection = select_pcrs(TPM_QUOTED_PCRS);
    AUTO_FREE TPM2B_ATTEST *quoted = NULL;
    AUTO_FREE TPMT_SIGNATURE *signature = NULL;
    TSS2_RC result =
        Esys_Quote(tpm, key, EMPTY_PASSWORD, &qualifying,
                   &(TPMT_SIG_SCHEME){.scheme = TPM2_ALG_NULL}, &selection, &quoted, &signature);
    require(Esys_FlushContext(tpm, key), "unload its attestation key");
    require(result, "make a quote");

    uint8_t marshalled[sizeof *signature];
    size_t length = 0;
    require(Tss2_MU_TPMT_SIGNATURE_Marshal(signature, marshalled, sizeof marshalled, &length),
            "give its signature");
    base64_add(answer, "quote", span_of(quoted->attestationData, quoted->size));
    base64_add(answer, "signature", span_of(marshalled, length));
    AUTO_BUFFER struct buffer text = {0};
    json_put_compact(&text, answer);
    puts(buffer_string(&text));
}

int main(int argc, char **argv)
{
    struct digest digest;
    bool extends = argc == 3 && !strcmp(argv[1], "extend");
    if (argc != 3 || (!extends && strcmp(argv[1], "quote") != 0) ||
        !digest_parse_hex(argv[2], &digest)) {
        fputs("rvm-tpm is started by rvm; see 'rvm run --help' on --tpm\n", stderr);
        return ERROR_USAGE;
    }
    INVARIANT(sodium_init() >= 0);
    signal(SIGALRM, give_up_waiting);
    alarm(PATIENCE_SECONDS);
    setenv("TSS2_LOG", "all+none", false);
    ESYS_CONTEXT *tpm = connect_to_tpm();
    if (extends)
        extend(tpm, &digest);
    else
        quote(tpm, &digest);
    Esys_Finalize(&tpm);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
