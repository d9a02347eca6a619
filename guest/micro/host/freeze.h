/* Standing still while the machine is saved, and waking in another: see guest/abi/freeze.h. */
#pragma once

#include "guest/abi/freeze.h"

/* Stalls until the agent may go on, on this machine or a new one. */
void freeze_serve(const struct frame_quiesce *order);

/* Gives the tree the folders that the last wake described. The current task must be a live one. */
void freeze_change_folders(void);
