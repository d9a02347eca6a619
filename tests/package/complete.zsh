# complete.zsh FOLDER LINE: prints what LINE becomes when Tab is pressed in an interactive zsh.
zmodload zsh/zpty
zpty shell zsh -fi
zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -uD"
zpty -w shell 'tell() { print -r -- "<$BUFFER>"; exit }; zle -N tell; bindkey "^T" tell; print READY$?'
zpty -r shell seen '*READY0*'
zpty -wn shell "$2"$'\t\C-T'
zpty -r shell seen '*<rvm*>*'
print -r -- ${${seen##*<}%%>*}
