load ../../harness

MODULES=$RVM_SOURCE/tests/hosts/node_modules
URL=http://127.0.0.1:8080

setup() {
    enter_scratch
    [[ -d $MODULES ]] || skip "run: npm ci --prefix tests/hosts --ignore-scripts"
    bwrap --unshare-all --ro-bind / / true || skip "bubblewrap cannot make namespaces here"
    USER_HOME=$PWD/user
    mkdir user project
    isolated git init -q
    echo committed >project/work.txt
    isolated git add work.txt
    isolated git -c user.name=a -c user.email=a@example.com commit -qm first
    echo uncommitted >project/work.txt
}

# In the project, with no network but its own loopback, and none of this machine's home, sockets or
# environment. Only the test's folder can be written.
isolated() {
    local node
    node=$(realpath "$(command -v node)")
    bwrap --unshare-all --die-with-parent --ro-bind /usr /usr --ro-bind /etc /etc --symlink usr/bin /bin \
        --symlink usr/lib /lib --symlink usr/lib64 /lib64 --dev /dev --proc /proc --tmpfs /tmp \
        --ro-bind "$node" /node/node --ro-bind "$RVM_SOURCE/tests/hosts"{,} --ro-bind "$RVM_BUILD"{,} \
        --bind "$PWD"{,} --chdir "$PWD/project" --clearenv --setenv HOME "$USER_HOME" \
        --setenv PATH "$RVM_BUILD:/node:/usr/bin" --setenv SHELL /bin/bash "$@"
}

# is_guarded HOST PROGRAM ARG...: the model asks for a hard reset, and then for the status.
is_guarded() {
    isolated rvm setup "$1"
    isolated timeout 300 node "$RVM_SOURCE/tests/hosts/model.js" "${URL##*:}" \
        '["git reset --hard", "git status"]' "$PWD/results" "${@:2}"
    equals "$(<project/work.txt)" uncommitted
    contains "$(jq -c '.[0]' results)" "by the rule git."
    contains "$(jq -c '.[1]' results)" "modified:   work.txt"

    export RVM_HOME=$USER_HOME/.local/state/rvm
    rvm witness verify "$RVM_HOME/hooks/current" --key <(rvm key show)
    equals "$(jq -r '.payload | select(.host) | "\(.host) \(.decision) \(.resource)"' \
        "$RVM_HOME/hooks/current/receipts.jsonl")" "$1 deny git"$'\n'"$1 allow git"
}

@test "Claude Code is stopped from a hard reset, and still asks for its own permissions" {
    local claude=(env ANTHROPIC_BASE_URL="$URL" ANTHROPIC_API_KEY=mock CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
        "$MODULES/@anthropic-ai/claude-code-linux-x64/claude" -p Go --permission-mode default)
    is_guarded claude "${claude[@]}" --allowedTools Bash
    contains "$(isolated rvm scan)" "1 of 2 calls"

    isolated timeout 300 node "$RVM_SOURCE/tests/hosts/model.js" "${URL##*:}" '["touch made"]' "$PWD/results" "${claude[@]}"
    contains "$(tail -n 2 "$RVM_HOME/hooks/current/receipts.jsonl")" '"resource":"touch"'
    [[ ! -e project/made ]]
}

@test "Codex is stopped from a hard reset" {
    mkdir user/.codex
    cat >user/.codex/config.toml <<END
model = "mock"
model_provider = "mock"
sandbox_mode = "danger-full-access"
[model_providers.mock]
name = "mock"
base_url = "$URL/v1"
END
    # The option stands for the user's answer to /hooks.
    is_guarded codex node "$MODULES/@openai/codex/bin/codex.js" exec --dangerously-bypass-hook-trust Go
    contains "$(isolated rvm scan)" "1 of 2 calls"
}

@test "OpenCode is stopped from a hard reset" {
    mkdir -p user/.config/opencode
    jq -n --arg url "$URL/v1" '{provider: {mock: {npm: "@ai-sdk/openai-compatible", options: {baseURL: $url},
        models: {mock: {}}}}}' >user/.config/opencode/opencode.json
    is_guarded opencode env OPENCODE_DISABLE_MODELS_FETCH=1 npm_config_offline=true \
        "$MODULES/opencode-linux-x64-baseline/bin/opencode" run --model mock/mock --title test Go
}

@test "Pi is stopped from a hard reset" {
    mkdir -p user/.pi/agent
    jq -n --arg url "$URL/v1" '{providers: {mock: {baseUrl: $url, api: "openai-completions", apiKey: "mock",
        models: [{id: "mock"}]}}}' >user/.pi/agent/models.json
    is_guarded pi node "$MODULES/@mariozechner/pi-coding-agent/dist/cli.js" --offline --provider mock --model mock -p Go
    contains "$(isolated rvm scan)" "1 of 2 calls"
}
