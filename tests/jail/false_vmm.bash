# A copy of rvm whose VMM is programs/false_vmm.c.

load "${BASH_SOURCE[0]%/*}/../run/common"

# Twice what a full buffer on every connection takes. A supervisor that wanted more would abort.
MOST_DATA=$((80 << 20))

setup_file() {
    make_agent
    mkdir bin
    cp "$RVM_BUILD"/{rvm,rvm-micro} bin/
    cp "$RVM_BUILD/tests/jail_false_vmm" bin/rvm-vmm
}

setup() {
    needs_kvm
    enter_test
    PATH=$FIXTURES/bin:$PATH
    export RVM_BACKEND=kvm
    ulimit -d $((MOST_DATA / 1024))
}

# prepare DEED
prepare() {
    echo "deed: $1"
    rm -rf ev in out
    echo "$1" >deed
}

# is_ended_for DEED "STATUS CODE REASON" PART [OPTION...]: nothing that the VMM says forges a line.
is_ended_for() {
    local code=0
    prepare "$1"
    agent --evidence ev "${@:4}" -- true </dev/null >out 2>err || code=$?
    contains "$(<err)" "$3" || return
    equals "$(grep -av '^rvm: ' err; grep -a '^rvm: forged$\|[[:cntrl:]]' err)" "" || return
    contains "$2" " $code " || return
    rvm witness verify ev --key "$HOST_KEY" >/dev/null || return
    equals "$(receipts ev '.status // empty') $code $(receipts ev 'select(.tool_name | not) | .reason // empty')" "$2"
}

# endure DEED [OPTION...]: leaves the partition `p` running once the deed is done.
endure() {
    prepare "$1"
    start --name p "${@:2}" -- true
}

# It still answers its operator, takes its VMM with it, and closes its log.
can_be_terminated() {
    equals "$(rvm ps --json | jq -r '.partitions[].state')" "${1:-running}" || return
    rvm terminate -t 0 p >/dev/null
    exits_with 137 || return
    is_gone "$VMM" || return
    ended_as ev "signalled 137 forced"
}
