# What the suites of a failing host share. The agent may have the folder W, a state and commands.

load "${BASH_SOURCE[0]%/*}/../run/common"

setup_file() {
    make_agent
    rvm create a.rvf --force --root root --cap filesystem --cap process --cap persistent-state \
        -- /bin/busybox >/dev/null
}

setup() {
    needs_machine
    enter_test
    mkdir W faults
    # shellcheck disable=SC2034 # the suites use it
    WORK=(--grant filesystem=W:/w:rw --workdir /w)
}

# From here on, `rvm` has programs/shim.c in it.
use_shim() {
    mkdir shimmed
    printf '#!/bin/sh\nFAULTS=%q LD_PRELOAD=%q exec %q "$@"\n' \
        "$PWD/faults" "$RVM_BUILD/tests/faults_shim.so" "$RVM_BUILD/rvm" >shimmed/rvm
    chmod +x shimmed/rvm
    PATH=$PWD/shimmed:$PATH
}

# fault NAME VALUE: see programs/shim.c.
fault() {
    ln -sfn -- "$2" "faults/$1"
}

# Each name in W has a receipt that allowed it in the log of FOLDER, which is intact if not closed.
has_receipt_for_each_effect() {
    local verdict=0
    equals "$(comm -23 <(find W -mindepth 1 -printf '/w/%P\n' | sort) \
        <(receipts "$1" 'select(.decision == "allow") | .resource // empty' 2>/dev/null | sort -u))" "" || return
    [[ -s $1/receipts.jsonl ]] || return 0
    rvm witness verify "$1" --key "$HOST_KEY" >verdict 2>&1 || verdict=$?
    ((verdict != 1)) || { cat verdict && false; }
}
