#include "rvf/crc.h"

#include <limits.h>

#define POLYNOMIAL_ZLIB 0xedb88320
#define POLYNOMIAL_CASTAGNOLI 0x82f63b78

/* The table is cheap beside what it is used on, so it is not kept. */
static uint32_t crc_reflected(uint32_t polynomial, struct span bytes)
{
    uint32_t table[UINT8_MAX + 1];
    for (uint32_t byte = 0; byte < COUNT_OF(table); byte++) {
        uint32_t remainder = byte;
        for (int bit = 0; bit < CHAR_BIT; bit++)
            remainder = (remainder >> 1) ^ (remainder & 1 ? polynomial : 0);
        table[byte] = remainder;
    }
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < bytes.length; i++)
        crc = (crc >> CHAR_BIT) ^ table[(uint8_t)(crc ^ bytes.data[i])];
    return ~crc;
}

uint32_t crc_zlib(struct span bytes)
{
    return crc_reflected(POLYNOMIAL_ZLIB, bytes);
}

uint32_t crc_castagnoli(struct span bytes)
{
    return crc_reflected(POLYNOMIAL_CASTAGNOLI, bytes);
}
