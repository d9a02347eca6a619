/* Asking the guest to stand still, so that its machine can be saved: see guest/abi/freeze.h. */
#pragma once

#include "broker/broker.h"

/* Holds the operator's input back. The `quiesced` event follows, if the guest answers. */
void broker_quiesce(struct broker *broker);

/* One for each broker_quiesce. No event comes after it. */
void broker_thaw(struct broker *broker);

/* Serves FRAME_QUIESCED. False for one that no guest may send. */
bool quiesce_hear(struct broker *broker, struct reader *body);
