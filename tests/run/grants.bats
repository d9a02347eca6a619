#!/usr/bin/env bats
# A granted folder, seen from a real guest: what passes the gate, and what the receipts say.

load common

setup_file() {
    make_agent
    cat >sealed.cedar <<'END'
permit (principal, action, resource);
forbid (principal, action, resource) when { resource.name == "notes.txt" };
END
    rvm create sealed.rvf --root root --cap filesystem --policy sealed.cedar -- /bin/busybox
}

setup() {
    needs_machine
    enter_test
    mkdir W
    echo "buy milk" >W/notes.txt
    echo "TOKEN=hunter2" >W/.env
}

in_workspace() {
    agent --grant "filesystem=W:/workspace${RIGHTS:-}" --evidence ev "$@"
}

refusals() {
    receipts ev 'select(.type == "rvm:decision" and .decision != "allow") |
        "\(.decision) \(.tool_name) \(.resource) \(.check)"' | uniq
}

@test "an agent reads a granted file, and rvm adds nothing to its output" {
    run -0 in_workspace -- cat /workspace/notes.txt
    equals "$output" "buy milk"
    equals "$(receipts ev 'select(.type == "rvm:decision") | "\(.decision) \(.tool_name) \(.resource)"')" \
        "allow fs.read /workspace/notes.txt"
    ended_as ev "exited 0 exited"
}

@test "an open for reading is decided once, on what it opens, and not if it opens nothing" {
    ln -s notes.txt W/link
    mkfifo W/fifo
    mkdir W/folder
    run -1 in_workspace --workdir /workspace -- cat link fifo notes.txt/ absent .env folder
    contains "$output" "'fifo': Permission denied"
    contains "$output" "'notes.txt/': Not a directory"
    equals "$(receipts ev 'select(.type == "rvm:decision") | "\(.decision) \(.tool_name) \(.resource)"')" \
        "allow fs.read /workspace/notes.txt
deny fs.read /workspace/.env
allow fs.list /workspace/folder"
}

@test "an open brings a file's first bytes only while such bytes are being read" {
    for name in a b c d e; do seq 1000 | sed "s/^/$name/" >W/$name; done
    seq 9000 >W/long
    run -0 in_workspace --workdir /workspace -- sh -c 'true <a; cat b long c; true <d; true <e'
    equals "$output" "$(cd W && cat b long c)"
    equals "$(receipts ev '.bytes_read // empty' | xargs)" "0 4893 43893 4893 4893 0"
}

@test "under a quota, a file that is only opened, or is read again from the cache, costs nothing" {
    for name in a b c; do seq 1000 >W/$name; done
    sleep 0.1 # the guest keeps only what has not changed lately
    run -0 in_workspace --workdir /workspace --quota read-bytes=$((2 * 3893)) --quota refusals=0 -- \
        sh -c 'cat a; true <b; cat c; true <b; cat a'
    equals "$output" "$(cat W/a W/c W/a)"
    equals "$(receipts ev '.bytes_read // empty' | xargs)" "3893 0 3893 0 0"
}

@test "closing a file that was read gets its receipt, though the agent asks for nothing more" {
    start --grant filesystem=W:/workspace -- sh -c 'read -r _ </workspace/notes.txt; echo ready; read -r _'
    eventually grep -q '"bytes_read":9' ev/receipts.jsonl
    echo >&7
    exits_with 0
}

@test "a secret path is refused by policy, and the operator is told" {
    run -1 in_workspace -- cat /workspace/.env
    contains "$output" "Permission denied"
    contains "$output" "rvm: refused fs.read of /workspace/.env (policy check"
    [[ $output != *hunter2* ]]
    equals "$(refusals)" "deny fs.read /workspace/.env policy"
}

@test "a write under a read-only grant is refused by capability" {
    run -1 in_workspace -- sh -c 'echo spoilt >/workspace/notes.txt'
    equals "$(<W/notes.txt)" "buy milk"
    equals "$(refusals)" "deny fs.write /workspace/notes.txt capability"
}

@test "a symlink out of the folder reaches nothing on the host" {
    echo "host secret" >outside
    ln -s "$PWD/outside" W/absolute
    ln -s ../outside W/relative
    ln -s .. W/parent
    run -1 in_workspace -- cat /workspace/absolute /workspace/relative /workspace/parent/outside
    equals "$(grep -c "No such file" <<<"$output")" 3
}

@test "copying a tree follows no nested symlink on the host, from either end" {
    mkdir -p W/tree/deep out/tree private
    echo "host secret" >private/file
    echo kept >W/tree/deep/plain
    ln -s "$PWD/private/file" W/tree/deep/link
    ln -s "$PWD/private" out/tree/deep
    run -1 in_workspace --grant filesystem=out:/out:rw -- \
        sh -c 'cp -rL /workspace/tree /out/copy; cp -r /workspace/tree /out'
    equals "$(ls out/copy/deep)" plain
    equals "$(ls private)" file
    equals "$(<private/file)" "host secret"
}

@test "a write under a writable grant reaches the host" {
    RIGHTS=:rw run -0 in_workspace --sync every -- sh -c 'echo written >/workspace/new.txt'
    equals "$(<W/new.txt)" written
    equals "$(refusals)" ""
}

@test "without a grant there is no folder" {
    run -1 agent -- cat /workspace/notes.txt
    contains "$output" "No such file"
}

@test "the operator's policy denies by default" {
    echo other >W/other.txt
    echo 'permit (principal, action, resource) when { resource.name == "notes.txt" };' >p.cedar
    run -1 in_workspace --policy p.cedar -- cat /workspace/notes.txt /workspace/other.txt
    contains "$output" "buy milk"
    equals "$(refusals)" "deny fs.read /workspace/other.txt policy"
    cmp p.cedar ev/policy/policy.cedar
}

@test "the publisher's sealed policy binds the run" {
    AGENT=$FIXTURES/sealed.rvf run -1 in_workspace -- cat /workspace/notes.txt
    equals "$(receipts ev 'select(.decision == "deny") | .reason')" publisher_forbids
}

@test "an action that needs approval is refused by proof" {
    echo '@approval("ask") permit (principal, action, resource);' >p.cedar
    run -1 in_workspace --policy p.cedar -- cat /workspace/notes.txt
    equals "$(refusals)" "require_approval fs.read /workspace/notes.txt proof"
}

@test "an action beyond its quota is refused by quota" {
    run -1 in_workspace --quota actions=1 -- cat /workspace/notes.txt /workspace/notes.txt
    contains "$output" "buy milk"
    equals "$(refusals)" "rate_limit fs.read /workspace/notes.txt quota"
}

@test "too many refusals end the run, and only the first few are printed" {
    run -125 in_workspace --quota refusals=25 -- sh -c 'while :; do read -r </workspace/.env; done'
    equals "$(grep -c "rvm: refused" <<<"$output")" 20
    contains "$output" "more refusals; 'rvm witness show ev'"
    ended_as ev "quota 125 refusals"
}

@test "a pack is switched off by name" {
    run -0 in_workspace --no-pack secrets -- cat /workspace/.env
    equals "$output" TOKEN=hunter2
    [[ ! -e ev/policy/pack-secrets.cedar ]]
}

@test "a refused name cannot drive the terminal or forge a line" {
    run -1 --separate-stderr in_workspace -- sh -c $'exec 2>/dev/null; : >"/workspace/\e[2J\nrvm: ok"'
    contains "${stderr:?}" '/workspace/\x1b[2J\x0arvm: ok'
}

@test "no grant reaches the host's key, the evidence or a publisher's key" {
    cp -p "$FIXTURES/rvforge-publisher.key" .
    cp -p rvforge-publisher.key W/signing
    cp -p rvforge-publisher.key W/given
    cp -p rvforge-publisher.key W/twin.key
    cp "$PUB" W/twin.pub
    echo '{"publisher": {"keyFile": "W/signing"}}' >rvforge.json
    ln home/host.key W/linked
    local files=(home/host.key ev/receipts.jsonl rvforge-publisher.key W/{signing,given,twin.key,linked})
    run -1 --separate-stderr agent --key W/given --key W/twin.pub --no-pack secrets --evidence ev \
        --no-pack hard-links --grant filesystem=.:/all --workdir /all -- cat "${files[@]}" W/notes.txt
    equals "$output" "buy milk"
}

@test "no grant reaches the keys of a project that is itself the granted folder" {
    cp -p "$FIXTURES/rvforge-publisher.key" W/
    cp -p W/rvforge-publisher.key W/signing
    echo '{"publisher": {"keyFile": "signing"}}' >W/rvforge.json
    run -1 --separate-stderr in_workspace --no-pack secrets --workdir /workspace \
        -- cat rvforge-publisher.key signing notes.txt
    equals "$output" "buy milk"
}

@test "no grant reaches rvm's own programs" {
    mkdir bin
    cp "$RVM_BUILD"/{rvm,rvm-vmm,rvm-qemu,rvm-micro} bin/
    echo other >bin/other
    run -1 --separate-stderr bin/rvm run "$AGENT" --key "$PUB" --grant filesystem=bin:/b \
        -- cat /b/rvm /b/rvm-vmm /b/rvm-qemu /b/rvm-micro /b/other
    equals "$output" other
}

@test "the files that govern a run can be read but not changed" {
    echo 'permit (principal, action, resource);' >W/p.cedar
    echo '{}' >W/config.json
    echo 'A=1' >W/settings
    cp "$PUB" W/publisher
    cp -r W before
    # shellcheck disable=SC2016 # the guest expands it
    RIGHTS=:rw run -0 in_workspace --policy W/p.cedar --config W/config.json --env-file W/settings \
        --key W/publisher --workdir /workspace -- sh -c \
        'for f in p.cedar config.json settings publisher; do echo x >>$f; rm -f $f; done; cat settings'
    contains "$output" A=1
    diff -r before W
}
