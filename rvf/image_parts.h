/* The steps that the ways of making an image share. */
#pragma once

#include "rvf/image.h"

MUST_CHECK int image_open_file(const char *path, size_t *length, struct error *error);
uint64_t image_guess_body_length(int source, size_t length, uint8_t tail[PAGE_LENGTH]);

/* Makes `size` bytes of memory, for the caller to write `length` to `fd`, and then finish. */
MUST_CHECK bool image_begin(struct image *image, size_t length, size_t size, const char *path,
                            struct error *error);
MUST_CHECK bool image_finish(const struct image *image, const char *path, struct error *error);

/* Checks another's memory for its seals and its size. Takes the descriptor only if it succeeds. */
MUST_CHECK bool image_take_sealed(struct image *image, int *fd, uint64_t size, uint64_t length,
                                  struct error *error);
