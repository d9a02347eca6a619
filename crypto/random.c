#include "crypto/random.h"

#include <sodium.h>

#include "support/text.h"

#define MAX_BYTES 32

void random_hex(char *text, size_t size)
{
    uint8_t bytes[MAX_BYTES];
    size_t count = size / 2;
    INVARIANT(size % 2 == 1 && count <= sizeof bytes);
    randombytes_buf(bytes, count);
    text_to_hex(text, span_of(bytes, count));
}
