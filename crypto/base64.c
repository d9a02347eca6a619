#include "crypto/base64.h"

#include <sodium.h>

static int variant_of(enum base64_style style)
{
    return style == BASE64_URL ? sodium_base64_VARIANT_URLSAFE_NO_PADDING
                               : sodium_base64_VARIANT_ORIGINAL;
}

void base64_put(struct buffer *out, struct span bytes, enum base64_style style)
{
    size_t with_nul = sodium_base64_encoded_len(bytes.length, variant_of(style));
    sodium_bin2base64((char *)buffer_reserve(out, with_nul), with_nul, bytes.data, bytes.length,
                      variant_of(style));
    buffer_commit(out, with_nul - 1);
}

char *base64_string(struct span bytes, enum base64_style style)
{
    AUTO_BUFFER struct buffer text = {0};
    base64_put(&text, bytes, style);
    return string_copy(buffer_string(&text));
}

static bool decode(struct span text, enum base64_style style, uint8_t *out, size_t room,
                   size_t *length)
{
    *length = 0;
    /* Where char is signed, libsodium 1.0.18 takes a byte above 0x7f for the alphabet's last. */
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] > '~')
            return false;
    }
    return text.length == 0 || sodium_base642bin(out, room, (const char *)text.data, text.length,
                                                 NULL, length, NULL, variant_of(style)) == 0;
}

bool base64_decode(struct span text, enum base64_style style, struct buffer *out)
{
    size_t length;
    if (!decode(text, style, buffer_reserve(out, text.length), text.length, &length))
        return false;
    buffer_commit(out, length);
    return true;
}

bool base64_decode_exact(struct span text, enum base64_style style, uint8_t *out, size_t length)
{
    size_t decoded;
    return decode(text, style, out, length, &decoded) && decoded == length;
}

void base64_add(cJSON *object, const char *name, struct span bytes)
{
    AUTO_FREE char *text = base64_string(bytes, BASE64_URL);
    json_add_string(object, name, text);
}
