#include "partition/call_name_x86.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct call_name call_name_of(uint32_t number)
{
    /* Arrays, not pointers: those would each need a relocation at every start of rvm. */
    static const char names[][sizeof(struct call_name)] = {
#include "syscall_names_x86.inc"
    };
    struct call_name name;
    if (number < COUNT_OF(names) && names[number][0])
        memcpy(name.text, names[number], sizeof name.text);
    else
        snprintf(name.text, sizeof name.text, "%" PRIu32, number);
    return name;
}
