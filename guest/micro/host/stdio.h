/* The operator's standard streams. To the agent they are pipes. */
#pragma once

struct session;

/* Gives the current process descriptors 0, 1 and 2. */
void stdio_install(struct session *session);
