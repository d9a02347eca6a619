# Running the same root in the micro guest and on the host's Linux, which is the oracle.

load "${BASH_SOURCE[0]%/*}/../harness"

# pack_root ROOT [CREATE_OPTION...]: signs ROOT as the container that in_guest runs. For setup_file.
pack_root() {
    cd "$BATS_FILE_TMPDIR" || return
    export RVM_HOME=$BATS_FILE_TMPDIR/home
    rvm init --keygen >/dev/null
    rvm create guest.rvf --root "$1" --cap filesystem "${@:2}" -- /bin/busybox env >/dev/null
}

# busybox_root FOLDER
busybox_root() {
    mkdir -p "$1"/{bin,dev,proc,tmp,workspace}
    cp /bin/busybox "$1/bin/"
    "$1/bin/busybox" --install "$1/bin"
}

# in_guest [RUN_OPTION...] -- COMMAND...: in that container, or in $CONTAINER.
in_guest() {
    rvm run "${CONTAINER:-$BATS_FILE_TMPDIR/guest.rvf}" \
        --key "$BATS_FILE_TMPDIR/rvforge-publisher.pub" --timeout "${GUEST_TIMEOUT:-5m}" "$@"
}

# on_linux ROOT COMMAND...: as root of namespaces of its own, with an empty /tmp and /workspace.
on_linux() {
    local workspace=()
    [[ ! -d $1/workspace ]] || workspace=(--tmpfs /workspace)
    bwrap --unshare-all --die-with-parent --new-session --uid 0 --gid 0 --cap-add ALL \
        --ro-bind "$1" / --dev /dev --proc /proc --tmpfs /tmp "${workspace[@]}" --chdir / \
        --clearenv --setenv PATH /usr/local/bin:/usr/bin:/bin --setenv HOME /root "${@:2}"
}

# transcript COMMAND...: all that it printed, then its exit status.
transcript() {
    # Descriptors 3 and 4 are bats's.
    "$@" </dev/null 2>&1 3>&- 4>&- | cat
    echo "exit status ${PIPESTATUS[0]}"
}

# same_as_linux ROOT [RUN_OPTION...] -- COMMAND...
same_as_linux() {
    local root=$1 options=()
    shift
    while [[ $1 != -- ]]; do
        options+=("$1")
        shift
    done
    transcript on_linux "$root" "${@:2}" >linux.out
    transcript in_guest "${options[@]}" "$@" | sed '/^rvm: /d' >guest.out
    diff --unified=1 --label "Linux: ${*:2}" --label guest linux.out guest.out || return
    # Two failures to start would be alike too.
    (($(wc -l <linux.out) > 1)) && ! grep '^bwrap: ' linux.out
}
