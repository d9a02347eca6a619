#!/usr/bin/env bash
# `git status` and `grep -r` on a granted tree of 5,000 files, beside gVisor with the same programs
# and the same tree. Each is timed whole, and again less that sandbox's time for the program's
# --version, so that a quick start cannot hide slow files.
# shellcheck source=bench/race.bash
source "$(dirname "${BASH_SOURCE[0]}")/race.bash"

ROUNDS=${ROUNDS:-9}
TREE=$DISK/tree
GIT=/usr/bin/git
GREP=/usr/bin/grep
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 LC_ALL=C

# 250 folders of 20 files, each of 0.5 to 16 KiB. One file in a hundred holds the word that is sought.
make_tree() {
    mkdir -p "$TREE"/src/{0..9}/{0..24}
    awk -v tree="$TREE" 'BEGIN {
        srand(1)
        for (n = 0; n < 5000; n++) {
            file = sprintf("%s/src/%d/%d/file%d.c", tree, n / 500, n / 20 % 25, n)
            for (line = 10 * 2 ^ (5 * rand()); line > 0; line--)
                printf "    total += weigh(&items[%6d], limits[%6d]);\n", n, line >file
            if (n % 100 == 0)
                print "    needle();" >file
            close(file)
        }
    }'
    # Git reads again any file that is as new as its index.
    find "$TREE" -type f -exec touch -d yesterday {} +
    $GIT -C "$TREE" init --quiet
    $GIT -C "$TREE" add .
    $GIT -C "$TREE" -c user.name=a -c user.email=a@example.com commit --quiet -m tree
    echo changed >>"$TREE/src/0/0/file1.c"
    # An index holds inode numbers and owners, which are not the same in each sandbox.
    $GIT -C "$TREE" config core.checkStat minimal
}

in_rvm() {
    rvm run tools.rvf --key rvforge-publisher.pub --evidence "$STORE/evidence" \
        --grant "filesystem=$TREE:/workspace" --workdir /workspace -- "$@"
}

in_gVisor() {
    "${GVISOR[@]}" --cwd "$TREE" "$@"
}

in_native() {
    env --chdir "$TREE" "$@"
}

# timed SERIES COMMAND...: adds its microseconds to the file SERIES, and leaves its output in `said`.
timed() {
    rm -rf "$STORE/evidence"
    local start=${EPOCHREALTIME/[.,]/}
    "${@:2}" </dev/null >said
    echo $((${EPOCHREALTIME/[.,]/} - start)) >>"$1"
}

# compare NAME PROGRAM ARGUMENT...: the sandboxes take turns, and each must print what the host does.
compare() {
    local round place
    local -A whole work
    in_native "${@:2}" | sort >expected
    for ((round = 0; round < ROUNDS; round++)); do
        for place in native rvm gVisor; do
            timed "$1.$place.start" "in_$place" "$2" --version
            timed "$1.$place" "in_$place" "${@:2}"
            sort said | diff expected - >&2
        done
    done
    for place in native rvm gVisor; do
        whole[$place]=$(median "$1.$place")
        work[$place]=$((whole[$place] - $(median "$1.$place.start")))
        echo "$1, $place: $((whole[$place] / 1000)) ms, or $((work[$place] / 1000)) less its start"
    done
    verdict "$1" "$(jq -n "${whole[rvm]} / ${whole[gVisor]}")" 1 "times gVisor"
    verdict "$1, less the start" "$(jq -n "${work[rvm]} / ${work[gVisor]}")" 1 "times gVisor"
}

if ! said=$("${GVISOR[@]}" true 2>&1 </dev/null); then
    echo "gVisor does not run here: $said"
    exit
fi
make_tree
rvm create tools.rvf --with /usr/bin/env --with $GIT --with $GREP --cap filesystem \
    -- /usr/bin/env >/dev/null
{
    compare "git status" $GIT --no-optional-locks status --short
    compare "grep -r" $GREP -r needle src
} | tee "$RESULTS/folders.txt"
