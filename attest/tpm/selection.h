/* What a quote covers, in the SHA-256 bank. */
#pragma once

/* The id of that algorithm. */
#define TPM_SHA256 0x0b

/* Software cannot reset it, as it can 16 and 23. */
#define TPM_OWN_PCR 15
/* The firmware's eight, which say what booted, and ours. */
#define TPM_QUOTED_PCRS (0xffU | 1U << TPM_OWN_PCR)
#define TPM_PCR_COUNT 24
