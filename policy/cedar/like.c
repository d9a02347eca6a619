#include "policy/cedar/like.h"

static bool holds_at(struct span text, size_t offset, struct span piece)
{
    return piece.length == 0 || (text.data[offset] == piece.data[0] &&
                                 memcmp(&text.data[offset], piece.data, piece.length) == 0);
}

/* Taking each inner piece at its first occurrence is never wrong, so nothing is tried twice. */
bool cedar_is_like(struct span text, const struct cedar_piece *piece)
{
    if (!piece->next)
        return span_equal(text, piece->text);
    if (piece->text.length > text.length || !holds_at(text, 0, piece->text))
        return false;
    size_t matched = piece->text.length;
    for (piece = piece->next; piece->next; piece = piece->next) {
        struct span inner = piece->text;
        if (inner.length == 0)
            continue;
        if (inner.length > text.length - matched)
            return false;
        const uint8_t *found =
            memmem(&text.data[matched], text.length - matched, inner.data, inner.length);
        if (!found)
            return false;
        matched = (size_t)(found - text.data) + inner.length;
    }
    return piece->text.length <= text.length - matched &&
           holds_at(text, text.length - piece->text.length, piece->text);
}
