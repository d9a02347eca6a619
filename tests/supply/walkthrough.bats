# The commands of docs/walkthrough.md, as they are written there.

load ../harness

# Each "$ " line of a console block is run. It must succeed unless "echo $?" comes next, and must
# print the lines that follow it, in order, where "…" stands for anything.
@test "the walkthrough does what it says" {
    needs_machine
    enter_scratch
    mkdir project
    cd project
    local lines line at code=0 ran=0 printed=() said=$BATS_TEST_TMPDIR/said
    # shellcheck disable=SC2016 # these are Markdown's fences
    mapfile -t lines < <(sed -n '/^```console$/,/^```$/{/^```/d;p}' "$RVM_SOURCE/docs/walkthrough.md")
    for at in "${!lines[@]}"; do
        line=${lines[at]}
        if [[ $line == '$ echo $?' ]]; then
            printed=("$code")
            code=0
        elif [[ $line == '$ '* ]]; then
            equals "$code" 0
            echo "$line"
            eval "${line#$ }" >"$said" 2>&1 </dev/null || code=$?
            cat "$said"
            mapfile -t printed <"$said"
            ran=$((ran + 1))
        else
            # shellcheck disable=SC2053 # it is a pattern
            until [[ ${printed[0]} == ${line//…/*} ]]; do
                ((${#printed[@]} > 1)) || equals "(no such line)" "$line"
                printed=("${printed[@]:1}")
            done
            printed=("${printed[@]:1}")
        fi
    done
    equals "$code" 0
    ((ran > 15))
}
