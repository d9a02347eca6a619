/* CHANNEL_ATTEST, and the operator's like request: a fresh report on this partition. */
#pragma once

#include "broker/connection.h"
#include "broker/peers/control.h"

int attestation_accept(struct connection *connection, struct span data);

/* Answers {nonce} with the report as the packet's body. */
void attestation_answer(struct broker *broker, struct control_request *request);
