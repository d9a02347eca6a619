# The example chat agents and the official clients, in the guest, against the mock.
# shellcheck disable=SC2016 # jq expands these

load ../../run/common
load ../../images/bases
load ../../services/model_server

MODULES=$RVM_SOURCE/tests/peers/node_modules

setup_file() {
    make_agent
    ! command -v node >/dev/null || start_model_server
}

teardown_file() {
    stop_model_server
}

setup() {
    needs_kvm
    needs_debian
    needs_peers
    enter_test
    needs_model_server
}

# make_app BASE FOLDER ENTRY...
make_app() {
    install_base "$1"
    AGENT=$PWD/app.rvf
    rvm create "$AGENT" --quiet --key-file "$FIXTURES/rvforge-publisher.key" --base "$1" \
        --cap model --cap mcp --cap filesystem --add "$2:/app" -- "${@:3}"
}

# Leaves the agent in the middle of its last answer, in which the mock has echoed the secret.
begin_conversation() {
    case $1 in
    python) make_app python "$RVM_SOURCE/images/examples/chat-python" python3 /app/agent.py ;;
    node) make_app node "$RVM_SOURCE/images/examples/chat-node" node /app/agent.js ;;
    esac
    mkdir work
    printf 'zebra crossing' >work/task.txt
    local modules
    modules=$(realpath "$MODULES")
    configure ".mcp.files = {command: \"$(realpath "$(command -v node)")\", read_paths: [\"$modules\"],
        args: [\"$modules/@modelcontextprotocol/server-filesystem/dist/index.js\", \"$PWD/work\"]}"
    start --config config.json --grant model=m --grant mcp=files --grant filesystem=work:/workspace:rw \
        --timeout 5m -- slow files "$PWD/work/task.txt"
}

has_no_secret_in_memory() {
    local secrets controls
    read -r secrets controls < <(node "$RVM_SOURCE/tests/models/count_in_memory.js" \
        "$(children_named rvm-vmm)" "${SECRET#sk-test-}" "Noted ZEBRA CROSSING with")
    equals "$secrets $((controls > 0))" "0 1"
}

converses() {
    begin_conversation "$1"
    ((EUID != 0)) || has_no_secret_in_memory
    touch "$MOCK/release"
    exits_with 0
    equals "$(<out)" "Noted ZEBRA CROSSING with [REDACTED]; ready"
    equals "$(<work/note.txt)" "ZEBRA CROSSING"
    equals "$(seen .headers.authorization | uniq)" "Bearer $SECRET"
    equals "$(receipts ev 'select(.decision == "allow" and .tool_name) | "\(.tool_name) \(.resource)"' |
        sed -n '/^model/,$p')" "model.invoke m
mcp.call read_text_file
model.invoke m
fs.write /workspace/note.txt
model.invoke m"
    equals "$(outcomes '.tokens // empty' | xargs)" "42 42 42"
    ended_as ev "exited 0 exited"
    run -1 grep -r "$SECRET" ev err
    ((EUID == 0)) || skip "the conversation was right, but only root may search the VMM's memory"
}

@test "the Python agent converses, calls an MCP tool and edits its folder, with no secret in its memory" {
    converses python
}

@test "the Node agent converses, calls an MCP tool and edits its folder, with no secret in its memory" {
    converses node
}

@test "the official OpenAI and Anthropic clients work unmodified, and show refusals" {
    mkdir -p app/node_modules
    cp "$RVM_SOURCE/tests/models/clients/official.js" app/
    (cd "$MODULES" && find openai @anthropic-ai @opentelemetry standardwebhooks @stablelib fast-sha256 \
        \( -name '*.js' -o -name '*.cjs' -o -name package.json \) -print0 | tar --create --null --files-from=-) |
        tar --extract --directory app/node_modules
    make_app node app node /app/official.js
    configure '.models = {gpt: (.models.m + {url: ($url + "/v1/")}), claude: (.models.m + {header: "x-api-key"})}'
    echo 'permit (principal, action, resource is Model) when { resource.model == "small" };' >policy.cedar
    run -0 --separate-stderr agent --config config.json --grant model=gpt --grant model=claude \
        --policy policy.cedar --quota tokens=148 --evidence ev --timeout 5m
    equals "$(uniq -c <<<"$output" | head -1 | xargs)" "4 Hello, agent"
    contains "${lines[4]}" "PermissionDeniedError 403 rvm: refused by the policy check (policy_no_permit)"
    contains "${lines[5]}" "RateLimitError 429"
    contains "${lines[5]}" tokens_quota
    equals "$(seen '[.url, .headers.authorization // empty, .headers."x-api-key" // empty] | join(" ")' | uniq)" \
        "/v1/chat/completions Bearer $SECRET
/v1/messages $SECRET"
    equals "$(outcomes .tokens | xargs)" "42 42 32 32"
}
