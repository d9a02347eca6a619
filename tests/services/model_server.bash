# The mock of model_server.js, once for a suite, and configs that lead to it.

export SECRET=sk-test-7f3a9c1e5b2d8046
export MOCK=$FIXTURES/mock

# Sets PORT, TLS_PORT and PROXY_PORT. The certificate is for api.test.
start_model_server() {
    mkdir "$MOCK"
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=api.test \
        -addext subjectAltName=DNS:api.test -keyout "$MOCK/tls.key" -out "$MOCK/tls.pem" 2>/dev/null
    node "$RVM_SOURCE/tests/services/model_server.js" "$MOCK" 3>&- &
    export MODEL_SERVER=$!
    eventually test -s "$MOCK/ports"
    read -r PORT TLS_PORT PROXY_PORT <"$MOCK/ports"
    export PORT TLS_PORT PROXY_PORT
}

stop_model_server() {
    [[ -z ${MODEL_SERVER:-} ]] || kill "$MODEL_SERVER"
}

needs_model_server() {
    [[ -n ${MODEL_SERVER:-} ]] || skip "node is not installed"
    rm -f "$MOCK"/{release,flooded}
    : >"$MOCK/requests"
    echo "$SECRET" >secret
}

# configure [JQ_FILTER]: config.json, with the model m and the service s, as FILTER changes them.
configure() {
    jq --null-input --arg url "http://127.0.0.1:$PORT" "{
        models: {m: {url: \$url, secret_file: \"secret\"}},
        services: {s: {url: (\$url + \"/api\"), header: \"X-Api-Key\", secret_file: \"secret\",
                       allow: [\"GET /open/*\", \"HEAD /open/*\", \"POST /items\"]}}
    } | ${1:-.}" >config.json
}

# seen FILTER: jq's FILTER on each request that the mock has had.
seen() {
    jq --raw-output --compact-output "$1" "$MOCK/requests"
}

# outcomes FILTER
outcomes() {
    receipts ev "select(.type == \"rvm:outcome\") | $1"
}

decisions() {
    receipts ev 'select(.type == "rvm:decision") | [.tool_name, .decision, .check // empty, .reason] | join(" ")'
}
