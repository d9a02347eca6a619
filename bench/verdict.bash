# Holding a figure to its target. A figure that a failed step has left empty meets none.

# hold WHAT VALUE LIMIT UNIT most|least
hold() {
    if [[ ! $2 =~ ^[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?$ ]]; then
        echo "$1: '$2' is not a measurement" >&2
        return 1
    fi
    awk -v what="$1" -v value="$2" -v limit="$3" -v unit="$4" -v bound="$5" 'BEGIN {
        is_met = bound == "most" ? value <= limit : value >= limit
        printf "%s: %.2f %s; the target is at %s %s: %s\n", what, value, unit, bound, limit,
            is_met ? "met" : "MISSED" }'
}

# verdict WHAT VALUE LIMIT UNIT
verdict() {
    hold "$@" most
}

# verdict_at_least WHAT VALUE LIMIT UNIT
verdict_at_least() {
    hold "$@" least
}
