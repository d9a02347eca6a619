# Init's side of terminals, further commands and suspension.
# shellcheck disable=SC2016,SC2154 # the guest's shell expands these; bats sets stderr

load common

setup_file() {
    pack_programs
}

@test "piped input is typed, its end too, and the last of a terminal's output is not lost" {
    printf 'one\nunfinished' | linux -t -- sh -c 'wc -c; seq 30000' | tr -d '\r' >out
    contains "$(head -n 3 out)" 14
    tail -n 30000 out | cmp - <(seq 30000)
}

@test "a command has its own streams, user and status, ends alone, and is hung up on when its caller goes" {
    start "${LINUX[@]}" --name box -- sh -c 'echo mine >/tmp/note; echo ready; read -r line; echo "$line"'
    run -7 --separate-stderr rvm exec -u 12:34 -w /tmp box sh -c 'cat note; id; echo oops >&2; sleep 1000 & exit 7'
    equals "${lines[*]}, $stderr" "mine uid=12 gid=34, oops"
    head -c 1000000 /dev/urandom >data
    rvm exec -i box cat <data >echoed
    cmp data echoed
    run -127 rvm exec box absent
    run -125 rvm exec -w /absent box true

    rvm exec box sh -c 'trap "touch /tmp/hung-up; exit" HUP; echo up; sleep 1000 & wait' >called 3>&- 7>&- &
    local caller=$!
    eventually grep -qs up called
    kill -KILL "$caller"
    eventually rvm exec box test -e /tmp/hung-up
    echo bye >&7
    exits_with 0
    equals "$(xargs <out)" "ready bye"
}

has_more_lines() {
    (($(wc -l <"$1") > $2))
}

@test "after a suspension the input, the files and a nested cgroup's processes all go on" {
    mkdir work
    start "${LINUX[@]}" --name box --cpus 2 --grant filesystem=work:/work:rw -- sh -c 'exec 4>/work/ticks
        mkdir /sys/fs/cgroup/nested
        (echo 0 >/sys/fs/cgroup/nested/cgroup.procs; while echo >&4; do sleep 0.05; done) &
        echo ready; head -n 2'
    eventually test -s work/ticks
    echo before >&7
    rvm suspend box
    local ticks
    ticks=$(wc -l <work/ticks)
    rvm resume box
    eventually has_more_lines work/ticks "$ticks"
    echo after >&7
    exits_with 0
    equals "$(xargs <out)" "ready before after"
}
