#!/usr/bin/env bats
# --libvirt, against a session daemon that the suite starts in a scratch home, and ends.

load ../run/common

URI=qemu:///session

lacks() {
    [[ -x $RVM_BUILD/rvm-libvirt ]] || echo "rvm was built without libvirt"
    [[ -x /usr/sbin/libvirtd ]] && command -v virsh >/dev/null || echo "libvirt is not installed"
}

# Root's daemon would be the system's, so root runs everything as nobody. Replaces this shell.
become_user() {
    local drop=()
    ((EUID != 0)) || drop=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
    cd "$PLACE" || return
    exec "${drop[@]}" env -i "PATH=$PLACE/<q&'\"> bin:/usr/bin:/usr/sbin" "HOME=$PLACE" \
        XDG_{RUNTIME_DIR,CONFIG_HOME,CACHE_HOME,DATA_HOME}="$PLACE" "RVM_HOME=$PLACE/home" \
        LIBVIRT_AUTOSTART=0 RVM_BACKEND=qemu-tcg "$@"
}

as_user() {
    (become_user "$@")
}

# The folder of the programs has a name that would break XML. Sockets need a short path.
setup_file() {
    [[ -z $(lacks) ]] || return 0
    PLACE=$(mktemp -d /tmp/rvm-libvirt.XXXXXX)
    export PLACE
    local bin="$PLACE/<q&'\"> bin"
    mkdir -p "$bin" "$PLACE/libvirt"
    cp "$RVM_BUILD"/rvm{,-qemu,-libvirt,-micro} "$bin"
    [[ ! -f $RVM_BUILD/rvm-linux ]] || cp "$RVM_BUILD"/rvm-{linux,initramfs} "$bin"
    cp "$(command -v qemu-system-x86_64)" "$bin"
    ln -s /usr/lib /usr/share "$PLACE"
    printf '%s\n' 'stdio_handler = "file"' 'max_core = 0' >"$PLACE/libvirt/qemu.conf"
    ((EUID != 0)) || chown -hR nobody:nogroup "$PLACE"

    become_user libvirtd >"$BATS_FILE_TMPDIR/daemon.log" 2>&1 3>&- &
    export DAEMON=$!
    as_user rvm init --keygen >/dev/null
    as_user rvm create a.rvf --with /bin/busybox -- /bin/busybox >/dev/null
    eventually virsh_ list >/dev/null 2>&1
}

teardown_file() {
    [[ -n ${PLACE:-} ]] || return 0
    kill -KILL "$DAEMON"
    eventually is_gone "$DAEMON"
    rm -rf "$PLACE"
}

setup() {
    [[ -z $(lacks) ]] || skip "$(lacks | head -1)"
    enter_scratch
    EVIDENCE=$PLACE/ev$BATS_TEST_NUMBER
    RUN=(rvm run a.rvf --key rvforge-publisher.pub --evidence "$EVIDENCE" --libvirt "$URI")
}

virsh_() {
    as_user virsh --quiet --connect "$URI" "$@"
}

has_no_domain() {
    [[ -z $(virsh_ list --all --name) ]]
}

is_in_state() {
    [[ $(virsh_ domstate "$DOMAIN") == "$1" ]]
}

# start_domain OPTION...: an agent that echoes one line, from descriptor 7. Sets DOMAIN and QEMU.
start_domain() {
    mkfifo in
    exec 7<>in
    # shellcheck disable=SC2016 # the guest expands it
    become_user "${RUN[@]}" "$@" -- sh -c 'echo ready; read -r line; echo "got $line"' <in >out 2>err 3>&- 7>&- &
    SUPERVISOR=$!
    eventually is_ready_or_gone
    contains "$(cat out err)" ready || return
    DOMAIN=rvm-$(receipts "$EVIDENCE" 'select(.seq == 0) | .partition')
    QEMU=$(<"$PLACE/libvirt/qemu/run/$DOMAIN.pid")
}

@test "a run is a transient domain while it lasts, and its report says whose jail it had" {
    start_domain --name shop --memory 64M
    equals "$(virsh_ list --transient --name)" "$DOMAIN"
    equals "$(virsh_ desc --title "$DOMAIN")" shop
    contains "$(virsh_ dominfo "$DOMAIN")" "65536 KiB"
    equals "$(virsh_ qemu-monitor-command --hmp "$DOMAIN" info qtree | sed -n 's/^ *dev: \([^,]*\),.*/\1/p' | sort -u | xargs)" \
        "fw_cfg_io ioapic isa-debugcon isabus-bridge vhost-user-vsock-device virtio-mmio"
    echo this >&7
    exits_with 0
    contains "$(<out)" "got this"
    is_gone "$QEMU"
    eventually has_no_domain

    as_user rvm key show >host.jwks
    rvm witness verify "$EVIDENCE" --key host.jwks
    rvm attest verify "$EVIDENCE/attestation.jwt" --key host.jwks --json >report
    equals "$(jq -c '.claims | [.sandbox_backend, .jail, (.back_end_jail | index("seccomp") != null)]' report)" \
        '["qemu-tcg",["libvirt"],true]'
    equals "$(jq -c '[.machine.libvirt, (.vmm | keys)]' "$EVIDENCE/launch.json")" \
        '["qemu:///session",["back_end","libvirt_helper","qemu"]]'
}

@test "connections outlive a suspension, by rvm or by virsh" {
    start_domain --name shop
    as_user rvm suspend shop
    eventually grep -q '^State:.T' "/proc/$QEMU/status"
    equals "$(virsh_ list --name)" "$DOMAIN"
    as_user rvm resume shop
    virsh_ suspend "$DOMAIN"
    is_in_state paused
    echo meanwhile >&7
    virsh_ resume "$DOMAIN"
    exits_with 0
    contains "$(<out)" "got meanwhile"
}

@test "virsh destroy ends the run" {
    start_domain
    virsh_ destroy "$DOMAIN"
    exits_with 125
    contains "$(<err)" "QEMU has ended"
}

@test "the domain goes when its supervisor is killed" {
    start_domain
    kill -KILL "$SUPERVISOR"
    eventually has_no_domain
    eventually is_gone "$QEMU"
}

@test "Linux runs as a domain, on two processors" {
    needs_pairing linux qemu-tcg
    equals "$(as_user "${RUN[@]}" --guest linux --cpus 2 -- nproc)" 2
}

@test "a daemon that is not there refuses the launch, and nothing runs in its place" {
    refuses "libvirt: " "$PLACE/none" -- as_user "${RUN[@]::6}" "$EVIDENCE" \
        --libvirt "qemu+unix:///session?socket=$PLACE/none" -- echo ran
    equals "$(receipts "$EVIDENCE" 'select(.seq == 0) | "\(.decision) \(.reason)"')" "deny machine"
}
