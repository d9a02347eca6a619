# rvm as it is shipped: built once from a clone, which is then deleted.
# shellcheck disable=SC2016 # the guest's shell, and the one in the namespace, expand these

load ../harness

export SHIPPED=$BATS_FILE_TMPDIR
export PREFIX="$SHIPPED/moved elsewhere"

# The repository is made afresh, so that what is not yet committed is tested too.
clone_source() {
    git init --quiet origin
    tar -C "$RVM_SOURCE" --exclude={./build,.git,node_modules} -c . | tar -C origin -x
    git -C origin add --all
    git -C origin -c user.name=test -c user.email=test@localhost commit --quiet --message=all
    git clone --quiet "file://$PWD/origin" clone
}

setup_file() {
    [[ -f $RVM_BUILD/rvm-linux ]] || skip "the Linux guest is not built; run ./dev build linux"
    cd "$SHIPPED" || return
    clone_source
    cmake -S clone -B clone/build -G Ninja --log-level=WARNING
    cmake --build clone/build
    cp "$RVM_BUILD/rvm-linux" clone/build/
    cmake --install clone/build --prefix installed
    clone/deploy/package/build clone/build .
    rm -rf origin clone
    tar -xzf rvm-kvm-*.tar.gz
    mv rvm-kvm-*/ "$PREFIX"
}

setup() {
    enter_scratch
    PATH=$PREFIX/bin:${PATH#"$RVM_BUILD:"}
    UNSHARE=(unshare --mount)
    ((EUID == 0)) || UNSHARE+=(--map-root-user)
    "${UNSHARE[@]}" true || skip "there are no mount namespaces here"
}

# alone SCRIPT [ARG...]: runs it where the checkout and its build are empty folders.
alone() {
    "${UNSHARE[@]}" bash -euo pipefail -c '
        for folder in "$RVM_BUILD" "$RVM_SOURCE"; do mount -t tmpfs none "$folder"; done
        '"$1" - "${@:2}"
}

# demo_passed PREFIX: the demo ran in rvm-demo, and on what that prefix's reference values describe.
demo_passed() {
    contains "$output" "rvm: refused fs.read of /workspace/.env"
    contains "$output" "evidence: valid"
    contains "$output" "exit status 125"
    contains "$(<rvm-demo/report/TODO.md)" "FIXME: round to cents"
    [[ ${RVM_BACKEND:-kvm} != kvm ]] ||
        rvm attest verify rvm-demo/evidence --key rvm-demo/host.jwks \
            --expect "$1/share/rvm-kvm/reference/micro-busybox.json"
}

# make_agent OPTION...: a.rvf, which is a shell on the shipped base.
make_agent() {
    rvm init --keygen --quiet
    rvm trust add me rvforge-publisher.pub --quiet
    rvm create a.rvf --quiet --base busybox "$@" -- sh -c
}

@test "installed from a clone, it runs the demo" {
    run -0 alone '"$1/share/rvm-kvm/demo"' "$SHIPPED/installed"
    demo_passed "$SHIPPED/installed"
}

@test "the tarball holds what cmake installs, and runs the demo after it is moved" {
    diff --recursive --no-dereference "$SHIPPED/installed" "$PREFIX"
    equals "$(cd "$PREFIX/lib/rvm-kvm" && echo rvm*)" "rvm rvm-fetch rvm-http rvm-initramfs \
rvm-keeper rvm-libvirt rvm-linux rvm-micro rvm-qemu rvm-tpm rvm-vmm"
    run -1 grep -rlF -e "$SHIPPED" -e "$RVM_SOURCE/" "$PREFIX"
    run -0 alone '"$1/share/rvm-kvm/demo"' "$PREFIX"
    demo_passed "$PREFIX"
}

@test "dpkg installs the package, which runs the demo and a host command, and purges it" {
    ((EUID == 0)) || skip "only root can lay an overlay on the system's folders"
    make_agent --cap process
    run -0 alone '
        mkdir layers && mount -t tmpfs none layers
        for folder in usr etc var/lib var/log var/cache; do
            mkdir -p "layers/$folder"/{upper,work}
            mount -t overlay none "/$folder" \
                -o "lowerdir=/$folder,upperdir=$PWD/layers/$folder/upper,workdir=$PWD/layers/$folder/work"
        done
        PATH=/usr/sbin:/usr/bin:/sbin:/bin
        dpkg --path-include="/usr/share/*" --no-triggers --install "$1"
        test -z "$(dpkg --verify rvm-kvm)"
        /usr/share/rvm-kvm/demo
        rvm-kvm run a.rvf --grant process=echo -- "rvm-cap exec echo from the host"
        zcat /usr/share/man/man1/rvm-kvm.1.gz >rvm.1
        zsh -fc "print -l \$^fpath/_rvm-kvm(N)"
        dpkg --no-triggers --purge rvm-kvm
        test -z "$(find layers/usr/upper -type f -o -type l)"' "$SHIPPED"/rvm-kvm_*_amd64.deb
    demo_passed "$PREFIX"
    contains "$output" "from the host"
    contains "$output" /usr/share/zsh/vendor-completions/_rvm-kvm
    cmp rvm.1 "$PREFIX/share/man/man1/rvm.1"
}

@test "the package names the sources of Linux and BusyBox, and carries their licence" {
    run -0 dpkg-deb --field "$SHIPPED"/rvm-kvm_*_amd64.deb Built-Using
    contains "$output" "busybox (= "
    [[ $output =~ linux[-.0-9]*\ \(=\  ]]
    grep -q "Version 2, June 1991" "$PREFIX/share/doc/rvm-kvm/licences/GPL-2"
    cmp "$RVM_SOURCE/guest/linux/kernel.patch" "$PREFIX/share/doc/rvm-kvm/linux/kernel.patch"
}

@test "each link of the installed manual leads to something that is installed" {
    dpkg-deb --extract "$SHIPPED"/rvm-kvm_*_amd64.deb .
    local prefix
    for prefix in "$PREFIX" usr; do
        python3 "$RVM_SOURCE/tests/docs/links.py" "$prefix"/share/doc/rvm-kvm/{,docs/,docs/reference/}*.md
    done
    contains "$(<"$PREFIX/share/doc/rvm-kvm/docs/reference/limits.md")" '(source: `policy/grant.h`)'
}

@test "the shipped Linux guest boots, and is the one in its reference values" {
    needs_pairing linux qemu-tcg
    make_agent
    run -0 alone 'rvm run a.rvf --guest linux --backend qemu-tcg --evidence ev -- "uname -r"'
    contains "$output" 6.12.
    # QEMU is not ours, so only the rest can match.
    run -1 rvm attest verify ev --key "$(rvm key show --hex)" --json \
        --expect "$PREFIX/share/rvm-kvm/reference/linux-busybox.json"
    run -0 jq -r '.mismatches[].claim' <<<"$(grep '^{' <<<"$output")"
    equals "${#lines[@]}" 2
    contains "$output" vmm
    contains "$output" sandbox_backend
}

@test "a base of one's own comes first, and agents on the shipped one still find theirs" {
    make_agent
    mkdir -p own home/bases
    cp "$PREFIX/share/rvm-kvm/demo" own/
    rvm create home/bases/busybox.rvf --root own --unsigned --quiet
    equals "$(rvm base list --json | jq -c '[.data.bases[] | [.name, .shipped]]')" \
        '[["busybox",false],["busybox",true]]'
    equals "$(rvm run a.rvf -- 'echo found')" found
    rvm create b.rvf --quiet --base busybox -- /demo
    contains "$(rvm inspect b.rvf --json)" "$(sha256sum <home/bases/busybox.rvf | cut -c-64)"
}

@test "no installed file can be changed, moved or replaced through a grant" {
    cp -a "$PREFIX" copy
    make_agent --cap filesystem
    (cd copy && find . -mindepth 1) >names
    copy/bin/rvm run a.rvf --grant filesystem=copy:/p:rw --workdir /p --quota refusals=100000 -- '
        while read -r name; do
            echo changed >>"$name"; chmod 777 "$name"; mv "$name" moved; rm -f "$name"
        done
        touch lib/rvm-kvm/bases/planted.rvf
        echo written >own' <names 2>/dev/null
    equals "$(<copy/own)" written
    rm copy/own
    diff --recursive --no-dereference "$PREFIX" copy
    run -0 find copy ! -type l -perm -002
    equals "$output" ""
}

@test "each verb has a sound manual page that says all that its help does" {
    local verb words='[[:alnum:]]+'
    for verb in $(rvm --help | sed -n 's/^  \([a-z-]*\) .*/\1/p'); do
        mandoc -Tascii -Owidth=999 "$PREFIX/share/man/man1/rvm-$verb.1" | sed 's/.\x08//g' >page
        equals "$(sed '1,/^SYNOPSIS/d; /^DESCRIPTION/d; /^SEE ALSO/,$d' page | grep -oE "$words")" \
            "$(rvm "$verb" --help | sed '1s/^Usage://' | grep -oE "$words")"
    done
    mandoc -Tlint -Wwarning "$PREFIX"/share/man/man1/*.1
}

# in_bash LINE and in_zsh LINE: the line after Tab.
in_bash() {
    read -ra COMP_WORDS <<<"$1"
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    # shellcheck source=/dev/null # it is generated
    source "$PREFIX/share/bash-completion/completions/${COMP_WORDS[0]}"
    _rvm_kvm "${COMP_WORDS[0]}" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${1% *} ${COMPREPLY[*]:-${COMP_WORDS[-1]}}"
}

in_zsh() {
    timeout 60 zsh -f "$BATS_TEST_DIRNAME/complete.zsh" "$PREFIX/share/zsh/site-functions" "$1" | sed 's/ $//'
}

@test "bash and zsh complete verbs, actions, options, their choices and partitions" {
    make_agent
    local id typed rest shell
    id=$(rvm run -d a.rvf -- true)
    rvm wait "$id"
    while IFS='|' read -r typed rest; do
        for shell in bash zsh; do
            equals "$shell: $("in_$shell" "$typed" </dev/null)" "$shell: $typed$rest"
        done
    done <<END
rvm witn|ess
rvm-kvm witness ve|rify
rvm base build py|thon
rvm run a.rvf --approval-w|ait
rvm restore a.snap --backend qemu-t|cg
rvm run a.rvf -- --approval-w|
rvm logs ${id:0:4}|${id:4}
END
}
