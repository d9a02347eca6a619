#include "broker/attestation.h"

#include <errno.h>

#include "broker/judge.h"
#include "support/clock.h"

/* The report's own receipt is written first, so the head that it gives covers that too. */
static bool issue(struct broker *broker, const struct later_report *report, struct buffer *token,
                  struct error *error)
{
    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "occasion", report->nonce ? REPORT_FOR_QUOTE : REPORT_FOR_AGENT);
    if (report->nonce)
        json_add_string(details, "nonce", report->nonce);
    else
        witness_add_salted(details, "agent_data", report->agent_data);
    if (!judge_lifecycle(broker, "report", details))
        return fail(error, ERROR_IO, "the partition's log cannot be written");
    if (!witness_sync(broker->witness, error)) {
        broker_fail(broker, error);
        return false;
    }
    return witness_report(broker->witness, report, token, error);
}

int attestation_accept(struct connection *connection, struct span data)
{
    struct error error;
    /* Each costs the supervisor a sync and two signatures, so it counts as an action. */
    bool has_room =
        quotas_room(&connection->broker->gate->quotas, QUOTA_ACTIONS, clock_monotonic()) > 0;
    judge_charge(connection->broker, has_room ? QUOTA_ACTIONS : QUOTA_REFUSALS, 1);
    if (!has_room) {
        judge_note_refusal(connection->broker, REASON_ACTIONS_QUOTA, (struct approval_code){0});
        return EDQUOT;
    }
    if (!issue(connection->broker, &(struct later_report){.agent_data = data},
               connection_output(connection), &error))
        return EIO;
    connection->closing = true;
    return 0;
}

void attestation_answer(struct broker *broker, struct control_request *request)
{
    struct error error;
    struct later_report report = {.nonce = json_get_text(request->packet.head, "nonce")};
    AUTO_PACKET struct packet answer = {.head = json_new_object()};
    if (!report_check_nonce(report.nonce, &error) || !issue(broker, &report, &answer.body, &error))
        control_refuse(request->socket, EIO, "%s", error.text);
    else if (packet_send(request->socket, &answer) != 0)
        control_refuse(request->socket, EMSGSIZE, "the report is too long to pass on");
}
