#include "broker/rehearsal.h"

#include "broker/files/files.h"
#include "broker/process/jailer.h"

bool rehearsal_open(struct rehearsal *rehearsal, const struct broker_options *options,
                    struct error *error)
{
    struct broker *broker = &rehearsal->broker;
    broker->gate = options->gate;
    broker->services = options->services;
    rehearsal->asker.broker = broker;
    broker->files = files_open(broker, options, error);
    return broker->files && jailer_open(options, error);
}

void rehearsal_release(struct rehearsal *rehearsal)
{
    files_release(&rehearsal->broker.files);
}
