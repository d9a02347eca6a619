# Reads pages of rvm's help, each after a line that holds a form feed and its verb, for man.awk and
# words.awk. Page P is about verb[P], and has size[P] blocks. Block B of it has kind[P, B]:
#
#   usage   one form of the command, in text[P, B]
#   item    an indented term[P, B], such as an option, with its meaning in text[P, B]
#   prose   a paragraph

function begin_block(its_kind, its_term, its_text) {
    block = ++size[pages]
    kind[pages, block] = open = its_kind
    term[pages, block] = its_term
    text[pages, block] = its_text
}

function continue_block(more) {
    text[pages, block] = text[pages, block] (text[pages, block] == "" ? "" : " ") more
}

# The meaning begins after two spaces, or at the mark of an option that may be repeated.
function begin_item(line) {
    if (match(line, / *[+*] |  +/) && RSTART + RLENGTH <= length(line))
        begin_block("item", substr(line, 1, RSTART - 1), trim(substr(line, RSTART)))
    else
        begin_block("item", line, "")
}

function trim(line) {
    sub(/^ +/, "", line)
    return line
}

/^\f/ { verb[++pages] = substr($0, 2); open = ""; next }
/^$/ { open = ""; next }
/^Usage: / || (open == "usage" && /^ +rvm /) { begin_block("usage", "", substr($0, 8)); next }
/^(  [^ ]|      --)/ { begin_item(trim($0)); next }
/^ / || open == "prose" { continue_block(trim($0)); next }
{ begin_block("prose", "", $0) }
