/* Decimal numbers as text, without the rounding of a double. */
#pragma once

#include "support/buffer.h"

/*
 * Appends the one spelling of a JSON number's value, so 1.50 and 15e-1 are both 1.5, and -0 is 0.
 * It is ECMAScript's, except that every digit is kept and a whole number of up to 63 digits has no
 * exponent.
 */
void number_put_normal(struct buffer *out, struct span number);

/* A macro's digits as a string literal, for a fixed message that names a limit. */
#define NUMBER_TEXT(macro) NUMBER_TEXT_OF(macro)
#define NUMBER_TEXT_OF(digits) #digits
