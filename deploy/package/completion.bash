# bash completion for rvm. The table is made from its help: see deploy/package/words.awk.
# shellcheck shell=bash

# _rvm_kvm_words PLACE
_rvm_kvm_words() {
    awk -F '\t' -v place="$1" '$1 == place { print $2 }' <<'END'
@WORDS@
END
}

# With no reply, bash offers files.
_rvm_kvm() {
    local word=$2 verb=${COMP_WORDS[1]} words
    COMPREPLY=()
    [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *' -- '* ]] || return 0
    if ((COMP_CWORD == 1)) || [[ $verb == help ]]; then
        words=$(_rvm_kvm_words rvm)
    elif words=$(_rvm_kvm_words "$verb $3") && [[ -n $words ]]; then
        words=${words/VALUE/}
    elif [[ $word == -* ]]; then
        words=$(_rvm_kvm_words "$verb" | grep '^-')
    else
        ((COMP_CWORD > 2)) || words=$(_rvm_kvm_words "$verb" | grep '^[a-z]')
        if [[ -z $words ]] && _rvm_kvm_words "$verb" | grep -qx ID; then
            words=$("$1" ps --all --quiet 2>/dev/null)
        fi
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _rvm_kvm rvm rvm-kvm
