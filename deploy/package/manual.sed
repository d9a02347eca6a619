# Turns a page of the manual, as one record (sed -E -z), into the page that is installed.

# A link to a file that is installed leads there. The "./" keeps it from the rules further down.
s,\]\(((\.\./)+)guest/linux/(kernel\.config|kernel\.patch|build-kernel)\),](./\1linux/\3),g
s,\]\(((\.\./)+)(images/(examples)|deploy/(kubernetes)),](./\1../../rvm-kvm/\4\5,g
s,\]\(((\.\./)+)deploy/systemd/,](./\1../../../lib/systemd/system/,g

# Any other link into a folder of the source becomes text, which names the path once.
s,\[(`([a-z]+/[^]`]*)`)\]\((\.\./)+\2\),\1,g
s,\[([^][]*)\]\((\.\./)+([a-z]+/[^)]*)\),\1 (source: `\3`),g
