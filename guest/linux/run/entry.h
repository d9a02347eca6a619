/* The entry process, whose life is the run's, and the frames that concern the whole guest. */
#pragma once

/* Reads the launch's description, assembles the root, and starts the process. */
void entry_launch(void);
