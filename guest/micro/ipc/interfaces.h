/* The guest's one network interface, as programs list it. */
#pragma once

#include "guest/micro/memory/user.h"

struct netlink_answer {
    size_t length;
    size_t last_message;
    uint8_t bytes[256];
};

/* What the kernel says to a request of rtnetlink(7). `answer` starts zeroed. 0 or -EINVAL. */
int interfaces_answer(struct io *request, struct netlink_answer *answer);
/* SIOCGIFNAME and SIOCGIFINDEX. */
int interfaces_look_up(unsigned request, user_address argument);
