/* Names that nobody can guess. */
#pragma once

#include "support/base.h"

/* Fills `text`, whose `size` is odd, with random lower-case hex and a final NUL. */
void random_hex(char *text, size_t size);
