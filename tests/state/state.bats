#!/usr/bin/env bats
# Persistent state, as an agent and its operator see it.
# shellcheck disable=SC2016 # the guest's shell expands those

load common

setup_file() {
    make_stateful_agent
}

setup() {
    needs_machine
    enter_test
}

@test "state starts as sealed in, lasts with its links, holes, modes and times, and is one history" {
    local look='ls -lnR --full-time . | grep -v ^total; cat renamed/seed; du -k hole; tail -c 3 hole'
    equals "$(with_state 'cat deep/seed' --evidence unchanged)" sealed-in
    with_state "mv deep renamed; echo TOPSECRET >SECRETNAME; ln SECRETNAME twin; ln -s /SECRETTARGET link
        echo end | dd of=hole bs=1M seek=4000 status=none; chmod 0 twin; mkdir -m 500 shut; $look" \
        --evidence first >before
    with_state "$look; echo more >>twin; cat SECRETNAME >&2" --evidence second >after 2>linked
    equals "$(<after)" "$(<before)"
    equals "$(<linked)" $'TOPSECRET\nmore'
    run ! grep -rl 'SECRET\|renamed' "$RVM_HOME" first second
    run ! grep -r "$(echo TOPSECRET | sha256sum | cut -c-64)" first

    local digest
    digest=$(receipts second 'select(.type == "rvm:exit").state.notes.digest')
    equals "$digest" "sha256:$(sha256sum <"$(state_file)" | cut -c-64)"
    equals "$(receipts second 'select(.seq == 0).state')" "$(receipts first 'select(.status).state')"
    equals "$(jq -cS .grants.state second/launch.json)" "$(receipts second 'select(.seq == 0).state')"
    equals "$(receipts unchanged 'select(.status).state.notes.generation')" 0
    contains "$(verify second first)" "these 2 logs are one history"
    contains "$(verify second)" "which is not checked"
    equals "$(verify first second unchanged --json | jq -c '[.verdict, .history.is_one]')" '["valid",false]'

    rvm state export "$AGENT" -o out
    equals "$(stat -c '%a %h' out/twin) $(readlink out/link) $(<out/renamed/seed)" "0 2 /SECRETTARGET sealed-in"
    equals "$(rvm state list --json | jq -r '.data.states[] | "\(.name) \(.digest)"')" "notes $digest"
    run -10 rvm state export "$AGENT" notes -o out
}

@test "state is judged as state.read and state.write, and is bounded" {
    echo 'permit (principal, action == Action::"state.read", resource) when { resource.name == "notes" };' >read.cedar
    run -1 with_state 'cat deep/seed; rm deep/seed' --policy read.cedar --evidence ev
    contains "$output" sealed-in
    equals "$(receipts ev 'select(.tool_name) | "\(.tool_name) \(.resource) \(.decision)"' | sort -u)" \
        $'state.read notes allow\nstate.write notes deny'

    with_state 'exec 3<>both' --evidence both
    rvm policy suggest both --key "$HOST_KEY" >suggested.cedar
    with_state 'exec 3<>both' --policy suggested.cedar

    run -1 agent --grant persistent-state=notes:64K -- sh -c 'dd if=/dev/zero of=/state/notes/big bs=1k count=100'
    contains "$output" "No space left"
    refuses "holds more than its grant allows" -- agent --grant persistent-state=notes:8K -- true
    refuses "from 4K to 1G" -- agent --grant persistent-state=notes:2G -- true
    refuses "neither a size nor a mode" -- agent --grant persistent-state=notes:big -- true
    refuses "bare name" -- agent --grant persistent-state=../notes -- true
    refuses overlaps -- with_state true --grant "filesystem=$FIXTURES/first:/state"
}

@test "state that is altered, older, missing or another's is refused, and nothing is lost by that" {
    local file
    file=$(state_file)
    with_state 'echo 1 >n'
    cp "$file" old
    with_state 'echo 2 >n'
    cp "$file" good
    AGENT=$NEXT with_state 'echo theirs >n'

    flip_byte "$file" $(($(stat -c %s good) - 30))
    refuses altered -- with_state 'cat n' --evidence ev
    equals "$(receipts ev 'select(.seq == 0).reason')" state
    cp old "$file"
    refuses "older than the last commit" -- with_state 'cat n'
    cp "$(state_file "$NEXT")" "$file"
    refuses "another agent's" -- with_state 'cat n'
    rm "$file"
    refuses "rvm state remove" -- with_state 'cat n'
    cp good "$file"
    mv "$RVM_HOME/ledger" ledger
    refuses "the ledger has no commit" -- with_state 'cat n'
    rm -r "$RVM_HOME/ledger"
    mv ledger "$RVM_HOME/"

    # As a crash between the ledger's write and the renaming leaves it.
    cp old "$file"
    cp good "${file%.state}.next"
    rvm key rotate >/dev/null
    equals "$(with_state 'cat n')" 2
    cmp good "$file"
}

@test "an fsync commits before it returns, to readers and past a SIGKILL; a second writer is refused" {
    start --grant persistent-state=notes --workdir /state/notes -- sh -c \
        'echo synced >n; sync n; echo ready; while echo later >>n; do sleep 0.1; done'
    refuses "one writer at a time" -- with_state true
    run -14 rvm state remove "$AGENT" notes
    run -1 agent --grant persistent-state=notes:ro -- sh -c 'head -1 /state/notes/n; rm /state/notes/n'
    equals "${lines[0]}" synced
    kill -KILL "$SUPERVISOR"
    exits_with 137
    equals "$(with_state 'head -1 n')" synced
    equals "$(receipts ev 'select(.event == "state_committed").cause' | head -1)" fsync
}

@test "a change is committed unasked once the folder is quiet, and a run that fails drops the rest" {
    start --grant persistent-state=notes --workdir /state/notes -- sh -c \
        'echo old >n; echo ready; read -r; exec 3>n; echo writing; while echo half >&3; do sleep 0.01; done'
    eventually grep -q '"cause":"timer"' ev/receipts.jsonl
    echo >&7
    eventually grep -q writing out
    kill -KILL "$VMM"
    exits_with 125
    contains "$(<err)" "stays as it was at its last commit"
    equals "$(receipts ev 'select(.status).state.notes.changes_lost')" true
    equals "$(with_state 'cat n')" old
}

@test "a run that times out or is ended by force commits what it had written" {
    start --name a --grant persistent-state=notes -- sh -c \
        'echo ready >/state/notes/n; cat /state/notes/n; while touch /state/notes/n; do sleep 0.05; done'
    rvm terminate a --time 0
    exits_with 137
    equals "$(with_state 'cat n')" ready
    run -124 --separate-stderr with_state 'echo late >n; cat n; sleep 100' --timeout 500ms
    # On a slow day the agent has not begun by then.
    [[ -z $output ]] || equals "$(with_state 'cat n')" late
}

@test "commits count against write-bytes, and the last is made all the same" {
    with_state 'head -c 100000 /dev/urandom >ballast'
    run -0 --separate-stderr with_state 'for n in 1 2 3 4; do touch $n; sync $n && echo $n; done; sleep 2.2' \
        --quota write-bytes=150K --evidence ev
    equals "${lines[*]}" "1 2"
    equals "$(receipts ev 'select(.check) | "\(.tool_name) \(.check)"' | sort -u)" "state.write quota"
    equals "$(receipts ev 'select(.event == "state_committed").cause' | xargs)" "fsync fsync exit"
    equals "$(with_state 'echo ?')" "1 2 3 4"
}

@test "a damaged entry in the ledger stops only its own state, which can be removed" {
    with_state 'touch n /state/other/kept' --grant persistent-state=other
    echo junk >"$(state_file | sed 's,/state/\([0-9a-f]*/notes\).state$,/ledger/state/\1,')"
    refuses damaged "rvm state remove" -- with_state true
    equals "$(rvm state list --json | jq -c '[.data.states[] | [.name, .damaged]]')" '[["notes",true],["other",null]]'
    run ! rvm state export "$AGENT" notes -o out
    rvm state export "$AGENT" other -o out
    rvm state remove "$AGENT" notes
    equals "$(with_state ls)" deep
}

@test "a suspension commits, so ending the partition then loses nothing" {
    start --name a --grant persistent-state=notes -- sh -c \
        'echo kept >/state/notes/n; echo ready; while touch /state/notes/n; do sleep 0.05; done'
    rvm suspend a
    rvm terminate a
    exits_with 143
    equals "$(with_state 'cat n')" kept
}

@test "a commit that cannot be written fails the fsync and the run, and keeps the last" {
    with_state 'echo old >n'
    mkdir "$(state_file | sed 's/state$/blocked/')"
    start --grant persistent-state=notes --workdir /state/notes -- sh -c \
        'echo ready; read -r; echo new >n; sync n || echo unsynced'
    mv "$(state_file | sed 's/state$/blocked/')" "$(state_file | sed 's/state$/next/')"
    echo >&7
    exits_with 125
    contains "$(<out)" unsynced
    ended_as ev "failed 125 state_lost"
    rmdir "$(state_file | sed 's/state$/next/')"
    equals "$(with_state 'cat n')" old
}

@test "migration moves state to a verified version, in a log that joins the two histories" {
    with_state 'echo kept >n' --evidence old
    run -9 rvm state migrate "$AGENT" "$NEXT"
    (mkdir other && cd other && rvm init --keygen && rvm create b.rvf --cap persistent-state) &>/dev/null
    run -14 rvm state migrate "$AGENT" other/b.rvf --key other/rvforge-publisher.pub
    contains "$output" "not signed by the publisher"

    rvm state migrate "$(rvm state list | awk 'NR == 2 { print $1 }')" "$NEXT" --key "$PUB" --evidence moved
    equals "$(AGENT=$NEXT with_state 'cat n; echo 2 >n' --evidence new)" kept
    refuses "was migrated to sha256:" -- with_state true
    rvm state remove "$AGENT" --evidence removed
    equals "$(with_state 'ls; touch again' --evidence afresh)" deep
    contains "$(verify old moved new)" "these 3 logs are one history"
    contains "$(verify removed afresh)" "these 2 logs are one history"
    run -14 rvm state migrate "$AGENT" "$NEXT" --key "$PUB"
    contains "$output" "has a state notes already"
}

@test "a host that winds its ledger back too is caught by whoever has the runs' evidence" {
    with_state 'echo 1 >n' --evidence first
    cp -a "$RVM_HOME/state" "$RVM_HOME/ledger" .
    with_state 'echo 2 >n' --evidence second
    cp -a state ledger "$RVM_HOME/"
    with_state 'echo 3 >n' --evidence third
    verify first third
    run -1 verify first second third
    contains "$output" "both changed the same commit"
}

@test "the Linux guest carries on from the micro guest's state, and its fsync commits" {
    needs_pairing linux qemu-tcg
    with_state 'echo micro >n'
    with_state 'echo linux >>n; sync n; mv deep moved' --guest linux --backend qemu-tcg --evidence ev
    equals "$(receipts ev 'select(.event == "state_committed").cause' | sed -n '1p;$p' | xargs)" "fsync exit"
    equals "$(with_state 'cat n moved/seed' | xargs)" "micro linux sealed-in"
}

@test "revoking state stops even an open file, and what came before is still committed" {
    start --name a --grant persistent-state=notes -- sh -c \
        'exec 3>/state/notes/n; echo before >&3; echo ready; read -r; echo after >&3 || exit 3'
    rvm revoke a persistent-state=notes
    run ! rvm grant a persistent-state=notes
    echo >&7
    exits_with 3
    equals "$(with_state 'cat n')" before
}
