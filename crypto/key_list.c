/* A set of public keys, each with its term. key_forms.c reads and writes one. */
#include <string.h>

#include "crypto/key.h"

void key_list_release(struct key_list *list)
{
    memory_release(&list->keys);
    memory_release(&list->terms);
    memory_release(&list->tpm_keys);
    name_index_release(&list->places);
    *list = (struct key_list){0};
}

/* The list's count if the key is not in it. */
static size_t place_of(const struct key_list *list, const struct public_key *key)
{
    size_t place = 0;
    if (list->places.root)
        return name_index_find(&list->places, span_of(key, sizeof *key), &place) ? place
                                                                                 : list->count;
    while (place < list->count && !key_equal(&list->keys[place], key))
        place++;
    return place;
}

bool key_list_has(const struct key_list *list, const struct public_key *key)
{
    return place_of(list, key) < list->count;
}

struct key_term key_list_term(const struct key_list *list, const struct public_key *key)
{
    size_t place = place_of(list, key);
    return list->terms && place < list->count ? list->terms[place] : (struct key_term){0};
}

static uint64_t earlier_bound(uint64_t a, uint64_t b)
{
    return a && (!b || a < b) ? a : b;
}

uint64_t key_term_end(struct key_term term)
{
    return earlier_bound(term.until, term.revoked);
}

void key_list_add_with_term(struct key_list *list, const struct public_key *key,
                            struct key_term term)
{
    size_t place = name_index_add(&list->places, span_of(key, sizeof *key), list->count);
    if (place == list->count) {
        list->keys = memory_grow(list->keys, list->count, sizeof *list->keys);
        list->terms = memory_grow(list->terms, list->count, sizeof *list->terms);
        list->keys[list->count] = *key;
        list->terms[list->count++] = term;
    }
    struct key_term *held = &list->terms[place];
    held->from = held->from > term.from ? held->from : term.from;
    held->until = earlier_bound(held->until, term.until);
    held->revoked = earlier_bound(held->revoked, term.revoked);
}

void key_list_add(struct key_list *list, const struct public_key *key)
{
    key_list_add_with_term(list, key, (struct key_term){0});
}

bool key_list_has_tpm(const struct key_list *list, const struct p256_key *key)
{
    for (size_t i = 0; i < list->tpm_count; i++) {
        if (memcmp(&list->tpm_keys[i], key, sizeof *key) == 0)
            return true;
    }
    return false;
}

void key_list_add_tpm(struct key_list *list, const struct p256_key *key)
{
    if (key_list_has_tpm(list, key))
        return;
    list->tpm_keys = memory_grow(list->tpm_keys, list->tpm_count, sizeof *key);
    list->tpm_keys[list->tpm_count++] = *key;
}
