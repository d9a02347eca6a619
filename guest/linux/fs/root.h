/* Assembling the root at boot. */
#pragma once

#include "guest/linux/init.h"

/* In the initramfs. */
#define ROOT_CAP_PROGRAM "/rvm-cap"

/* Once the layers are added. Leaves the initramfs for good. */
int root_enter(void);

/* For each FRAME_PAYLOAD. */
int root_add_payload(struct reader *fields);
