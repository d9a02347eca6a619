/*
 * The stage of tests/broker, set afresh for each input, with no way out. It is granted no network
 * and no command. Should a fault in the broker dial an address, look up a name or start a program
 * all the same, the call never reaches libc: build.cmake links it to a function that aborts.
 */
#pragma once

#include "tests/broker/stage.h"
#include "tests/fuzz/script.h"

/* Once. The stage's paths stay the same from here on. */
void closed_stage_prepare(void);

/* Then grant, and call stage_start. */
void closed_stage_open(void);

/* Checks that the host did not fail, that the log verifies, and that no descriptor is left. */
void closed_stage_close(void);
