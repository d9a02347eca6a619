# Running the commands of a page of the manual, one fenced block after another, as they are written.
#
# An `sh` block must succeed. In a `console` block, each "$ " line must succeed unless "echo $?"
# comes next, and must print the lines that follow it, in order, where "…" stands for anything.
# One that matches the regex REFUSED must fail instead.

load ../run/common

page_file() {
    compgen -G "$RVM_SOURCE/$1.md" || compgen -G "$RVM_SOURCE/docs/$1.md" ||
        compgen -G "$RVM_SOURCE/docs/reference/$1.md"
}

# block LANGUAGES N: the page's Nth block in one of these, with continued lines joined.
block() {
    awk -v fence="^\`\`\`($1)\$" -v wanted="$2" '
        /^```/ { inside = !inside; chosen = inside && $0 ~ fence && ++seen == wanted; next }
        chosen { if (sub(/\\$/, "")) printf "%s", $0; else print }' "$PAGE"
}

open_page() {
    PAGE=$(page_file "$1")
    mapfile -t KINDS < <(sed -nE 's/^```(sh|console)$/\1/p' "$PAGE")
    FOLLOWED=0
}

close_page() {
    equals "$FOLLOWED blocks followed" "${#KINDS[@]} blocks followed"
}

# A command that cannot run here must still name a real verb, and only options that its help has.
only_read() {
    echo "# not run, as $2: $1" >&3
    [[ $1 =~ (^|[ \(])rvm\ ([a-z-]+)(.*) ]] || return 0
    local verb=${BASH_REMATCH[2]} words=${BASH_REMATCH[3]%% -- *} help option
    help=$(rvm "$verb" --help)
    [[ $help != *"rvm run"* ]] || help+=$(rvm run --help)
    while read -r option; do
        contains "$help" "$option"
    done < <(grep -oE -- ' --[a-z-]+' <<<"${words%%#*}" | tr -d ' ')
}

# take_block [REGEX REASON]...: sets LINES_TO_RUN. Commands that match a REGEX are only read.
take_block() {
    local line omitted=("$@") i
    FOLLOWED=$((FOLLOWED + 1))
    LINES_TO_RUN=()
    while IFS= read -r line; do
        for ((i = 0; i < $#; i += 2)); do
            [[ ${line#$ } =~ ${omitted[i]} ]] && only_read "$line" "${omitted[i + 1]}" && continue 2
        done
        LINES_TO_RUN+=("$line")
    done < <(block 'sh|console' "$FOLLOWED")
}

run_console() {
    local line code=0 printed=() said=$BATS_TEST_TMPDIR/said
    for line in "${LINES_TO_RUN[@]}"; do
        if [[ $line == '$ echo $?' ]]; then
            printed=("$code")
            code=0
        elif [[ $line == '$ '* ]]; then
            equals "$code" 0
            echo "$line"
            eval "${line#$ }" >"$said" 2>&1 </dev/null 3>&- || code=$?
            [[ -z ${REFUSED:-} || ! $line =~ $REFUSED ]] || code=$((!code))
            cat "$said"
            mapfile -t printed <"$said"
        else
            line=$(printf '%q' "$line" | sed 's/…/*/g')
            until eval "[[ \${printed[0]} == $line ]]"; do
                ((${#printed[@]} > 1)) || equals "(no such line)" "$line"
                printed=("${printed[@]:1}")
            done
            printed=("${printed[@]:1}")
        fi
    done
    equals "$code" 0
}

# follow [REGEX REASON]...: runs the next block.
# shellcheck disable=SC2120 # the suite passes them
follow() {
    take_block "$@"
    if [[ ${KINDS[FOLLOWED - 1]} == console ]]; then
        run_console
    else
        printf '$ %s\n' "${LINES_TO_RUN[@]}"
        eval "$(printf '%s\n' "${LINES_TO_RUN[@]}")" </dev/null 3>&-
    fi
}

# follow_in_guest OPTION...: the next block is for a shell in a partition with these options.
follow_in_guest() {
    take_block
    rvm run agent.rvf "$@" -- "$(printf '%s\n' "${LINES_TO_RUN[@]}")"
}

follow_all() {
    while ((FOLLOWED < ${#KINDS[@]})); do
        follow
    done
}
