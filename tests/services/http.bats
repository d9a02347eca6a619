# Models and services, from BusyBox in a real guest to a mock server.
# shellcheck disable=SC2016 # the guest's shell and jq expand these

load http_guest

@test "a model gets the host's secret and none of the guest's credentials, and the run is in the evidence" {
    chat "$CHAT" "Authorization: Bearer mine" "X-Api-Key: mine" "Cookie: mine" "Connection: X-Hop" "X-Hop: 1" \
        "X-HTTP-Method-Override: DELETE" "Accept-Encoding: gzip" "Range: bytes=0-3" "X-Kept: yes" \
        "Content-Type: application/x-www-form-urlencoded" | to_model
    contains "$(bodies)" "Hello, agent"
    equals "$(seen '.headers | del(.accept, ."content-length") | to_entries | map("\(.key)=\(.value)") | sort | join(" ")')" \
        "accept-encoding=identity authorization=Bearer $SECRET content-type=application/json host=127.0.0.1:$PORT x-kept=yes"
    equals "$(receipts ev 'select(.decision_seq == null and .tool_name) | [.decision, .resource, .method, .path, .model] | join(" ")')" \
        "allow m POST /v1/chat/completions small"
    equals "$(outcomes '[.status, .tokens, .tokens_estimated, .bytes_sent]')" "[200,42,false,${#CHAT}]"
    equals "$({ outcomes .response.salt | tr a-f A-F | basenc -d --base16; bodies; } | sha256sum)" \
        "$(outcomes .response.sha256)  -"
    contains "$(<ev/launch.json)" "$(sha256sum <"$RVM_BUILD/rvm-http" | cut -d' ' -f1)"
    run -1 grep -r "$SECRET\|messages\":" ev err
    ended_as ev "exited 0 exited"
}

@test "the clients' variables lead to the granted model that suits each" {
    configure '.models = {unused: .models.m, "claude-x": (.models.m + {header: "x-api-key"}), m: .models.m}'
    run -0 agent "${MODEL[@]}" --grant model=claude-x --grant "network=127.0.0.1:$PORT" -- sh -c 'env | grep "_URL\|_KEY" | sort'
    equals "$output" "ANTHROPIC_API_KEY=rvm-placeholder
ANTHROPIC_BASE_URL=http://claude-x.model.rvm.internal
OPENAI_API_KEY=rvm-placeholder
OPENAI_BASE_URL=http://m.model.rvm.internal/v1
RVM_MODEL_CLAUDE_X_URL=http://claude-x.model.rvm.internal
RVM_MODEL_M_URL=http://m.model.rvm.internal
RVM_SERVICE_S_URL=http://s.service.rvm.internal"
}

@test "one connection carries many requests, chunked or expecting 100, over one to the server" {
    {
        chat
        printf 'POST /v1/messages HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n'
        printf '7\r\n{"strea\r\n8\r\nm":true}\r\n0\r\n\r\n'
        request DELETE /v1/models/x
        request GET /v1/models
    } | to_model
    equals "$(statuses)" "200 100 200 403 200"
    equals "$(outcomes .tokens | xargs)" "42 32 0"
    equals "$(seen .port | uniq | wc -l)" 1
}

@test "a model is refused by the capability check: no grant, no such model, or a route that is not allowed" {
    chat | send m.model --config config.json
    refused 403 "model.invoke deny capability not_granted"
    chat | send other.model "${MODEL[@]}"
    refused 403 "model.invoke deny capability outside_scope"
    request POST /v1/files '{}' | to_model
    refused 403 "model.invoke deny capability route_not_allowed"
}

@test "policy sees a model's method, path and the model that is asked for" {
    echo 'permit (principal, action, resource is Model) when { resource.model == "small" &&
        resource.method == "POST" && resource.path == "/v1/chat/completions" };' >policy.cedar
    chat '{"model":"large"}' | to_model --policy policy.cedar
    refused 403 "model.invoke deny policy policy_no_permit"
    { chat '{"model":"small","Model":"large"}'; chat '{"model":"small","model":"large"}'; chat; } |
        to_model --policy policy.cedar
    equals "$(statuses) $(errors .reason | uniq)" "403 403 200 malformed_resource"
}

@test "a request to a model or a service waits for its approval, which serves once" {
    echo '@approval("costly") permit (principal, action, resource);' >policy.cedar
    chat | to_model --policy policy.cedar
    refused 403 "model.invoke require_approval proof approval_required"
    request GET /open/a | to_service --policy policy.cedar
    refused 403 "net.connect require_approval proof approval_required"

    rm -r ev
    chat | to_model --policy policy.cedar --approval-wait 2m 3>&- &
    eventually grep -qs approval_code ev/receipts.jsonl
    equals "$(seen .url)" ""
    run -0 rvm allow-once "$(receipts ev '.approval_code // empty')" --yes
    contains "$output" small
    wait $!
    equals "$(statuses) $(seen .url)" "200 /v1/chat/completions"
}

@test "reported and estimated tokens use up the quota" {
    { chat; chat '{"stream":true}'; chat; } | to_model --quota tokens=45
    equals "$(statuses) $(decisions | tail -1)" "200 200 429 model.invoke rate_limit quota tokens_quota"
    equals "$(outcomes '[.tokens, .tokens_estimated]' | xargs)" "[42,false] [8,true]"
}

@test "events pass as they come, and a stream that is dropped costs what it was allowed" {
    mkdir work
    start "${MODEL[@]}" --grant filesystem=work:/w -- sh -c 'exec 4<&0; nc m.model.rvm.internal 80 <&4 & echo ready
        until [ -e /w/drop ]; do sleep 0.05; done; kill $!; sleep 600'
    chat "$SLOW" >&7
    eventually grep -q '"agent"' out
    touch work/drop
    eventually grep -q rvm:outcome ev/receipts.jsonl
    equals "$(outcomes '[.error, .output_tokens, .tokens_estimated]')" '["abandoned",500,true]'
}

@test "a service is judged as net.connect, under its URL's path" {
    { request GET '/open/%61?q=1'; request HEAD /open/b; request POST /items 'a=1' 'Content-Type: text/plain'; } | to_service
    equals "$(statuses)" "200 200 200"
    equals "$(seen '[.url, .headers."x-api-key", .headers."content-type" // empty] | join(" ")')" \
        "/api/open/a?q=1 $SECRET
/api/open/b $SECRET
/api/items $SECRET text/plain"
    equals "$(receipts ev 'select(.method == "GET") | [.tool_name, .resource, .ip, .service, .path] | join(" ")')" \
        "net.connect 127.0.0.1:$PORT 127.0.0.1 s /open/a"
}

@test "a service is refused by the capability, policy and quota checks" {
    request GET /open/a | send s.service --config config.json
    refused 403 "net.connect deny capability not_granted"
    request GET /open/%2e%2e/closed | to_service
    refused 403 "net.connect deny capability malformed_resource"
    echo 'permit (principal, action, resource is Endpoint) unless {
        resource.service == "s" && resource.method == "GET" && resource.path == "/open/a" };' >policy.cedar
    request GET /open/%61 | to_service --policy policy.cedar
    refused 403 "net.connect deny policy policy_no_permit"
    request GET /open/a | to_service --quota connections=0
    refused 429 "net.connect rate_limit quota connections_quota"
}

@test "a service's name may not lead to a private address that was not given" {
    configure ".services.s.url = \"http://localhost:$PORT\""
    request GET /open/a | send s.service --config config.json --grant "network=*:$PORT"
    refused 403 "net.connect deny capability private_address"
}

@test "a smuggled request is refused with a receipt, and ends the connection" {
    { request POST /items $'0\r\n\r\n' 'Transfer-Encoding: chunked'; request GET /open/a; } | to_service
    refused 400 "net.connect deny capability malformed_resource"
}

@test "an echo of the secret is redacted, and a reply that could hide one is not passed on" {
    for path in echo gzip part moved cut; do request GET "/open/$path"; done | to_service
    equals "$(statuses)" "401 502 502 307 200"
    contains "$(<replies)" "x-echo: <[REDACTED]>"
    contains "$(bodies)" "<[REDACTED]> ${SECRET:0:4}"
    run -1 grep -i "${SECRET:0:5}\|${SECRET: -6}\|cookie" replies
    equals "$(tail -1 replies) $(outcomes .error | tail -1) $(seen .url | wc -l)" "< broken_reply 5"
}

@test "net-bytes stops a request that does not fit, and cuts a reply" {
    request POST /items "$(printf %2000s '')" | to_service --quota net-bytes=1k
    equals "$(statuses) $(outcomes .error) $(seen .url)" "429 net_bytes_quota "
    request GET /open/flood | to_service --quota net-bytes=100k
    equals "$(outcomes '[.error, .bytes_received <= 102400]')" '["net_bytes_quota",true]'
}

@test "the secret's file is out of every grant's reach, even when its model is not granted" {
    mkdir work && mv secret work/key
    configure '.models.m.secret_file = "work/key"'
    run -1 agent --config config.json --grant filesystem=work:/w --evidence ev -- cat /w/key
    equals "$(decisions)" "fs.read deny capability reserved"
}

@test "a local model whose weights are not the manifest's refuses the launch" {
    echo weights >w.gguf
    jq -n '{weights: "w.gguf", size: 8, sha256: ("0" * 64)}' >model.json
    configure '.models.m = {manifest: "model.json", runner: "/bin/false"}'
    refuses "the SHA-256 of ./w.gguf" "correct model.json" -- agent "${MODEL[@]}" -- true
    echo more >>w.gguf
    refuses "not a file of 8 bytes" -- agent "${MODEL[@]}" -- true
}

@test "a runner that fails is an error to the agent, and the operator is told why" {
    echo weights >w.gguf
    jq -n --arg hex "$(sha256sum <w.gguf | cut -d' ' -f1)" '{weights: "w.gguf", size: 8, sha256: $hex}' >model.json
    configure '.models.m = {manifest: "model.json", runner: "/bin/cat"}'
    chat | to_model
    equals "$(statuses) $(outcomes '[.error, .tokens]')" '502 ["runner_failed",0]'
    contains "$(<err)" "unrecognized option"
}
