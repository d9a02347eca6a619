#!/bin/sh
# Pipelines, job control and everyday applets. Nothing here prints a time, a pid or an inode.
cd /tmp || exit
seq 1 20000 | sort -r | uniq | tail -n 3
seq 1 50000 | gzip | gunzip | sha256sum
yes | head -n 2
mkdir -p a/b/c && echo one >a/b/c/file && ln -s b/c/file a/link && cat a/link
tar cf a.tar a && rm -r a && tar xf a.tar && find a | sort
cp -a a copy && diff -r a copy && echo same
echo 'x y z' | awk '{ print $2, NF }' | sed 's/y/why/' | tr '[:lower:]' '[:upper:]'
dd if=/dev/zero bs=4096 count=300 2>/dev/null | wc -c
head -c 100 /dev/urandom | wc -c
printf '#!/bin/sh -e\necho "script got $*"\n' >script && chmod +x script && ./script 1 '2 3'
mkfifo fifo && { echo through >fifo & } && cat fifo && wait
sleep 60 &
kill $! && wait $! 2>/dev/null
echo "killed: $?"
(exit 7)
echo "subshell: $?"
trap 'echo trapped' USR1 && kill -USR1 $$
timeout 0.1 sleep 60 2>/dev/null
echo "timeout: $?"
echo a b c | xargs -n1 echo item
./absent 2>/dev/null
echo "absent: $?"
stat -c '%s %F %a' a/b/c/file
id -u
date -u -d @86400 +%F
echo out >/dev/stdout
exit 3
