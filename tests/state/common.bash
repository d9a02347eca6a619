# What the suites of persistent state and snapshots share.
# shellcheck disable=SC2016 # the guest's shell expands these

load "${BASH_SOURCE[0]%/*}/../run/common"

# AGENT may have state, whose first holds deep/seed. NEXT is its next version.
make_stateful_agent() {
    make_agent
    mkdir -p first/deep
    echo sealed-in >first/deep/seed
    local options=(--root root --cap filesystem --cap persistent-state --state first --force)
    rvm create a.rvf "${options[@]}" -- /bin/busybox >/dev/null
    rvm create next.rvf "${options[@]}" --env VERSION=2 -- /bin/busybox >/dev/null
    export NEXT=$FIXTURES/next.rvf
}

# with_state SCRIPT [OPTION...]: runs it in the state `notes`.
with_state() {
    agent --grant persistent-state=notes --workdir /state/notes "${@:2}" -- sh -c "$1"
}

# state_file [CONTAINER]
state_file() {
    echo "$RVM_HOME/state/$(sha256sum <"${1:-$AGENT}" | cut -c-64)/notes.state"
}

# verify FOLDER...
verify() {
    rvm witness verify "$@" --key "$HOST_KEY"
}

# has_counted_past NAME N
has_counted_past() {
    (($(rvm logs "$1" | wc -l) > $2))
}

# counter_survives [OPTION...]: it counts on its output and in two files that it keeps open, one
# granted and one in its state. Needs run/detached.
counter_survives() {
    local grants=(--grant filesystem=counted:/w:rw --grant persistent-state=notes) before
    mkdir counted
    detach a 'exec 3>/w/count 4>>/state/notes/count; n=0
        until [ -e /w/stop ]; do n=$((n + 1)); echo $n; echo $n >&3; echo $n >&4; sleep 0.01; done' \
        "${grants[@]}" "$@"
    eventually has_counted_past a 3
    rvm suspend a
    rvm checkpoint a -o saved
    kill -KILL "$SUPERVISOR"
    eventually is_gone "$SUPERVISOR"
    before=$(rvm logs a | wc -l)
    rvm ps >/dev/null

    rvm restore saved -d --name b --evidence b.ev "${grants[@]}"
    eventually has_counted_past b 3
    rvm checkpoint b -o saved --terminate
    touch counted/stop
    rvm restore saved --evidence c.ev "${grants[@]}" </dev/null >last

    cat <(rvm logs a) <(rvm logs b) last >printed
    rvm state export "$AGENT" -o kept
    (($(wc -l <printed) > before + 3))
    equals "$(<printed)" "$(seq "$(wc -l <printed)")"
    cmp printed counted/count
    cmp printed kept/count
    contains "$(verify a.ev b.ev c.ev)" "these 3 logs are one history"
}
