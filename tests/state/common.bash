# What the suites of persistent state and snapshots share.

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
