# The python base: Debian's CPython and its standard library, compiled ahead.

add_c_libraries
unpack python3-minimal python3.11-minimal libpython3.11-{minimal,stdlib} media-types libexpat1 \
    libbz2-1.0 libcrypt1 libffi8 liblzma5 libsqlite3-0 libuuid1 libncursesw6 libtinfo6 libreadline8
STDLIB=usr/lib/python3.11

# A launch hashes every byte, so these go: Debian's packaging tools, the tests, help()'s long
# texts, and the two modules that would bring Berkeley DB and Kerberos with them.
rm -r usr/bin/py3* usr/share/python3 "$STDLIB"/{test,pydoc_data,EXTERNALLY-MANAGED} \
    "$STDLIB"/lib-dynload/{_dbm,nis,_test*,_xx*,xxlimited*,_ctypes_test}.*.so \
    "$LIBRARIES"/lib{form,menu}w.so*
ln -s python3 usr/bin/python
mkdir -p usr/lib/python3/dist-packages usr/local/lib/python3.11/dist-packages

# A layer has no times, so only bytecode that ignores them is valid. The base's own Python writes it.
env -i PYTHONHOME="$PWD/usr" PYTHONHASHSEED=0 \
    "$LIBRARIES/ld-linux-x86-64.so.2" --library-path "$LIBRARIES" usr/bin/python3.11 -S -B \
    -m compileall -q -x sitecustomize --invalidation-mode unchecked-hash -d "/$STDLIB" "$STDLIB"
# Debian's sitecustomize only looks for a crash reporter, at every start.
rm -r "$STDLIB/sitecustomize.py" etc/python3.11
