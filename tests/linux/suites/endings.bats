# The entry process: how it starts, and each way in which it ends.
# shellcheck disable=SC2016,SC2154 # the guest's shell expands these; bats sets stderr

load common

setup_file() {
    mkdir -p "$FIXTURES/root/etc"
    echo 'ada:x:1000:100::/home/ada:/bin/sh' >"$FIXTURES/root/etc/passwd"
    printf '%s\n' 'users:x:100:' 'wheel:x:10:root,ada' >"$FIXTURES/root/etc/group"
    pack_programs "$RVM_BUILD/tests/guest-programs/glibc/trouble"
}

# entry_is PATH: AGENT becomes a container with that entry point.
entry_is() {
    AGENT=$PWD/other.rvf
    rvm create "$AGENT" --force --root "$FIXTURES/root" --key-file "${PUB%.pub}.key" -- "$1" >/dev/null
}

@test "running out of memory is told apart from a child's doing so, and from SIGKILL" {
    run -137 --separate-stderr linux --memory 96M --evidence entry -- trouble hoard
    contains "$stderr" "ran out of memory"
    ended_as entry "oom 137 out_of_memory"

    run -137 --separate-stderr linux --memory 96M --evidence child -- sh -c 'trouble hoard; echo $?
        echo "<3>Out of memory: Killed process $$ (sh) total-vm:1kB" >/dev/kmsg; kill -KILL $$'
    equals "$output" 137
    ended_as child "signalled 137 signalled"
    equals "$(receipts child '.out_of_memory_kills // empty')" '["trouble"]'
}

@test "the run ends with its entry process, whose output is whole, whatever else still writes" {
    run -137 --separate-stderr linux --evidence ev -- sh -c 'sleep 1000 & yes >&2 &
        kill -TERM 1; kill -KILL 1; seq 20000 | tail -n 1; exit 137'
    equals "$output" 20000
    ended_as ev "exited 137 exited"
}

@test "powering off, halting and a panic each end the run, even after a flood of the log" {
    run -125 linux --evidence off -- poweroff -f
    ended_as off "failed 125 power_off"
    run -125 linux --evidence halted -- sh -c 'for _ in $(seq 100); do printf "<3>%900s\n" >/dev/kmsg; done; halt -f'
    ended_as halted "failed 125 power_off"
    run -125 linux --evidence panicked --memory 48M -- sh -c 'echo 1 >/proc/sys/vm/panic_on_oom; tail /dev/zero'
    ended_as panicked "failed 125 panic"
}

@test "a program that is missing is 127, and one that cannot run is 126" {
    entry_is absent
    run -127 linux
    entry_is /etc/passwd
    run -126 linux
}

@test "it has its processors, the host's calendar, a seed of its own, only its three streams, and no priority" {
    local before=$EPOCHSECONDS script='nproc; date +%s; od -An -N16 -tx1 /dev/urandom; pwd; ls /proc/$$/fd
        cut -d" " -f19,41 /proc/$$/stat; :'
    run -0 linux --cpus 3 --workdir /made/here -- sh -c "$script"
    equals "${lines[0]} ${lines[*]:3}" "3 /made/here 0 1 2 0 0"
    ((before - 1 <= lines[1] && lines[1] <= EPOCHSECONDS + 1))
    local first=${lines[2]}
    run -0 linux -- sh -c "$script"
    equals "${lines[0]}" 1
    [[ ${#first} == 48 && ${lines[2]} != "$first" ]]
}

@test "more processors than the host has cores do not spend their time waiting for each other" {
    local cores
    cores=$(taskset --cpu-list --pid $$)
    cores=${cores##* }
    run -0 taskset --cpu-list "${cores%%[,-]*}" rvm run "$AGENT" --key "$PUB" "${LINUX[@]}" \
        --cpus 16 --quota cpu-seconds=15 -- nproc
    equals "$output" 16
}

@test "a user has its groups, its home, its streams, its granted folders and the channel" {
    mkdir work
    run -0 --separate-stderr linux --user ada --grant filesystem=work:/work:rw --workdir /new -- sh -ec '
        id; echo $HOME >/dev/stdout; touch here; echo hi >/work/file; chown ada:users /work/file
        stat -c %U:%G /work/file; rvm-cap connect a.test:1 || echo $?; chown 7 /work/file || echo no'
    equals "${lines[*]}" "uid=1000(ada) gid=100(users) groups=10(wheel),100(users) /home/ada ada:users 126 no"
    equals "$(<work/file)" hi
    refuses "lacks the name" -- linux --user nobody -- true
}
