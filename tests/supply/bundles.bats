# rvm build and rvm verify, held against dpkg, tar, umoci, skopeo and outside verifiers.

load signing

setup_file() {
    make_agent
    mkdir -p more/var/lib/dpkg
    printf 'Package: %s\nStatus: %s\nVersion: %s\n\n' libstdc++6 "install ok installed" 1:12.2 \
        gone "deinstall ok config-files" 1 >more/var/lib/dpkg/status
    rvm create on-base.rvf --root more --base ./a.rvf --quiet -- /bin/busybox echo
    rvm build on-base.rvf --base ./a.rvf --out built --quiet
}

setup() {
    enter_project
}

# install_package DEB: into ./system.
install_package() {
    mkdir -p system/var/lib/dpkg/{info,updates}
    touch system/var/lib/dpkg/status
    PATH=$PATH:/usr/sbin:/sbin dpkg --root="$PWD/system" --log=dpkg.log --force-not-root --install "$1" >/dev/null
}

# fails_with TEXT: the build in ./out.
fails_with() {
    local said code=0
    said=$(rvm verify out --key "$PUB" 2>&1) || code=$?
    equals "$code" 9 && contains "$said" "$1"
}

@test "the package installs with dpkg, and it and the tarball run the agent on the base they carry" {
    needs_machine
    install_package "$FIXTURES"/built/bundles/deb/rvm-agent-my-agent_0.1.0_amd64.deb
    rvm verify "$FIXTURES/built/bundles/deb" --key "$PUB" --quiet
    equals "$(system/usr/bin/rvm-agent-my-agent --evidence ev -- 'a  b')" "a  b"
    contains "$(steps ev/custody.jsonl)" "create:publisher:pass build:publisher:pass"

    mkdir "a folder"
    tar -C "a folder" -xzf "$FIXTURES"/built/bundles/tar/*.tar.gz
    equals "$("a folder/rvm-agent-my-agent-0.1.0/run" -- unpacked)" unpacked
    cp small.rvf "a folder"/*/agent.rvf
    refuses "not the pinned" -- "a folder"/*/run
}

@test "a thin bundle's pointer is judged, and then leads to the same identity" {
    needs_machine
    cp "$FIXTURES"/on-base.rvf* .
    rvm build on-base.rvf deb --mode thin --registry registry --out out --quiet
    rvm verify out --key "$PUB" --quiet
    install_package out/bundles/deb/*.deb
    (($(stat -c %s system/usr/lib/rvm-agents/*/locator.json) < 2000))
    equals "$(find system -name '*.rvf')" ""

    # No registry is there yet, so each of these is refused before it is asked for.
    refuses "not signed by a key that was given" -- rvm run out/locator.json --key "$HOST_KEY"
    refuses "rvm trust" -- rvm run out/locator.json
    jq -c '.payload |= (@base64d | sub("registry\""; "elsewhere\"") | @base64)' out/locator.json >edited.json
    refuses "changed after signing" -- rvm run edited.json --key "$PUB"

    rvm submit on-base.rvf --base "$AGENT" --registry registry --quiet
    equals "$(cd / && "$OLDPWD"/system/usr/bin/rvm-agent-my-agent --evidence "$OLDPWD/ev" -- thin)" thin
    equals "$(receipts ev .artifact | uniq)" "sha256:$(sha256sum <on-base.rvf | cut -c1-64)"
    contains "$(steps ev/custody.jsonl)" "submit:publisher:pass pull:operator:pass"

    rvm trust add narrow "$PUB" --for allowed >/dev/null
    cp out/locator.json posing.json
    resign_envelope posing.json '.name = "allowed"'
    refuses "but points to unnamed/my-agent" -- rvm run posing.json
    rvm submit --revoke unnamed/my-agent@0.1.0 --registry registry --quiet
    refuses revoked -- system/usr/bin/rvm-agent-my-agent
}

@test "an unsigned container is bundled on request, and runs by its identity" {
    needs_machine
    rvm create unsigned.rvf --unsigned --base "$AGENT" --quiet -- /bin/busybox echo
    rvm build unsigned.rvf tar --base "$AGENT" --allow-unsigned --out out --quiet
    rvm verify out --key "$PUB" --quiet
    tar -xzf out/bundles/tar/*.tar.gz
    equals "$(rvm-agent-my-agent-0.1.0/run -- pinned)" pinned
}

@test "skopeo copies the OCI layout, and umoci unpacks the container from it" {
    local layout=$FIXTURES/built/bundles/oci
    skopeo --insecure-policy copy --quiet "oci:$layout:latest" dir:copied
    umoci raw unpack --rootless --image "$layout:latest" unpacked
    cmp unpacked/agent.rvf "$FIXTURES/on-base.rvf"
}

@test "outside tools accept the inventory, the provenance and the checksums" {
    needs_peers
    local built=$FIXTURES/built key
    key=$(jq -r .publicKey rvforge-publisher.key | base64 -d | od -An -v -tx1 | tr -d ' \n')
    node "$RVM_SOURCE/tests/peers/check_build.js" "$built" "$key" >statement
    equals "$(jq -r '.subject[].name' statement | sort)" \
        "$(cd "$built" && find . -type f ! -path ./provenance.json -printf '%P\n' | sort)"
    equals "$(jq -r '.metadata.component.hashes[0].content, .components[-1].hashes[0].content' "$built/inventory.json")" \
        "$(cd "$FIXTURES" && sha256sum on-base.rvf a.rvf | cut -c1-64)"

    equals "$(jq -r '.components[].purl // empty' "$built/inventory.json")" pkg:deb/debian/libstdc%2B%2B6@1%3A12.2
    equals "$(jq -r '.components[-1].components[] | select(.name == "/bin/busybox").hashes[0].content' "$built/inventory.json")" \
        "$(sha256sum </bin/busybox | cut -c1-64)"

    jq -r .privateKey rvforge-publisher.key | base64 -d | openssl pkey -inform DER -pubout >public.pem
    openssl pkeyutl -verify -pubin -inkey public.pem -rawin -in "$built/checksums.txt" -sigfile "$built/checksums.txt.sig"
    (cd "$built" && sha256sum --check --quiet checksums.txt)
}

@test "a byte changed in any file, a file removed, or anything added fails verify, by name" {
    rvm build small.rvf --out out --quiet
    local file files
    mapfile -t files < <(find out -type f -printf '%P\n')
    ((${#files[@]} > 25))
    for file in "${files[@]}"; do
        flip_byte "out/$file" 20
        fails_with "$file"
        flip_byte "out/$file" 20
    done
    rvm verify out --key "$PUB" --quiet

    mv out/bundles/oci/index.json .
    fails_with "bundles/oci/index.json is missing"
    ln -s "$PWD/index.json" out/bundles/oci/
    fails_with "bundles/oci/index.json is no longer a regular file"
    mv index.json out/bundles/oci/
    touch out/bundles/deb/.extra
    mkdir out/empty
    mkfifo out/pipe
    fails_with "bundles/deb/.extra was added; empty was added; pipe was added"
    echo >>out/provenance.json
    fails_with "provenance.json: its envelope was changed"
    run -9 rvm verify out/bundles/tar --key "$HOST_KEY"
    contains "$output" "not signed by a key that was given"
    contains "$(steps small.rvf.receipts.jsonl)" "verify:publisher:fail"
}

@test "a link that is removed, edited, replaced or added fails verify, by name" {
    rvm validate small.rvf --quiet
    rvm build small.rvf tar --out out --quiet
    cp out/receipts.jsonl whole
    local n
    for n in 1 2 3; do
        sed "${n}d" whole >out/receipts.jsonl
        fails_with "receipts.jsonl: link $n is missing"
        sed "${n}s/\"pass\"/\"fail\"/" whole >out/receipts.jsonl
        fails_with "receipts.jsonl: link $n: its signature does not match"
    done
    { sed -n 1p whole | resign_link rvforge-publisher.key '.outcome = "fail"' && sed 1d whole; } >out/receipts.jsonl
    fails_with "link 1 (create) is not the one that link 2 followed"
    { sed 3d whole && sed -n 3p whole | resign_link rvforge-publisher.key '.outcome = "fail"'; } >out/receipts.jsonl
    fails_with "link 3 (build) is not the signed head"
    rvm validate small.rvf --quiet
    cp small.rvf.receipts.jsonl out/receipts.jsonl
    fails_with "link 4 (validate) was added after the signed head"
}

@test "a staged copy is hashed again, whatever its publisher signs" {
    rvm build small.rvf deb --out out --quiet
    local other contents='.predicate.buildDefinition.internalParameters.contents'
    other=sha256:$(sha256sum </dev/null | cut -c1-64)
    cp out/provenance.json honest
    resign_envelope out/provenance.json "${contents}[\"agent.rvf\"] = \"$other\""
    fails_with "amd64.deb: its copy of agent.rvf is sha256:$(sha256sum <small.rvf | cut -c1-64), not $other"
    cp honest out/provenance.json
    resign_envelope out/provenance.json "del($contents.run)"
    fails_with "run, which is no part of the bundle"
}

@test "a publisher's text stays text" {
    # shellcheck disable=SC2016 # it must not expand
    local hostile='../$(touch pwned) "x"'$'\nPre-Depends: evil\e[2J'
    jq --arg text "$hostile" '.listing.name = $text | .version = "v1-" + $text | .publisher.displayName = $text' \
        "$FIXTURES/rvforge.json" >rvforge.json
    rvm create odd.rvf --root root --quiet -- /greeting
    rvm build odd.rvf --out out --quiet
    install_package out/bundles/deb/*.deb
    equals "$(dpkg-deb --field out/bundles/deb/*.deb Pre-Depends)" ""
    contains "$(dpkg-deb --field out/bundles/deb/*.deb Maintainer)" '"x"\x0aPre-Depends: evil\x1b[2J'
    equals "$(ls system/usr/bin)" rvm-agent-touch-pwned-x-pre-depends-evil-2j
    run -1 grep pwned system/usr/bin/*
    equals "$(tar -tf out/bundles/tar/*.tar.gz | grep -vc '^rvm-agent-[a-z0-9.~-]*[A-Za-z0-9.~]*/[a-z.]*$')" 0
}

@test "what cannot be built is refused with rvforge's codes, and leaves nothing" {
    rvm create unsigned.rvf --root root --unsigned --quiet -- /greeting
    cp small.rvf flipped.rvf
    flip_byte flipped.rvf 4200
    (mkdir stranger && cd stranger && rvm init --keygen --quiet)
    local code text words
    while IFS='|' read -r code text words; do
        read -ra words <<<"$words"
        run "-$code" rvm build --out out "${words[@]}"
        contains "$output" "$text"
    done <<'TABLE'
5|cannot build for windows-x64: Windows has no KVM|small.rvf deb windows-x64
5|cannot build for macos: macOS has no KVM|small.rvf macos
5|unknown target 'rpm'|small.rvf rpm
2|use embedded or thin|small.rvf --mode shared-reader
2|--package 'a/b'|small.rvf --package a/b
2|--package 'rvm-kvm'|small.rvf --package rvm-kvm
2|no login, query|small.rvf --mode thin --registry https://me:secret@registry.invalid/
2|no login, query|small.rvf --mode thin --registry https://registry.invalid/?token=secret
4|pass --allow-unsigned|unsigned.rvf
9|altered or damaged|flipped.rvf
9|not signed by a key that was given|small.rvf --key-file stranger/rvforge-publisher.key
16|see --key-file|small.rvf --key-file absent.key
11|absent.rvf|absent.rvf
TABLE

    # A disk that fills up kills one build, and fails the next, which clears up after both.
    head -c 100000 /dev/urandom >root/noise
    rvm create noisy.rvf --root root --quiet -- /greeting
    run -153 prlimit --fsize=50000 --core=0 rvm build noisy.rvf --out out
    compgen -G '.rvm-build*'
    run -10 env --ignore-signal=XFSZ prlimit --fsize=50000 rvm build noisy.rvf --out out
    contains "$output" "the deb bundle: cannot write its archive: File too large"
    equals "$(steps noisy.rvf.receipts.jsonl)" create:publisher:pass
    equals "$(find . -name out -o -name '.rvm-build*')" ""
    equals "$(steps small.rvf.receipts.jsonl)" create:publisher:pass
}

@test "--force replaces an earlier build, and nothing else" {
    rvm build small.rvf tar --out out --quiet
    run -10 rvm build small.rvf deb --out out
    run -10 rvm build small.rvf --out root --force
    cp small.rvf out/
    run -2 rvm build out/small.rvf --out out --force
    run -0 rvm build small.rvf deb --out out/ --force --package mine --json
    equals "$(jq -c '[.ok, .command, .data.packaging, .data.targets, .data.bundles[0].path]' <<<"$output")" \
        '[true,"build","embedded",["deb"],"bundles/deb/mine_0.1.0_amd64.deb"]'
    equals "$(echo out/bundles/* root/*)" "out/bundles/deb root/greeting"
    run -0 rvm verify out/bundles/deb/*.deb --key "$PUB" --json
    equals "$(jq -c '.data | [.verified, .target.ok, .witnessChain.count]' <<<"$output")" '[true,true,3]'
}
