/* Granted folders, mounted with the kernel's 9P client. `fields` are those of the frame named. */
#pragma once

#include "guest/linux/init.h"

/* Whose the files appear to be. The host decides what may be done with them. */
void folders_set_owner(uid_t user, gid_t group);

/* For FRAME_FOLDER, before and after FRAME_START. */
int folders_add(struct reader *fields);
void folders_add_late(struct reader *fields);
/* For FRAME_FOLDER_GONE. */
void folders_remove(struct reader *fields);

size_t folders_connection_count(void);
uint64_t folders_requests_made(void);

/* Awaits each reply that is owed, and lets no request out. EBUSY if `deadline` comes first. */
int folders_hold(uint64_t deadline);
/* While they are held: the connections were an earlier machine's. */
void folders_disconnect(void);
/* Then for each FRAME_FOLDER. False for a new one, to be added once they have been resumed. */
bool folders_reconnect(struct reader *fields);
/* Undoes folders_hold, even if it failed, and unmounts those that were not reconnected. */
void folders_resume(void);
