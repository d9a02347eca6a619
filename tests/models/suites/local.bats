# A local model: conda-forge's llama-server, on weights that tiny_gguf.js makes.
# shellcheck disable=SC2016 # the guest's shell and jq expand these

load ../../run/common
load ../../services/model_server

LLAMA_VERSION=9222
LLAMA=$RVM_BUILD/llama-$LLAMA_VERSION

setup_file() {
    make_agent
    rvm create a.rvf --force --root root --cap model -- /bin/busybox >/dev/null
    if [[ ! -x $LLAMA/bin/llama-server ]] && command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$LLAMA" --override-channels --channel conda-forge \
            "llama.cpp=$LLAMA_VERSION=cpu*"
    fi
}

setup() {
    needs_machine
    needs_peers
    [[ -x $LLAMA/bin/llama-server ]] || skip "micromamba is not installed, so there is no llama-server"
    enter_test
    node "$RVM_SOURCE/tests/models/tiny_gguf.js" tiny.gguf
    jq -n --argjson size "$(stat -c %s tiny.gguf)" --arg hex "$(sha256sum <tiny.gguf | cut -d' ' -f1)" \
        '{weights: "tiny.gguf", size: $size, sha256: $hex}' >tiny.json
    jq -n --arg runner "$LLAMA/bin/llama-server" \
        '{models: {tiny: {manifest: "tiny.json", runner: $runner, args: ["--threads", "1"]}}}' >config.json
    start --config config.json --grant model=tiny --timeout 5m -- sh -c 'echo ready
        while read -r body; do wget -qO- --post-data "$body" "$OPENAI_BASE_URL/chat/completions"; echo; done'
}

has_answered() {
    [[ $(outcomes .decision_seq | wc -l) == "$1" ]]
}

# ask MEMBERS
ask() {
    echo "{\"messages\": [{\"role\": \"user\", \"content\": \"Hi\"}], \"temperature\": 0, \"max_tokens\": 5$1}" >&7
}

@test "the runner answers from the bytes that were checked, and its tokens are counted" {
    equals "$(children_named rvm-keeper)" ""
    dd if=/dev/zero of=tiny.gguf bs=4096 count=8 conv=notrunc status=none
    ask ''
    ask ', "stream": true, "stream_options": {"include_usage": true}'
    eventually has_answered 2
    exec 7>&-
    exits_with 0
    equals "$(outcomes '[.status, .output_tokens, .input_tokens > 0, .tokens_estimated]' | uniq)" "[200,5,true,false]"
    equals "$(grep '^{' out | jq -r '.model + " " + .choices[0].message.content')" "tiny zzzzz"
    contains "$(<ev/launch.json)" "$(jq -r .sha256 tiny.json)"
}

@test "the runner's socket has no name, and the runner dies with its supervisor" {
    ask ''
    eventually has_answered 1
    equals "$(outcomes .status)" 200
    local keeper runner
    keeper=$(children_named rvm-keeper)
    runner=$(children_named '.*' "$keeper")
    contains "$(tr '\0' ' ' <"/proc/$runner/cmdline")" llama-server
    equals "$(find "$RVM_HOME" "/proc/$runner/cwd/" -name 'runner.sock')" ""
    kill -KILL "$SUPERVISOR"
    eventually is_gone "$runner"
}
