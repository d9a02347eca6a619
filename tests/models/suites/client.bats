# rvm-http: TLS, proxies, addresses, and its confinement.
# shellcheck disable=SC2016 # the guest's shell and jq expand these

load ../../services/http_guest

@test "TLS is verified, against the system's authorities or the CA file, and --resolve and the proxy are used" {
    local tls=".models.m.url = \"https://api.test:$TLS_PORT/v1\"" ca=".models.m.ca_file = \"$MOCK/tls.pem\""
    configure "$tls"
    chat | SSL_CERT_FILE=$MOCK/tls.pem to_model --resolve api.test=127.0.0.1
    contains "$(statuses) $(outcomes .tokens) $(errors .message)" "502 0 rvm: https://api.test:$TLS_PORT: SSL certificate"
    configure "${tls/api/other} | $ca"
    chat | to_model --resolve other.test=127.0.0.1
    equals "$(statuses) $(seen .url)" "502 "

    configure "$tls | $ca"
    chat | https_proxy=http://127.0.0.1:$PROXY_PORT to_model --resolve api.test=127.0.0.1
    # libcurl would refuse this URL, and quote it to the agent.
    chat | to_model --upstream-proxy "http://user:pass word@127.0.0.1:$PROXY_PORT"
    equals "$(errors .message)" ""
    equals "$(seen '[.url, .headers."proxy-authorization" // empty] | join(" ")')" "/v1/chat/completions
api.test:$TLS_PORT Basic $(printf 'user:pass word' | base64)
/v1/chat/completions"
}

@test "a request does not go into a kept TLS connection that its server has closed" {
    configure ".models.m += {url: \"https://api.test:$TLS_PORT\", ca_file: \"$MOCK/tls.pem\", allow: [\"* /*\"]}"
    start "${MODEL[@]}" --resolve api.test=127.0.0.1 -- sh -c 'echo ready; exec nc m.model.rvm.internal 80'
    request GET /v1/parting >&7
    eventually grep -q parted "$MOCK/requests"
    chat >&7
    eventually grep -q 'Hello, agent\|api_error' out
    equals "$(grep -ac '^HTTP/1.1 200' out)" 2
}

@test "each of a service's addresses is judged before it is tried" {
    configure ".services.s.url = \"https://api.test:$TLS_PORT\""
    request GET /open/a | send s.service --config config.json --grant "network=api.test:$TLS_PORT" \
        --resolve api.test=127.0.0.1,127.0.0.1
    equals "$(statuses) $(decisions | grep -c 'allow allowed') $(outcomes .error | xargs)" "502 2 unreachable unreachable"
}

@test "libcurl is only in rvm-http, which holds no secret in its arguments and dies with the supervisor" {
    start "${MODEL[@]}" -- sh -c 'echo ready; exec nc m.model.rvm.internal 80'
    chat "$SLOW" >&7
    eventually grep -q '"agent"' out
    local client
    client=$(children_named rvm-http)
    equals "$(tr '\0' ' ' <"/proc/$client/cmdline")" "rvm-http "
    equals "$(ldd "$RVM_BUILD/rvm" | grep -c libcurl) $(ldd "$RVM_BUILD/rvm-http" | grep -c libcurl)" "0 1"
    kill -KILL "$SUPERVISOR"
    eventually is_gone "$client"
}

@test "the confined client finds names and authorities where the host keeps them, and can read nowhere else" {
    bwrap --dev-bind / / true 2>/dev/null || skip "bubblewrap cannot make a namespace here"
    configure ".models.m.url = \"https://api.test:$TLS_PORT\""
    mkdir -p etc/ssl/certs
    echo "127.0.0.1 api.test" >etc/hosts
    echo "hosts: files" >etc/nsswitch.conf
    cp "$MOCK/tls.pem" etc/ssl/certs/ca-certificates.crt
    local fetch=(bwrap --dev-bind / / --ro-bind etc /etc rvm run "$AGENT" --key "$PUB" --config config.json
        --grant model=m -- sh -c 'printf "GET /v1/models HTTP/1.0\r\n\r\n" | nc m.model.rvm.internal 80')
    run -0 "${fetch[@]}"
    contains "$output" plain

    # The same certificate, which the operator can read, but which now lies outside /etc.
    ln -sf "$MOCK/tls.pem" etc/ssl/certs/ca-certificates.crt
    bwrap --dev-bind / / --ro-bind etc /etc cmp "$MOCK/tls.pem" /etc/ssl/certs/ca-certificates.crt
    run -0 "${fetch[@]}"
    contains "$output" "HTTP/1.1 502"
    contains "$output" ca-certificates.crt
    equals "$(seen .url)" /v1/models
}
