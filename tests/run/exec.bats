# `rvm exec`, on the micro guest. tests/linux has the same for Linux, and terminals.

# The guest's shell expands these, and `call` sets CALLER.
# shellcheck disable=SC2016,SC2030,SC2031

load common

setup_file() {
    make_agent
}

setup() {
    needs_machine
    enter_test
}

teardown() {
    kill -KILL ${CALLER:+"$CALLER"} ${COPY:+"$COPY"} ${SUPERVISOR:+"$SUPERVISOR"} 2>/dev/null || true
}

host() {
    start --name box "$@" -- sh -c 'echo mine >/tmp/note; echo ready; read -r line; echo "$line"'
}

finish() {
    echo bye >&7
    exits_with 0
    ended_as ev "exited 0 exited"
    equals "$(<out)" $'ready\nbye'
}

endings() {
    receipts ev 'select(.event == "exec_ended") | "\(.exec) \(.status) \(.exit_code) \(.reason)"'
}

has_endings() {
    [[ $(endings | wc -l) == "$1" ]]
}

# call SCRIPT: in the background, until it prints "up". Sets CALLER.
call() {
    rm -f called
    rvm exec box busybox sh -c "$1" >called 2>complaint 3>&- 7>&- &
    CALLER=$!
    eventually grep -qs up called
}

caller_exits_with() {
    local code=0
    wait "$CALLER" || code=$?
    CALLER=
    equals "$code" "$1"
}

@test "a command shares the agent's files and settings, and has its own streams, status and receipts" {
    host --env A=agent --env B=agent --workdir /work
    run -7 --separate-stderr rvm exec box -- busybox sh -c 'cat /tmp/note; echo "$A $B $PWD"; echo oops >&2; exit 7'
    equals "$output" $'mine\nagent agent /work'
    # shellcheck disable=SC2154
    equals "$stderr" oops
    equals "$(C=host rvm exec -e B=hunter2 --env C -w /tmp box busybox sh -c 'echo "$A $B $C $PWD"')" "agent hunter2 host /tmp"
    equals "$(echo unread | rvm exec box busybox cat)" ""
    finish

    equals "$(endings)" $'1 exited 7 exited\n2 exited 0 exited\n3 exited 0 exited'
    equals "$(receipts ev 'select(.event == "exec_started") | "\(.exec) \(.program) \(.workdir)"' | head -n 2)" \
        $'1 busybox /work\n2 busybox /tmp'
    equals "$(receipts ev 'select(.event == "exec_ended" and .exec == 1).stderr_sha256')  -" "$(echo oops | sha256sum)"
    run ! grep -q 'hunter2\|/tmp/note' ev/receipts.jsonl
}

@test "-i is binary-safe both ways, and a command ends though its input or a child's output stays open" {
    host
    head -c 3000000 /dev/urandom >data
    rvm exec -i box busybox cat <data >copy
    cmp copy data
    mkfifo never
    equals "$(rvm exec -i box busybox echo hi <>never)" hi
    equals "$(rvm exec box busybox sh -c 'busybox sleep 1000 & echo hi')" hi
    equals "$(rvm exec box busybox yes | head -n 1; echo "${PIPESTATUS[0]}")" $'y\n141'
    finish
}

@test "what cannot run says why, with a shell's status" {
    host
    run -127 rvm exec box nothing
    contains "$output" "cannot execute nothing: No such file"
    run -126 rvm exec box /tmp/note
    refuses "/none: No such file" -- rvm exec box --workdir /none busybox true
    refuses "absolute" -- rvm exec box --workdir tmp busybox true
    refuses "name the command" -- rvm exec box
    refuses "other" -- rvm exec other busybox true
    refuses "--guest linux" -- rvm exec -t box busybox true
    refuses "--guest linux" -- rvm exec -u nobody box busybox true
    refuses "no terminals" "--guest linux" -- agent -it -- true
    finish
    equals "$(receipts ev 'select(.event == "request_refused").request')" $'exec\nexec'
}

@test "a command is behind the agent's gate" {
    mkdir W
    echo key >W/.env
    host --grant filesystem=W:/w
    run -1 rvm exec box busybox cat /w/.env
    finish
    equals "$(receipts ev 'select(.decision == "deny") | "\(.check) \(.resource)"')" "policy /w/.env"
}

@test "running out of memory is told apart from exit 137, and spares the agent" {
    host --memory 32M
    run -137 rvm exec box busybox sh -c 'exit 137'
    equals "$output" ""
    run -137 rvm exec box busybox dd if=/dev/zero of=/dev/null bs=30M count=1
    contains "$output" "out of memory"
    finish
    equals "$(endings)" $'1 exited 137 exited\n2 oom 137 out_of_memory'
}

@test "signals reach the command alone, and a caller that dies hangs up on it" {
    host
    call 'trap "exit 9" TERM; echo up; busybox sleep 1000 & wait'
    kill -TERM "$CALLER"
    caller_exits_with 9

    call 'trap "echo hung >/tmp/hung; exit" HUP; echo up; busybox sleep 1000 & wait'
    kill -KILL "$CALLER"
    eventually has_endings 2
    equals "$(endings | tail -n 1)" "2 signalled 129 hung_up"
    eventually rvm exec box busybox test -s /tmp/hung
    finish
}

@test "a command whose reader is stuck holds up nobody else, and ends with the partition" {
    host
    mkfifo stuck
    rvm exec box busybox sh -c 'echo $$ >/tmp/pid; exec busybox yes' 1<>stuck 3>&- 7>&- &
    CALLER=$!
    eventually rvm exec box busybox sh -c 'grep -q "^State:.S" "/proc/$(cat /tmp/pid)/status"'
    rvm exec box busybox sh -c 'kill -KILL "$(cat /tmp/pid)"'
    equals "$(rvm exec box busybox echo alive)" alive
    kill -KILL "$CALLER"

    call 'echo up; busybox sleep 1000'
    finish
    caller_exits_with 137
    contains "$(<complaint)" "box ended"
    contains "$(endings | tail -n 1)" "signalled 137 partition_ended"
}

@test "a command lives through a suspension, and its copy in a fork is hung up on" {
    mkdir W
    echo later >W/file
    host
    call 'trap "echo hung >/tmp/hung; exit" HUP; trap "exit 3" USR1; echo up; busybox sleep 1000 & wait'
    rvm suspend box
    refuses "it is suspended" -- rvm exec box busybox true
    rvm grant box filesystem=W:/w
    mkfifo never
    rvm fork box --name copy <>never 3>&- 7>&- &
    COPY=$!
    eventually rvm exec copy busybox test -s /tmp/hung
    run -1 rvm exec copy busybox cat /w/file
    rvm resume box
    equals "$(rvm exec box busybox cat /w/file)" later
    kill -TERM "$COPY"
    wait "$COPY" || COPY=
    kill -USR1 "$CALLER"
    caller_exits_with 3
    finish
}

@test "commands are limited in number and in size" {
    host
    callers=()
    for _ in {1..16}; do
        rvm exec box busybox sh -c 'echo up; exec busybox sleep 1000' >>called 2>/dev/null 3>&- 7>&- &
        callers+=($!)
    done
    eventually grep -q '"exec":16' ev/receipts.jsonl
    refuses "16 commands are running" -- rvm exec box busybox true
    kill -KILL "${callers[0]}"
    eventually has_endings 1
    long=$(printf %090000d 0)
    equals "$(rvm exec box busybox sh -c 'echo ${#0}' "$long")" 90000
    refuses "too long" -- rvm exec box busybox true "$long" "$long"
    finish
}

@test "a caller learns that the supervisor has died" {
    host
    call 'echo up; busybox sleep 1000'
    kill -KILL "$SUPERVISOR"
    caller_exits_with 125
    contains "$(<complaint)" "supervisor died"
}
