# `rvm grant`, `rvm quota` and `rvm policy replace`, on a running partition.

# The guest's shell expands these.
# shellcheck disable=SC2016

load peers

setup_file() {
    make_peers
}

setup() {
    enter_peers
    make_folders
}

# inside NAME COMMAND: an exec comes after every folder that was granted before it.
inside() {
    rvm exec "$1" busybox sh -c "$2"
}

# is_turned_down PART COMMAND...
is_turned_down() {
    run ! "${@:2}"
    contains "$output" "$1"
}

events() {
    receipts "$1.ev" "select(.event == \"$2\") | $3"
}

@test "a folder appears where it was granted, and another can take its place once it has ended" {
    boot A ""
    equals "$(cd W && rvm grant A filesystem=docs:/tmp/docs)" g1
    equals "$(inside A 'cat /tmp/docs/guide')" guide
    is_refused A 'echo x >/tmp/docs/new' A "fs.write deny capability missing_right"
    is_turned_down "granted twice" rvm grant A filesystem=W:/tmp/docs
    is_turned_down overlaps rvm grant A filesystem=W:/tmp/docs/deep

    at A 'exec 5</tmp/docs/deep/inner'
    rvm revoke A g1
    equals "$(rvm grant A filesystem=W/private:/tmp/docs:rw --expires 1h --json | jq -c '[.capability_id, .capability]')" \
        '["g2","filesystem=/tmp/docs:rw"]'
    equals "$(inside A 'echo made >/tmp/docs/new; ls /tmp/docs' | xargs)" "new plan"
    run -1 at A 'cat <&5'
    contains "$(rvm revoke A --list)" "expires in 35"
    quit A
    equals "$(events A capability_granted .grant | xargs)" \
        "filesystem=$PWD/W/docs:/tmp/docs:ro filesystem=$PWD/W/private:/tmp/docs:rw"
}

@test "folders that are granted and revoked, one for each job, leave the guest its memory and the host its descriptors" {
    boot A "" --grant filesystem=W/docs:/d
    at A 'exec 5</d/guide'
    rvm revoke A g1
    for job in {1..20}; do
        rvm grant A "filesystem=W/docs:/job$job"
        free[job]=$(inside A "read -r _ </job$job/guide && grep MemFree /proc/meminfo" | tr -dc 0-9)
        rvm revoke A "filesystem=/job$job"
    done
    # The eight that still refuse, and the last.
    equals "$(find "/proc/${PID[A]}/fd" -lname "$PWD/W/docs" | wc -l)" 9
    # One that stayed would keep more than 128 KiB.
    ((free[10] - free[20] < 512))
    equals "$(inside A 'ls -A /job11')" ""
    is_refused A 'cat /job12/guide' A "fs.read deny capability revoked"
    run -1 at A 'cat <&5'
    at A 'exec 5<&-'
    quit A
}

@test "a folder that has made way leaves nothing in the guest's memory, even if it was moved" {
    truncate -s 20000 W/docs/deep/large
    boot A ""
    for job in {1..16}; do
        id=$(rvm grant A filesystem=W/docs:/job/docs)
        free[job]=$(inside A 'cat /job/docs/deep/large >/dev/null && grep MemFree /proc/meminfo' | tr -dc 0-9)
        ((job != 10)) || inside A 'mv /job /moved'
        rvm revoke A "$id"
    done
    # The kernel's heap grows by 16 KiB at a time.
    ((free[6] - free[16] <= 16))
    equals "$(inside A 'grep -c /job/docs /proc/mounts')" 1
    quit A
}

@test "a guest that only computes still hears the host after a folder has made way" {
    boot A "" --grant filesystem=W/docs:/d
    at A 'read -r _ </d/guide'
    at A 'awk "BEGIN { for (;;); }" &'
    # Any timer's interrupt would restore the hearing, so the guest's last one must be over.
    sleep 0.2
    rvm revoke A g1
    rvm grant A filesystem=W/private:/d
    sleep 0.1
    equals "$(timeout -s KILL 30 rvm exec A busybox ls /d)" plan
    quit A
}

@test "a granted file that is removed leaves nothing in the guest's memory" {
    truncate -s 20000 W/docs/{1..8}
    # The guest keeps nothing of a file that has only just changed.
    sleep 0.1
    boot A "" --grant filesystem=W/docs:/d:rw
    for job in {1..8}; do
        free[job]=$(inside A "cat /d/$job >/dev/null && rm /d/$job && grep MemFree /proc/meminfo" | tr -dc 0-9)
    done
    ((free[2] - free[8] <= 16))
    quit A
}

@test "a folder that has made way hides no part of its successor, and still counts as once writable" {
    mkdir tools
    cp /bin/true tools/
    echo '{"commands": {"tool": {"path": "tools/true"}}}' >run.json
    boot A "" --config run.json --grant filesystem=tools:/w/docs:rw
    rvm revoke A g1
    rvm grant A filesystem=W:/w
    equals "$(inside A 'cat /w/docs/guide')" guide
    is_turned_down "the agent could replace" rvm grant A process=tool
    quit A
}

@test "the words that made a grant revoke it" {
    boot A "" --grant filesystem=W/docs:/d
    rvm grant A network=Example.TEST:443
    rvm revoke A filesystem=W/docs:/d
    rvm revoke A network=Example.TEST:443
    equals "$(rvm revoke A --list)" ""
    run -11 rvm revoke A filesystem=W:/d
    quit A
}

@test "a partition can be changed after rvm was upgraded, and the new program is a root of trust" {
    mkdir bin
    cp "$RVM_BUILD"/rvm{,-vmm,-micro} bin/
    PATH=$PWD/bin:$PATH boot A ""
    cp --remove-destination "$RVM_BUILD/rvm" bin/
    rvm grant A filesystem=bin:/b:rw
    is_refused A 'until [ -d /b ]; do :; done; echo x >/b/rvm' A "fs.write deny capability reserved"
    quit A
}

@test "a grant meets every check of a launch, and a refusal is witnessed and changes nothing" {
    mkdir -p tools project
    cp /bin/busybox tools/true
    cp "$FIXTURES/rvforge-publisher.key" project/
    jq --null-input --arg path "$PWD/tools/true" '{commands: {mine: {path: $path}}}' >config.json
    AGENT=$FIXTURES/a.rvf boot plain ""
    is_turned_down "does not declare the class network" rvm grant plain network=example.test:443
    boot A "" --config config.json
    is_turned_down "rvm's own state" rvm grant A "filesystem=$RVM_HOME:/h"
    is_turned_down "evidence" rvm grant A filesystem=A.ev:/e
    is_turned_down overlaps rvm grant A filesystem=W:/proc/w
    is_turned_down "no such model" rvm grant A model=none
    is_turned_down "no such server" rvm grant A mcp=none
    is_turned_down "own name" rvm grant A inter-agent-messaging=A
    is_turned_down "cannot find the host folder" rvm grant A filesystem=none:/n
    is_turned_down "--expires" rvm grant A filesystem=W:/w --expires soon
    equals "$(rvm revoke A --list)" ""

    rvm grant A filesystem=project:/p:rw
    is_refused A 'until [ -d /p ]; do :; done; cat /p/rvforge-publisher.key' A "fs.read deny capability reserved"
    is_turned_down "could replace" rvm grant A process=mine

    boot B "" --config config.json --grant process=mine
    is_turned_down "the agent could replace" rvm grant B filesystem=tools:/t:rw
    rvm grant B filesystem=tools:/t
    boot C "" --config config.json --grant filesystem=tools:/t:rw
    rvm revoke C g1
    is_turned_down "the agent could replace" rvm grant C process=mine
    quit A B C plain
    equals "$(events A request_refused .request | uniq -c | xargs)" "7 grant"
}

@test "a command, an MCP server and a peer that are granted later work, and are measured" {
    cp "$RVM_SOURCE/tests/services/programs/mcp_server.sh" W/
    jq --null-input '{mcp: {tools: {command: ["bash", "mcp_server.sh", "/dev/null"], working_dir: "/w"}}}' >config.json
    boot A "" --config config.json
    boot B A
    is_refused A 'rvm-cap exec cat' A "process.exec deny capability not_granted"
    rvm grant A process=cat
    rvm grant A filesystem=W:/w
    equals "$(inside A 'cd /w; rvm-cap exec cat docs/guide')" guide
    rvm grant A mcp=tools
    contains "$(inside A 'rvm-cap mcp tools <<END
{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{}}}
END')" serverInfo
    rvm grant A inter-agent-messaging=B
    at A 'rvm-cap send B hello'
    rvm revoke A inter-agent-messaging=B
    is_refused A 'rvm-cap send B again' A "message.send deny capability revoked"
    quit A B
    equals "$(events A capability_granted '.services.commands.cat.sha256 // empty')  -" "$(sha256sum </bin/cat)"
}

@test "a quota can be lowered and raised, and what was used still counts" {
    boot A "" "${WORK[@]}"
    at A 'cat /w/docs/guide'
    rvm quota A read-bytes=6
    is_refused A 'cat /w/docs/deep/inner' A "fs.read rate_limit quota read_bytes_quota"
    is_turned_down "did you mean" rvm quota A read-bytes=unlimited action=1
    contains "$(rvm quota A)" read-bytes=6
    rvm quota A read-bytes=unlimited
    equals "$(at A 'cat /w/docs/deep/inner')" inner

    rvm quota A cpu-seconds=0
    code=0
    wait "${PID[A]}" || code=$?
    equals "$code" 125
    ended_as A.ev "quota 125 cpu_seconds"
    equals "$(events A quota_changed '.changed[]' | xargs)" "read-bytes=6 read-bytes=unlimited cpu-seconds=0"
}

permitting() {
    echo "permit (principal, action, resource is File) when { resource.path like \"$1\" };"
}

@test "a new policy decides from its receipt on, is stored with the evidence, and is a root of trust" {
    permitting '/w/docs/*' >first.cedar
    permitting '/w/private/*' >W/private/second.cedar
    echo key >W/private/.env
    boot A "" "${WORK[@]}" --policy first.cedar
    is_refused A 'cat /w/private/plan' A "fs.read deny policy policy_no_permit"
    is_turned_down ":1:" rvm policy replace A W/private/second.cedar <(echo 'permit (')
    is_turned_down none.cedar rvm policy replace A none.cedar
    equals "$(at A 'cat /w/docs/guide')" guide

    digest=$(rvm policy replace A W/private/second.cedar)
    equals "$(at A 'cat /w/private/plan')" secret
    is_refused A 'cat /w/docs/guide' A "fs.read deny policy policy_no_permit"
    is_refused A 'cat /w/private/.env' A "fs.read deny policy pack_forbids"
    is_refused A 'echo >>/w/private/second.cedar' A "fs.write deny capability reserved"
    at A 'exec 5>/w/private/third.cedar'
    is_turned_down "open for writing" rvm policy replace A W/private/third.cedar
    quit A

    seq=$(events A policy_replaced .seq)
    equals "$(receipts A.ev "(.seq >= $seq) == (.policy_digest == \"$digest\")" | sort -u)" true
    agent --policy W/private/second.cedar --evidence fresh -- true
    equals "$(receipts fresh 'select(.seq == 0).policy_digest')" "$digest"
    stored=A.ev/policy-replaced/$seq-policy.cedar
    cmp "$stored" W/private/second.cedar
    chmod u+w "$stored"
    echo >>"$stored"
    run -1 rvm witness verify A.ev --key "$HOST_KEY"
    contains "$output" "$seq-policy.cedar was changed"
}

@test "what was delegated under the old policy is handed back" {
    make_chain
    run -0 rvm policy replace B <(permitting /nothing)
    contains "$output" "no longer holds"
    has_ended B "$FIRST" policy_replaced
    eventually has_ended C "$SECOND" source_ended
    run ! at B 'cat /w/docs/guide'
    quit A B C
}
