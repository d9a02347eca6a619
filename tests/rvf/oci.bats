#!/usr/bin/env bats
# rvm create --oci, on the images of oci_images.py.
# shellcheck disable=SC2016 # the guest's shell expands these

load ../run/common

DESCRIBE=$RVM_BUILD/tests/rvf_describe

setup_file() {
    make_agent
    mkdir outside && touch outside/g
    python3 "$BATS_TEST_DIRNAME/oci_images.py" "$DESCRIBE" "$PWD/outside"
}

setup() {
    enter_test
    AGENT=$PWD/image.rvf
}

# import IMAGE OPTION...
import() {
    rvm create "$AGENT" --force --key-file "$FIXTURES/rvforge-publisher.key" --oci "$FIXTURES/$1" "${@:2}"
}

# imported IMAGE FILTER OPTION...: jq's FILTER on the manifest.
imported() {
    import "$1" --quiet "${@:3}" && rvm inspect "$AGENT" --json | jq -cr ".data.manifest | $2"
}

@test "the guest sees the tree that umoci unpacks" {
    needs_machine
    ((EUID == 0)) || skip "only root can have umoci set owners and make devices"
    (umask 022 && umoci unpack --image "$FIXTURES/rich:latest" bundle)
    "$DESCRIBE" bundle/rootfs/t | sort >expected
    import rich --quiet
    agent | sort | diff --text expected -
    (($(wc -l <expected) > 150))
    grep -q '^./marked user.b=000aff$' expected
}

@test "whiteouts that are hard links, opaque folders, symlinks out of the root, capabilities and owners" {
    needs_machine
    # Without privilege, and where nothing can be written but the container.
    bwrap --unshare-user --uid 1000 --gid 1000 --cap-drop ALL --ro-bind / / --bind . "$PWD" \
        --bind "$FIXTURES/outside" "$FIXTURES/outside" \
        rvm create "$AGENT" --key-file "$FIXTURES/rvforge-publisher.key" --oci "$FIXTURES/reports" 2>err
    contains "$(<err)" "left out the attribute com.apple.provenance of t/up/c"
    equals "$(ls -A "$FIXTURES/outside")" g
    equals "$(agent | cut -d' ' -f1-3)" ". 40755 0:0
./d 40755 0:0
./d/b 100644 0:0
./d/c 100644 0:0
./empty 100644 0:0
./etc 40755 0:0
./out 120777 0:0
./ping 100644 0:0
./ping security.capability=0100000200200000000000000000000000000000
./up 120777 0:0"
}

@test "each way to store one image gives the same container" {
    local form identities=()
    tar --create --file "$FIXTURES/new.tar" --directory "$FIXTURES/gzip" .
    gzip <"$FIXTURES/old.tar" >"$FIXTURES/old.tgz"
    mkdir "$FIXTURES/unpacked" && tar --extract --file "$FIXTURES/old.tar" --directory "$FIXTURES/unpacked"
    for form in plain gzip zstd:latest new.tar old.tar old.tgz:acme/app:1 unpacked; do
        import "$form" --quiet
        identities+=("$(sha256sum <"$AGENT")")
    done
    equals "$(printf '%s\n' "${identities[@]}" | uniq | wc -l)" 1
    rvm validate "$AGENT" --deep --key "$PUB"
}

@test "an image that umoci builds is imported" {
    needs_machine
    mkdir -p files/bin && cp /bin/busybox files/bin/ && echo inserted >files/note
    umoci init --layout "$FIXTURES/built"
    umoci new --image "$FIXTURES/built:v1"
    umoci insert --rootless --image "$FIXTURES/built:v1" files /
    umoci config --image "$FIXTURES/built:v1" --config.entrypoint /bin/busybox
    import built --quiet
    equals "$(agent -- cat /note)" inserted
}

@test "a tag, a digest and the platform choose among images" {
    equals "$(imported many:multi .run.args)" '["base"]'
    equals "$(imported "many:$(jq -r '.manifests[0].digest' "$FIXTURES/many/index.json")" .run.args)" '["b"]'
    equals "$(imported two.tar:b:1 .run.args)" '["b"]'
    run -2 import many
    contains "$output" "several images; name one as PATH:TAG or PATH:DIGEST, from b, arm (linux/arm64), multi"
    run -2 import two.tar:1
    contains "$output" "from acme/a:1, acme/b:1"
    run -11 import many:arm
    contains "$output" "no image 'arm' for linux/amd64"
}

@test "the image's command, environment and folder apply, beneath what is given" {
    needs_machine
    import shells:both --quiet
    equals "$(agent; agent -- given)" $'entry default\nentry given'
    import shells:both --quiet -- echo own
    equals "$(agent)" own
    import shells:cmd --quiet --env B=3 --add "$PUB:/bin/added"
    equals "$(agent <<<'echo $A $B $PWD /bin/a*'; agent -- echo replaced; agent -- -c 'echo option')" \
        $'1 3 /w/x /bin/added\nreplaced\noption'
}

@test "the micro guest refuses a user, and never runs the agent as another" {
    needs_machine
    run -0 import shells:user
    contains "$output" "it runs as app, and so needs the Linux guest"
    equals "$(rvm inspect "$AGENT" --json | jq -c '.data.manifest.run | [.user, .guest]')" '["app","linux"]'
    refuses "to run as app, but the micro guest has only root" -- agent --guest micro
    refuses "to run as 0:50" -- agent --guest micro --user 0:50
    refuses "is not USER or USER:GROUP" -- agent --user 4294967295
    equals "$(agent --guest micro --user root -- id -u)" 0
}

@test "what a later layer deletes is never held, and a private key is left out" {
    (ulimit -d 24576 && import deleted --quiet)
    run -0 import leaky
    contains "$output" "left out the image's /app/saved: it holds a private key"
    run -1 grep -c privateKey "$AGENT"
}

@test "a damaged or hostile image is refused, with its cause" {
    local tag code cause
    while read -r tag code cause; do
        local said status=0
        said=$(import "bad:$tag" 2>&1) || status=$?
        equals "$tag $status" "$tag $code"
        contains "$said" "$cause"
    done <<'END'
climbs 10 ../x: the path has '..'
link_climbs 10 its target: the path has '..'
dangling 10 hard link to y, which is missing
link_to_folder 10 hard link to d
bare_whiteout 10 the whiteout names no file
whiteout_of_parent 10 the whiteout names no file
through_file 10 /a/ cannot be a folder
loop 10 /a/ cannot be a folder
root_file 10 no file can have this name
long_name 10 no file can have this name
deep 10 nest more than 256 deep
detour 10 nest more than 256 deep
sweeps 10 too many entries, attributes and whiteouts
owner 10 owner or group is beyond
device 10 device number is beyond
empty_link 10 target is empty
cut 10 Truncated
no_tar 10 layer 1
huge 10 limit of 4 GiB
arm 5 the image is for linux/arm64
diff_id 9 does not match its diff_id
count 6 1 layers, but 0 diff_ids
env 6 'NOVALUE' is not NAME=VALUE
user 6 the user '-1'
cmd 6 'Cmd' is missing or malformed
size 9 but the image says 1
digest 6 is not sha256: and 64 hex digits
absent 11 it is not in the image
END
    [[ ! -e $AGENT ]]
    run -11 import debian:12
    contains "$output" "rvm pulls nothing"
    run -11 import root
    contains "$output" "no index.json or manifest.json"
    run -2 import plain --root .
}

@test "a change to any blob is found" {
    local blob
    cp -r "$FIXTURES/gzip" "$FIXTURES/changed"
    for blob in "$FIXTURES"/changed/blobs/sha256/*; do
        flip_byte "$blob" 20
        run -9 import changed
        contains "$output" "does not match its digest sha256:${blob##*/}"
        flip_byte "$blob" 20
    done
}
