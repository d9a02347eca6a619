# From Debian's records of binary packages, prints each source that went into them: NAME (= VERSION).

$1 == "Package:" { name = $2; version = "" }
$1 == "Source:" { name = $2; version = $3; gsub(/[()]/, "", version) }
$1 == "Version:" { print name " (= " (version != "" ? version : $2) ")" }
$1 == "Built-Using:" { sub(/^[^ ]* /, ""); gsub(/, /, "\n"); print }
