/* The two 32-bit checksums that the format uses. They find accidents, not forgeries. */
#pragma once

#include "support/buffer.h"

uint32_t crc_zlib(struct span bytes);
uint32_t crc_castagnoli(struct span bytes);
