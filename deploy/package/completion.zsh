#compdef rvm rvm-kvm
# The table is made from rvm's help: see deploy/package/words.awk.

# _rvm_kvm_words PLACE: sets `reply` to WORD:MEANING for each.
_rvm_kvm_words() {
    reply=(${(f)"$(awk -F '\t' -v place="$1" '$1 == place { print $2 ($3 == "" ? "" : ":" $3) }' <<'END'
@WORDS@
END
)"})
}

local verb=$words[2]
local -a reply offers
if (($words[(i)--] < CURRENT)); then
    _files
    return
elif ((CURRENT == 2)) || [[ $verb == help ]]; then
    _rvm_kvm_words rvm
    offers=($reply)
elif _rvm_kvm_words "$verb $words[CURRENT-1]" && (($#reply)); then
    offers=(${reply:#VALUE})
elif _rvm_kvm_words $verb && [[ $PREFIX == -* ]]; then
    offers=(${(M)reply:#-*})
else
    ((CURRENT > 3)) || offers=(${(M)reply:#[a-z]*})
    if ((!$#offers && $reply[(I)ID])); then
        offers=(${(f)"$($words[1] ps --all --quiet 2>/dev/null)"})
    fi
fi
_describe rvm offers || _files
