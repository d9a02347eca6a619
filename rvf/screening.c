#include "rvf/screening.h"

#include <sodium.h>

#include "rvf/host_file.h"
#include "support/file.h"
#include "support/progress.h"
#include "support/text.h"

#define MAX_KEY_FILE_SIZE (128 * KIB)
#define SEED_SPELLING_MAX 64

static bool holds(struct span bytes, struct span part)
{
    return bytes.length > 0 && memmem(bytes.data, bytes.length, part.data, part.length);
}

/* The seed, raw or as a key file or PEM spells it: PKCS #8 leaves its last 30 bytes aligned. */
static bool holds_seed(struct span bytes, const struct signing_key *key)
{
    enum {
        UNALIGNED = 2
    };
    char text[sodium_base64_ENCODED_LEN(KEY_SEED_SIZE, sodium_base64_VARIANT_ORIGINAL)];
    sodium_bin2base64(text, sizeof text, &key->secret[UNALIGNED], KEY_SEED_SIZE - UNALIGNED,
                      sodium_base64_VARIANT_ORIGINAL);
    bool found = span_contains(bytes, text) || holds(bytes, span_of(key->secret, KEY_SEED_SIZE));
    sodium_memzero(text, sizeof text);
    return found;
}

/* Any rvforge key file, the host's included, however an editor has saved it. */
static bool is_key_file(struct span bytes)
{
    AUTO_BUFFER struct buffer text = {0};
    struct error ignored;
    if (bytes.length > MAX_KEY_FILE_SIZE || !text_decode(bytes, &text, &ignored))
        return false;
    return span_starts_with(text_trim(buffer_span(&text)), "{") &&
           span_contains(buffer_span(&text), "\"privateKey\"") &&
           span_contains(buffer_span(&text), KEY_PRIVATE_OPENING);
}

bool screening_finds_key(const struct signing_key *key, struct span content)
{
    return is_key_file(content) || (key && holds_seed(content, key));
}

struct seed_search {
    const struct signing_key *key;
    struct progress *progress;
    struct buffer window; /* the last piece's end, then this piece */
    bool found;
};

static bool search_piece(void *owner, struct span piece, struct error *error)
{
    struct seed_search *search = owner;
    struct buffer *window = &search->window;
    (void)error;
    buffer_drop_front(window, window->length - size_min(window->length, SEED_SPELLING_MAX));
    buffer_put(window, piece);
    search->found |= holds_seed(buffer_span(window), search->key);
    progress_add(search->progress, piece.length);
    return true;
}

bool screening_read(const struct signing_key *key, int fd, const char *path, uint64_t length,
                    bool *found, struct error *error)
{
    if (length <= MAX_KEY_FILE_SIZE) {
        AUTO_BUFFER struct buffer content = {0};
        bool is_read = file_read_fd(fd, path, length, &content, error);
        *found = is_read && screening_finds_key(key, buffer_span(&content));
        return is_read;
    }
    AUTO_PROGRESS struct progress progress = progress_start("screening", length);
    struct seed_search search = {.key = key, .progress = &progress};
    bool is_read = !search.key ||
                   host_file_pour_fd(fd, path, length, (struct sink){search_piece, &search}, error);
    buffer_release(&search.window);
    *found = search.found;
    return is_read;
}
