#include "cli/attest_quote.h"

#include "attest/report.h"
#include "cli/cli.h"
#include "cli/remote.h"

bool attest_quote(const char *who, const char *nonce, bool json, struct error *error)
{
    if (!nonce)
        return fail(error, ERROR_USAGE, "give --nonce the challenge of whoever will check this");
    AUTO_PACKET struct packet request = {.head = packet_new_head("quote")};
    json_add_string(request.head, "nonce", nonce);
    AUTO_REPLY struct reply reply = REPLY_EMPTY;
    if (!report_check_nonce(nonce, error) ||
        !remote_ask(who, &request, REMOTE_FOREVER, &reply, error))
        return false;
    AUTO_JSON cJSON *result = json_new_object();
    json_add_string(result, "report", buffer_string(&reply.packet.body));
    if (json)
        cli_print_json(result);
    else
        puts(buffer_string(&reply.packet.body));
    return true;
}
