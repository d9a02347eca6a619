# For suites that leave partitions in the background. Load it after common.

# detach NAME SCRIPT [OPTION...]: runs until the agent prints "ready". Its evidence is in NAME.ev.
# Sets SUPERVISOR and VMM.
detach() {
    agent -d --name "$1" --evidence "$1.ev" "${@:3}" -- sh -c "$2" >"$1.id" || return
    SUPERVISOR=$(find /proc/[0-9]*/fd -lname "$RVM_HOME/run/$(<"$1.id").record" 2>/dev/null | cut -d/ -f3)
    VMM=$(children_named 'rvm-vmm|qemu-system-x86')
    export SUPERVISOR VMM
    eventually has_printed "$1"
}

has_printed() {
    [[ -n $(rvm logs "$1" --tail 1 2>/dev/null) ]]
}

state_of() {
    rvm ps -a --json | jq -r --arg name "$1" '.partitions[] | select(.name == $name).state'
}

is_run_folder_empty() {
    [[ -z $(ls -A "$RVM_HOME/run") ]]
}

# forger.rvf: its name tries to end a label and a line, and to clear a terminal.
make_forger() {
    jq '.listing.name = "x\"} 1\nforged\u001b[2J\\"' "$FIXTURES/rvforge.json" >rvforge.json
    rvm create forger.rvf --root "$FIXTURES/root" --key-file "${PUB%.pub}.key" -- /bin/busybox >/dev/null
}

teardown() {
    chmod -f 700 "$RVM_HOME/run" || true
    rvm rm --force --all >/dev/null
}
