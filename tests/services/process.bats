#!/usr/bin/env bats
# Host commands, run by `rvm-cap exec` in a real guest. tests/broker/jail_test.c tries the jail.

# The guest's shell expands these.
# shellcheck disable=SC2016

load ../run/common

setup_file() {
    make_agent
    rm a.rvf
    rvm create a.rvf --root root --cap filesystem --cap process -- /bin/busybox >/dev/null
}

setup() {
    needs_machine
    enter_test
    mkdir W
    TOUCH=(--grant filesystem=W:/w:rw --workdir /w --grant process=touch)
}

decisions() {
    receipts "$1" 'select(.tool_name == "process.exec") | "\(.decision) \(.check) \(.reason)"'
}

@test "output, input and the exit status pass through, and the evidence names the program" {
    run -7 --separate-stderr agent --grant process=sh --evidence ev -- \
        env rvm-cap exec -i sh -c 'tr a-z A-Z; echo "$0" >&2; exit 7' '$(unexpanded)' <<<private
    equals "$output" PRIVATE
    equals "${stderr?}" '$(unexpanded)'
    equals "$(decisions ev)" "allow null allowed"
    digest=$(sha256sum </bin/sh | cut -d' ' -f1)
    equals "$(receipts ev 'select(.tool_name) | .sha256')" "$digest"
    contains "$(<ev/launch.json)" "$digest"
    equals "$(receipts ev 'select(.decision_seq) | [.status, .exit_code, .stdout_bytes]')" \
        '["exit_nonzero",7,8]'
    run -1 grep -i 'private\|unexpanded' ev/receipts.jsonl
    ended_as ev "exited 7 exited"
}

@test "--json gives Broker Lane's fields, and the options reach the command" {
    mkdir W/sub
    echo '{"commands": {"sh": {"guest_env": ["A"]}}}' >run.json
    agent "${TOUCH[@]}" --grant process=sh --config run.json -- \
        env rvm-cap exec --json --cwd sub --env=A=1 --timeout 5m -- sh -c 'echo $A ${PWD##*/}' >result
    equals "$(jq -c '[.status, .ok, .argv[0], .reason, .exit_code, .stdout, .stderr, .truncated,
        .network, .env_keys, .limits.timeout_seconds, (.duration_ms | type)]' result)" \
        '["ok",true,"sh",null,0,"1 sub\n","",false,"offline",["PATH","LANG","A"],60,"number"]'
}

@test "a timeout, a signal and a slip in the options each have their exit status" {
    run -0 --separate-stderr agent --grant process=sh -- sh -c '
        rvm-cap exec --timeout 50ms sh -c "sleep 100"; echo $?
        rvm-cap exec sh -c "kill -KILL \$\$"; echo $?
        rvm-cap exec --timeout soon sh; echo $?
        rvm-cap exec --cwd; echo $?'
    equals "${lines[*]}" "124 137 125 125"
    contains "${stderr?}" "sh: it timed out"
}

@test "the capability check refuses a command that is not granted, or not the pinned one" {
    printf '{"commands": {"touch": {"sha256": "%064d"}}}' 0 >run.json
    run -126 --separate-stderr agent "${TOUCH[@]}" --config run.json --evidence ev -- \
        sh -c 'rvm-cap exec touch a; rvm-cap exec --json mkdir a'
    equals "$(jq -c '[.status, .ok, .check, .exit_code]' <<<"$output")" '["denied",false,"capability",null]'
    contains "${stderr?}" "rvm-cap: touch: refused by the capability check (digest_mismatch)"
    equals "$(decisions ev)" $'deny capability digest_mismatch\ndeny capability outside_scope'
    [[ ! -e W/a ]]
}

@test "policy sees the name, the arguments and the digest" {
    cat >p.cedar <<END
permit (principal, action == Action::"process.exec", resource) when {
    resource.name == "touch" && resource.args.contains("a") &&
    resource.sha256 == "$(sha256sum </bin/touch | cut -d' ' -f1)"
};
END
    run -126 agent "${TOUCH[@]}" --policy p.cedar --evidence ev -- \
        sh -c 'rvm-cap exec touch a; rvm-cap exec touch b'
    equals "$(decisions ev)" $'allow null allowed\ndeny policy policy_no_permit'
    equals "$(ls W)" a
}

@test "an approval is for these very arguments and this input, and a held command then runs" {
    echo '@approval("ask") permit (principal, action, resource);' >p.cedar
    run -126 --separate-stderr agent "${TOUCH[@]}" --policy p.cedar -- env rvm-cap exec --json touch a
    run -0 rvm allow-once "$(jq -r .approval_code <<<"$output")" --yes
    contains "$output" stdin_sha256
    run -126 agent "${TOUCH[@]}" --policy p.cedar --evidence once -- sh -c '
        rvm-cap exec touch b; echo x | rvm-cap exec -i touch a; rvm-cap exec touch a; rvm-cap exec touch a'
    equals "$(decisions once | cut -d' ' -f1,2 | xargs)" \
        "require_approval proof require_approval proof allow null require_approval proof"
    equals "$(ls W)" a

    start "${TOUCH[@]}" --policy p.cedar --approval-wait 10m -- sh -c 'echo ready; rvm-cap exec touch c'
    eventually grep -q holding err
    rvm allow-once "$(receipts ev 'select(.held).approval_code')" --yes
    exits_with 0
    [[ -e W/c ]]
}

@test "the quota check refuses a command past the limit" {
    run -126 agent "${TOUCH[@]}" --quota actions=1 --evidence ev -- \
        sh -c 'rvm-cap exec touch a; rvm-cap exec touch b'
    equals "$(decisions ev | cut -d' ' -f1,2 | xargs)" "allow null rate_limit quota"
    equals "$(ls W)" a
}

@test "git in the current folder is refused beside rvm's files, and works by either way that is advised" {
    command -v git >/dev/null || skip "git is not installed"
    cd W
    git init --quiet
    echo text >file
    rvm init --keygen >/dev/null
    echo 'permit (principal, action, resource);' >p.cedar
    project=(--grant filesystem=.:/w:rw --workdir /w --grant process=git)
    refuses "the command git could replace ./rvforge-publisher.key, ./rvforge.json, p.cedar, which" \
        "outside that folder" '"folders": "read-only"' -- agent "${project[@]}" --policy p.cedar -- true

    echo '{"commands": {"git": {"folders": "read-only"}}}' >run.json
    run -0 agent "${project[@]}" --policy p.cedar --config run.json -- env rvm-cap exec git status --short
    contains "$output" "?? file"

    mv rvforge* p.cedar run.json ..
    jq -n '.commands.git.env = {GIT_AUTHOR_NAME: "A", GIT_COMMITTER_NAME: "A", EMAIL: "a@example.com"}' >../run.json
    agent "${project[@]}" --policy ../p.cedar --config ../run.json -- sh -ec '
        rvm-cap exec git add file
        rvm-cap exec git commit --quiet -m "first one"'
    equals "$(git log --format='%an: %s')" "A: first one"
}

@test "the keeper is measured, is out of the agent's reach, and is not run once it has changed" {
    mkdir bin
    echo '{"commands": {"true": {"folders": "none"}}}' >run.json
    cp "$RVM_BUILD"/rvm{,-vmm,-qemu,-micro,-keeper} bin/
    digest=$(sha256sum <bin/rvm-keeper | cut -d' ' -f1)
    PATH=$PWD/bin:$PATH start --grant filesystem=bin:/b:rw --config run.json --grant process=true -- \
        sh -c 'rvm-cap exec true && echo >>/b/rvm-keeper; echo ready; read -r _; rvm-cap exec true'
    equals "$(jq -r .grants.services.keeper ev/launch.json)" "sha256:$digest"
    equals "$(sha256sum <bin/rvm-keeper)" "$digest  -"
    contains "$(<err)" "/b/rvm-keeper: "
    echo >>bin/rvm-keeper
    echo >&7
    exits_with 125
    contains "$(<err)" "rvm-keeper has changed since the launch"
}

@test "everything that a command started dies with a supervisor that is killed" {
    start --grant process=sh -- env rvm-cap exec sh -c \
        'setsid sleep 100 & echo "$$ $! $PPID $HOME ready"; sleep 100'
    read -r shell escapee keeper home _ <out
    kill -KILL "$SUPERVISOR"
    exits_with 137
    eventually is_gone "$keeper"
    is_gone "$shell"
    is_gone "$escapee"
    [[ $home == "$RVM_HOME"/* && ! -e $home ]]
}

@test "rvm's own files are hidden in a read-only folder" {
    echo text >W/file
    run -1 --separate-stderr agent --grant filesystem=.:/w --workdir /w --grant process=cat \
        --evidence ev -- env rvm-cap exec cat home/host.key ev/receipts.jsonl W/file
    equals "$output" text
}

@test "a host that lacks a layer of the jail refuses the launch, unless the layer is waived" {
    for lack in landlock_create_ruleset:landlock seccomp:seccomp; do
        lacking=("$RVM_BUILD/tests/jail_probe" without "${lack%:*}" rvm run "$AGENT" --key "$PUB")
        refuses "the command touch" "--waive ${lack#*:}" -- "${lacking[@]}" "${TOUCH[@]}" -- true
        "${lacking[@]}" "${TOUCH[@]}" --waive "${lack#*:}" -- env rvm-cap exec touch "$lack"
        [[ -e W/$lack ]]
    done
}
