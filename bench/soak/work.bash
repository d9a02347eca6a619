# What the soak's partitions do. Each job is a file of jobs/, which the guest runs with sh -e.

# shellcheck disable=SC2034 # soak.sh reads it
LASTING=(files network managed granted)
GUEST_MIB=64
# A partition takes 512 grants in its life, so they are spread over the run.
GRANTS=480
granted=0

# Serves $TMPFS/site on a loopback port, which is the only address that any job names.
start_server() {
    mkdir site
    head -c 300000 /dev/urandom >site/blob
    coproc SERVER { exec python3 -u -m http.server --bind 127.0.0.1 --directory site 0 2>/dev/null; }
    read -r _ _ _ _ _ PORT _ <&"${SERVER[0]}"
}

prepare_agent() {
    mkdir -p root/bin "$DISK"/{files,network,managed,granted,lent}
    cp /bin/busybox root/bin/
    /bin/busybox --list | grep -vx busybox | xargs -I{} ln -s busybox root/bin/{}
    cp -r "$RVM_SOURCE/bench/soak/jobs" root/
    rvm create soak.rvf --root root --cap filesystem --cap network --cap process --cap mcp \
        --cap persistent-state >/dev/null
    echo secret | tee token "$DISK/files/.env" >"$DISK/lent/note"
    jq -n --arg url "http://127.0.0.1:$PORT" --arg mcp "$RVM_SOURCE/tests/services/programs/mcp_server.sh" '{
        services: {site: {url: $url, secret_file: "token", allow: ["GET /blob"]}},
        mcp: {tools: {command: $mcp, args: ["/dev/null"]}}}' >config.json
    echo 'permit (principal, action, resource);' >permit.cedar
    AGENT=(rvm run soak.rvf --key rvforge-publisher.pub --memory "${GUEST_MIB}M" --config config.json
        --env "SERVER=127.0.0.1:$PORT")
}

# launch NAME: prints its id. Its output keeps the store of it turning over.
launch() {
    local grants=(--grant "filesystem=$DISK/$1:/work:rw")
    case $1 in
    files) grants+=(--grant persistent-state=memory) ;;
    network) grants+=(--grant "network=127.0.0.1:$PORT" --grant process=cat --grant mcp=tools) ;;
    esac
    "${AGENT[@]}" -d --name "$1" --log-size 16k "${grants[@]}" -- sh /jobs/chatter
}

# ends_with STATUS COMMAND...
ends_with() {
    local status=0
    "${@:2}" >/dev/null 2>last-words || status=$?
    ((status == $1)) || cat last-words >&2
    ((status == $1))
}

lend_and_revoke() {
    local id
    id=$(rvm grant granted "filesystem=$DISK/lent:/lent")
    [[ $(rvm exec granted cat /lent/note) == secret ]]
    rvm revoke granted "$id" >/dev/null
    ends_with 1 rvm exec granted cat /lent/note
    granted=$((granted + 1))
}

# A copy's entry process exits at once, with 3.
copy_managed() {
    rvm suspend managed >/dev/null
    ends_with 3 rvm fork managed --grant "filesystem=$DISK/managed:/work:rw"
    (($1 % 8)) || rvm checkpoint managed -o "$DISK/saved" >/dev/null
    rvm resume managed >/dev/null
    (($1 % 8)) || ends_with 3 rvm restore "$DISK/saved"
}

come_and_go() {
    case $(($1 % 4)) in
    0) ends_with 0 "${AGENT[@]}" --grant "network=127.0.0.1:$PORT" -- sh -e /jobs/tunnels ;;
    1) ends_with 124 "${AGENT[@]}" --timeout 50ms -- sleep 100 ;;
    2) ends_with 125 "${AGENT[@]}" --grant model=undeclared -- true ;;
    3) rvm rm --force "$("${AGENT[@]}" -d -- sleep 100)" >/dev/null ;;
    esac
}

# work ROUND SECONDS_GONE
work() {
    rvm exec files sh -e /jobs/files "$1"
    rvm exec files sh -e /jobs/refusals
    rvm exec network sh -e /jobs/tunnels
    rvm exec network sh -e /jobs/services
    ((granted * DURATION > GRANTS * $2)) || lend_and_revoke
    [[ $(echo heard | rvm exec -i managed cat) == heard ]]
    rvm quota managed "actions=$((1000000 + $1))/h" >/dev/null
    rvm policy replace managed permit.cedar >/dev/null
    copy_managed "$1"
    come_and_go "$1"
    rvm metrics >/dev/null
    [[ -n $(rvm logs files --tail 1 2>&1) ]]
}
