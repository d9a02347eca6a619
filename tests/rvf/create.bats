#!/usr/bin/env bats

load ../harness

setup() {
    enter_scratch
    rvm init --keygen --quiet
    mkdir -p R/bin
    printf '#!/bin/sh\n' >R/bin/agent
    chmod +x R/bin/agent
}

# extract CONTAINER: its root layer, as the folder X
extract() {
    local offset bytes
    read -r offset bytes < <(rvm inspect "$1" --json |
        jq -r '.data.payloads[] | select(.role == "root") | "\(.offset) \(.bytes)"')
    dd if="$1" of=root.erofs iflag=skip_bytes,count_bytes skip="$offset" count="$bytes" bs=1M status=none
    fsck.erofs --extract=X --preserve-perms root.erofs
}

describe() {
    (cd "$1" && find . -mindepth 1 -printf '%p %y %m %l\n' | sort)
}

manifest() {
    rvm inspect "$1" --json | jq -c ".data.manifest | $2"
}

# refuses STATUS MESSAGE ARGUMENT...
refuses() {
    run "-$1" rvm create a.rvf "${@:3}"
    contains "$output" "$2"
    [[ $output != *$'\n'* && ! -e a.rvf ]]
}

@test "a root round-trips through fsck.erofs, big folders and odd names included" {
    mkdir -p R/empty R/big R/exact R/a/b/c
    (cd R/big && seq -f 'a-long-name-that-fills-the-blocks-%g' 1500 | xargs touch)
    # With "." and "..", these fill one block to its last byte.
    (cd R/exact && seq -f '%0240g' 16 | xargs touch && touch "$(printf %025d 0)")
    for size in 1 4095 4096 4097 300000; do head -c "$size" /dev/urandom >"R/a/b/c/$size"; done
    touch R/-dash R/+plus 'R/with space' R/é $'R/\xff' "R/$(printf %0255d 0)"
    ln R/a/b/c/4097 R/linked
    ln -s /etc/passwd R/absolute
    ln -s "$(printf %04090d 0)" R/long
    chmod 751 R/a/b/c/1
    chmod 700 R/a
    rvm create a.rvf --root R -- /bin/agent
    extract a.rvf
    diff -r --no-dereference R X
    equals "$(describe X)" "$(describe R)"
    contains "$(dump.erofs --path=/linked root.erofs)" "Links: 2"
    contains "$(dump.erofs --path=/exact root.erofs)" "Size: 4096 "
    contains "$(dump.erofs --path=/a/b root.erofs)" "Links: 3"
}

@test "the same files give the same bytes, whatever their times and order" {
    mkdir -p S/bin
    touch R/1 R/2 S/2 S/1
    cp R/bin/agent S/bin
    touch -d 1999-01-01 S/bin/agent S/bin
    rvm create a.rvf --root R --cap network --cap filesystem -- /bin/agent
    rvm create b.rvf --root S/ --cap filesystem --cap network -- /bin/agent
    cmp a.rvf b.rvf
}

@test "the manifest records the options and the project" {
    jq '.listing.name = "lint" | .capabilities.requests = [{class: "model"}]' rvforge.json >edited
    mv edited rvforge.json
    rvm create a.rvf --root R --cap filesystem --env A=1 --workdir /w --guest linux \
        --policy policy.cedar -- agent --json ''
    equals "$(manifest a.rvf '[.name, .capabilities]')" '["lint",["filesystem","model"]]'
    equals "$(manifest a.rvf .run)" \
        '{"entry":["agent","--json",""],"env":["A=1"],"guest":"linux","policy":1,"root":0,"version":1,"workdir":"/w"}'
    equals "$(manifest a.rvf '.payloads[1].sha256')" "\"$(sha256sum <policy.cedar | cut -c-64)\""
}

@test "a key alone is enough, and nothing is sealed in unasked" {
    rm rvforge.json
    run -0 rvm create --root R --json
    equals "$(jq -r .data.sha256 <<<"$output")" "$(sha256sum <agent.rvf | cut -c-64)"
    equals "$(manifest agent.rvf '[.capabilities, .run.policy]')" '[[],null]'
}

@test "--add merges folders and files, through the root's own symlinks" {
    mkdir -p R/usr/lib extra
    ln -s /usr/lib R/lib
    echo one >extra/one
    echo two >two
    rvm create a.rvf --root R --add extra:/lib/app --add two:/bin/agent --add two:/etc/
    extract a.rvf
    equals "$(cat X/usr/lib/app/one X/bin/agent X/etc/two)" $'one\ntwo\ntwo'
}

@test "--from makes a payload of each file, in order, and signs modules" {
    mkdir -p F/a
    touch F/a/b F/a.wasm
    ln -s /etc/passwd F/link
    run -0 rvm create a.rvf --from F
    contains "$output" "left out link"
    equals "$(manifest a.rvf '[.payloads[].source]')" '["a.wasm","a/b"]'
    equals "$(rvm inspect a.rvf --json | jq -c '[.data.segments[] | [.type, .signed]]')" \
        '[["WASM",true],["VEC",false],["MANIFEST",true]]'
}

@test "--with finds libraries through RUNPATH and RPATH, and runs nothing" {
    mkdir -p app/bin app/lib/deep
    echo 'int deep(void) { return 7; }' | cc -shared -fPIC -xc - -o app/lib/deep/libdeep.so
    echo 'int deep(void); int near(void) { return deep(); }' >near.c
    echo 'int near(void), creat(const char *, int); int main(void) { creat("ran", 0600); return near(); }' >main.c
    cc -shared -fPIC near.c -o app/lib/libnear.so -Lapp/lib/deep -ldeep
    link=(cc main.c -Lapp/lib -lnear "-Wl,-rpath,\$ORIGIN/../lib:\${ORIGIN}/../lib/deep")
    "${link[@]}" -Wl,--disable-new-dtags -o app/bin/inherits
    "${link[@]}" -Wl,--enable-new-dtags -o app/bin/does-not
    refuses 11 "libnear.so needs libdeep.so" --with app/bin/does-not

    rvm create a.rvf --with app/bin/inherits
    [[ ! -e ran ]]
    extract a.rvf
    rm -r app
    run -7 "X$(pwd -P)/app/bin/inherits"
}

@test "--with brings a script's interpreters, and the result runs on its own" {
    unshare --user --map-root-user true || skip "user namespaces are not allowed"
    printf '#!/usr/bin/env -S sh -e\nls /\n' >script
    chmod +x script
    # R has a folder where a host with a merged /usr has a symlink.
    mkdir R/lib
    PATH=/usr/bin:/bin "$RVM_BUILD/rvm" create a.rvf --root R --with ./script --with /bin/ls
    extract a.rvf
    run -0 unshare --user --map-root-user --root=X /usr/bin/env PATH=/usr/bin:/bin "$(pwd -P)/script"
    contains "$output" usr
}

@test "the container's mode follows the umask" {
    (umask 077 && rvm create a.rvf --root R)
    (umask 022 && rvm create b.rvf --root R)
    equals "$(stat -c %a a.rvf b.rvf)" $'600\n644'
}

@test "private keys and the output are never sealed in" {
    mkdir other
    (cd other && rvm init --keygen --quiet)
    tar -cf R/backup.tar rvforge-publisher.key
    secret=$(jq -r .privateKey rvforge-publisher.key)
    rvm create a.rvf --root . --from . --quiet
    cp a.rvf "$BATS_FILE_TMPDIR/first.rvf"
    run -0 rvm create a.rvf --root . --from . --force
    contains "$output" "left out ./rvforge-publisher.key: it holds a private key"
    contains "$output" "left out ./a.rvf"
    cmp a.rvf "$BATS_FILE_TMPDIR/first.rvf"
    run -1 grep -qF -e "$secret" -e "$(jq -r .privateKey other/rvforge-publisher.key)" a.rvf

    rvm create a.rvf --root other --unsigned --force
    run -1 grep -q privateKey a.rvf
    rm a.rvf
    refuses 2 "it holds a private key" --add rvforge-publisher.key:/key
}

@test "an existing output is kept unless forced, and the key always" {
    echo precious >a.rvf
    run -10 rvm create a.rvf --root R
    equals "$(cat a.rvf)" precious
    run -11 rvm create a.rvf --root missing --force
    equals "$(cat a.rvf)" precious
    run -2 rvm create ./rvforge-publisher.key --root R --force
    rvm create a.rvf --root R --force
}

@test "an entry point that will not start draws a warning" {
    touch R/bin/plain
    run -0 rvm create a.rvf --root R --quiet -- /bin/absent
    contains "$output" "/bin/absent is not in the root"
    run -0 rvm create b.rvf --root R --quiet -- plain
    contains "$output" "not an executable file"
    run -0 rvm create c.rvf --root R --quiet --workdir /bin -- ./agent
    equals "$output" ""
}

@test "a base is signed in by identity, from a file or by name" {
    mkdir -p "$RVM_HOME/bases"
    identity=$(rvm create "$RVM_HOME/bases/shell.rvf" --root R --json | jq -r .data.identity)
    rvm create b.rvf --base shell -- /bin/agent
    equals "$(manifest b.rvf .run.base)" "{\"identity\":\"$identity\",\"name\":\"shell\"}"
    rvm create c.rvf --base "$RVM_HOME/bases/shell.rvf" -- /bin/agent
    cmp b.rvf c.rvf
    refuses 6 "cannot be a base" --base b.rvf
    refuses 11 "no base is installed" --base python
    refuses 11 "run 'rvm base build python'" --base python
}

@test "bad input gets one line and writes nothing" {
    echo 'permit (principal, action, resource) whne { true };' >typo.cedar
    mkdir empty
    refuses 11 "cannot open missing" --root missing
    refuses 2 "not a folder" --root policy.cedar
    refuses 2 "DIR:GUEST_DIR" --add R:relative
    refuses 2 "in the way" --root R --add R:/bin/agent/x
    refuses 11 "holds no files" --from empty
    refuses 11 "not on PATH" --with no-such-program
    refuses 5 "neither" --with ./policy.cedar
    refuses 14 "not a capability class" --cap files
    refuses 14 "typo.cedar:1:" --policy typo.cedar
    refuses 2 "NAME=VALUE" --env A
    refuses 2 "absolute" --workdir w
    refuses 2 "neither micro nor linux" --guest bsd
    refuses 2 "not UTF-8" -- $'\xff'
    refuses 2 "given twice" --root R --root R
    refuses 2 "unexpected argument" /bin/agent
    refuses 16 "rvm init --keygen" --key-file missing.key
    echo '{"version": 1}' >rvforge.json
    refuses 12 "rvforge.json: listing.name" --root R
}
