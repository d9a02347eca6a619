# A partition with a process of every kind, and a search of their memory.
# shellcheck disable=SC2016 # the guest and the jailed shell expand these

load "${BASH_SOURCE[0]%/*}/../services/mcp"
load "${BASH_SOURCE[0]%/*}/../services/http_guest"

setup_file() {
    make_agent
    rvm create a.rvf --force --root root --cap filesystem --cap model --cap process --cap mcp \
        -- /bin/busybox >/dev/null
    ! command -v node >/dev/null || start_model_server
}

setup() {
    enter_test
}

# The host key's seed as it is stored and as it is used, both halves of its expansion, and the secret.
secrets() {
    local seed expanded
    seed=$(jq -r '.keys[0].privateKey' "$RVM_HOME/host.key" | base64 -d | tail -c 32 | od -An -tx1 | tr -d ' \n')
    expanded=$(tr a-f A-F <<<"$seed" | basenc --base16 -d | sha512sum)
    # The first and the last byte of the scalar are clamped.
    printf '%s\n' "hex:$seed" "$SECRET" "$seed" "$(jq -r '.keys[0].privateKey[-40:]' "$RVM_HOME/host.key")" \
        "hex:${expanded:2:60}" "hex:${expanded:64:64}"
}

# holds PID TEXT...: 1 or 0 for each.
holds() {
    node "$RVM_SOURCE/tests/models/count_in_memory.js" "$@" | sed -E 's/[1-9][0-9]*/1/g'
}

# Leaves a partition that has called its model, with a host command and an MCP server running.
start_busy() {
    local hold='["-c", "echo >$0; exec sleep 600"'
    needs_machine
    needs_model_server
    mkdir W
    configure ".mcp.tools = {command: \"/bin/sh\", args: $hold, \"$PWD/W/server\"]}"
    mapfile -t SOUGHT < <(secrets)
    start --config config.json --grant model=m --memory 32M --grant filesystem=W:/w:rw --workdir /w --grant process=sh \
        --grant mcp=tools --env CHAT="$CHAT" --env "INITIALIZE=$INITIALIZE" -- sh -c '
        wget -qO /dev/null --post-data "$CHAT" "$RVM_MODEL_M_URL/v1/chat/completions" || exit
        rvm-cap exec sh -c "echo >command; exec sleep 600" &
        { echo "$INITIALIZE"; sleep 600; } | rvm-cap mcp tools &
        until [ -e command ] && [ -e server ]; do sleep 0.01; done
        echo ready; read -r'
    head -c0 "/proc/$VMM/mem" || skip "this user may not read a VMM's memory"
    contains "$(seen .headers)" "$SECRET"
}

keeps_its_secrets() {
    start_busy
    equals "$(holds self "${SOUGHT[@]}")" "1 1 1 1 1 1"
    equals "$(holds "$SUPERVISOR" "${SOUGHT[@]:0:2}")" "1 1"
    for machine in $(children_named 'rvm-vmm|rvm-qemu|qemu-system-x86'); do
        equals "$(holds "$machine" "${SOUGHT[@]}" "$CHAT")" "0 0 0 0 0 0 1"
    done
    keepers=$(children_named rvm-keeper)
    equals "$(wc -w <<<"$keepers")" 2
    for keeper in $keepers; do
        for process in "$keeper" "$(children_named 'sh|sleep' "$keeper")"; do
            equals "$(holds "$process" "${SOUGHT[@]}" LANG=C.UTF-8)" "0 0 0 0 0 0 1"
        done
    done

    client=$(children_named rvm-http)
    grep -q '^CapPrm:.0*$' "/proc/$client/status"
    ((EUID != 0)) || equals "$(holds "$client" "${SOUGHT[0]}" "${SOUGHT[@]:2}" libcurl)" "0 0 0 0 0 1"
}
