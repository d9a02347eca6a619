# Loaded by every bats suite. Each test runs in an empty folder, with an RVM_HOME of its own and
# the built rvm on PATH.

bats_require_minimum_version 1.5.0

export RVM_SOURCE=${RVM_SOURCE:-$(cd "${BASH_SOURCE[0]%/*}/.." && pwd)}
export RVM_BUILD=${RVM_BUILD:-$RVM_SOURCE/build}
export RVM_TEST_DATA=${RVM_TEST_DATA:-$RVM_SOURCE/../shared/data}
export PATH=$RVM_BUILD:$PATH

source "$RVM_SOURCE/scripts/backend.bash"
choose_backend 2>/dev/null

enter_scratch() {
    cd "$BATS_TEST_TMPDIR" || return
    export RVM_HOME=$BATS_TEST_TMPDIR/home
}

# For a test of KVM itself, or of what only our own VMM does.
needs_kvm() {
    kvm_is_usable || skip "/dev/kvm is not usable"
}

# For a test that runs the micro guest on whichever backend is the default.
needs_machine() {
    needs_pairing micro "${RVM_BACKEND:-kvm}"
}

has_hardware_kvm() {
    [[ ! -d /sys/module/kvm_pvm ]] && grep -qw 'vmx\|svm' /proc/cpuinfo
}

# needs_pairing GUEST BACKEND
needs_pairing() {
    [[ $2 == qemu-tcg ]] || needs_kvm
    [[ $2 == kvm ]] || command -v qemu-system-x86_64 >/dev/null || skip "QEMU is not installed"
    [[ $2 != qemu-tcg || -z ${RIG_USER:-} ]] || skip "emulation within the rig's emulation takes minutes"
    [[ $1 == linux ]] || return 0
    [[ $2 == qemu-tcg ]] || has_hardware_kvm || skip "Linux does not boot on PVM; the rig runs this"
    [[ -f $RVM_BUILD/rvm-linux ]] || skip "the Linux guest is not built; run ./dev build linux"
}

needs_data() {
    [[ -d $RVM_TEST_DATA ]] || skip "the public test files are not at RVM_TEST_DATA"
}

needs_peers() {
    command -v node >/dev/null || skip "node is not installed"
    [[ -d $RVM_SOURCE/tests/peers/node_modules ]] || skip "run: npm ci --prefix tests/peers"
}

# equals ACTUAL EXPECTED
equals() {
    [[ $1 == "$2" ]] && return
    printf 'expected: %s\n  actual: %s\n' "$2" "$1" >&2
    return 1
}

# contains TEXT PART
contains() {
    [[ $1 == *"$2"* ]] && return
    printf 'expected to find: %s\n              in: %s\n' "$2" "$1" >&2
    return 1
}

# on_terminal COMMAND...: prints what it sends to a pty, which is its input, output and errors.
on_terminal() {
    SHELL=$BASH script --quiet --return --command "stty -opost cols 80; ${*@Q}" /dev/null </dev/null
}

# flip_byte FILE OFFSET
flip_byte() {
    local byte
    byte=$(od -An -tu1 -j "$2" -N1 "$1")
    printf '%b' "\\x$(printf %02x $((byte ^ 1)))" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}
