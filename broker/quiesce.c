#include "broker/quiesce.h"

#include "broker/state.h"
#include "guest/abi/freeze.h"

#define NOTHING ((struct span){0})

void broker_quiesce(struct broker *broker)
{
    INVARIANT(!broker->input.held);
    broker->input.held = true;
    struct frame_quiesce order = {++broker->quiesce_round, broker->input.stream.bytes};
    if (!broker->ended)
        session_send_frame(&broker->session, FRAME_QUIESCE, span_of(&order, sizeof order), NOTHING);
}

void broker_thaw(struct broker *broker)
{
    INVARIANT(broker->input.held);
    broker->input.held = false;
    if (broker->ended)
        return;
    session_send_frame(&broker->session, FRAME_THAW, NOTHING, NOTHING);
    if (broker->input.connection)
        connection_wake(broker->input.connection);
}

bool quiesce_hear(struct broker *broker, struct reader *body)
{
    uint64_t round = reader_u64(body);
    uint64_t status = reader_u64(body);
    if (!reader_done(body) || round <= broker->quiesced_round || round > broker->quiesce_round ||
        status > SESSION_MAX_ERRNO)
        return false;
    broker->quiesced_round = round;
    if (round == broker->quiesce_round && broker->input.held && broker->events.quiesced)
        broker->events.quiesced(broker->owner, (int)status);
    return true;
}
