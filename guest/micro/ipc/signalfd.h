#pragma once

/* To be called whenever a signal is queued, so that whoever waits on a signalfd looks again. */
void signalfd_announce(void);
