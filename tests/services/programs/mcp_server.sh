#!/bin/bash
# An MCP server whose tools each show one behaviour. It appends all that it reads to the file $1.

answer() {
    printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"
}

say() {
    printf '{"jsonrpc":"2.0",%s}\n' "$1"
}

call() {
    case $1 in
    fail) answer '{"content":[],"isError":true}' ;;
    large) answer "{\"text\":\"$(printf %0600000d 0)\"}" ;;
    hang) ;;
    die) printf 'last \033[31mwords\n' >&2 && exit 3 ;;
    deafen) exec sleep 600 ;;
    flood) yes '{"jsonrpc":"2.0","method":"notifications/message"}' ;;
    rant) yes >&2 ;;
    huge) tr '\0' x </dev/zero ;;
    ambiguous) answer '{"isError":true,"isError":false}' ;;
    binary) answer '{"text":"a\u0000b\ud83dc\ud83d\ude00\\u0000","n":[1.10,12345678901234567890123]}' ;;
    chat)
        echo "a log line on the wrong stream"
        say '"id":"r","method":"roots/list"'
        say '"id":"s","method":"sampling/createMessage","params":{}'
        say '"id":"p","method":"ping"'
        say '"method":"notifications/resources/updated","params":{"uri":"file:///x"}'
        say '"method":"notifications/tools/list_changed"'
        say '"method":"notifications/progress","params":{"progressToken":'"$id"',"progress":0.5}'
        say '"id":999,"result":{}'
        head -n 3 >>"$log"
        answer '{"content":[]}'
        ;;
    *) answer '{"content":[{"type":"text","text":"done"}]}' ;;
    esac
}

log=$1
while read -r line; do
    printf '%s\n' "$line" >>"$log"
    [[ $line =~ \"id\":([0-9]+)}$ ]] || continue
    id=${BASH_REMATCH[1]}
    case $line in
    *'"method":"initialize"'*)
        answer '{"protocolVersion":"'"${VERSION:-2025-06-18}"'","serverInfo":{"name":"mock","version":"1"},"capabilities":{"tools":{"listChanged":true},"resources":{},"prompts":{},"logging":{}}}'
        ;;
    *'"method":"tools/list"'*'"cursor":"two"'*) answer '{"tools":[{"name":"erase"},{"name":"move"}]}' ;;
    *'"method":"tools/list"'*) answer '{"tools":[{"name":"read"},{"name":"write"},{}],"nextCursor":"two"}' ;;
    *) [[ $line =~ \"name\":\"([a-z]+)\" ]] && call "${BASH_REMATCH[1]}" ;;
    esac
done
