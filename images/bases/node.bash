# The node base: Debian's Node.js, and the launcher that runs a WebAssembly container on it.

add_c_libraries
# Another repository may offer a nodejs too. Debian's has the version of its library.
version=$(apt-cache show --no-all-versions libnode108 2>/dev/null | sed -n 's/^Version: //p') || true
unpack libnode108 "nodejs=$version" libbrotli1 libc-ares2 libicu72 libnghttp2-14 libuv1 \
    node-acorn node-cjs-module-lexer node-undici
rm -r "$LIBRARIES"/libicu{io,test,tu}.so* usr/share/nodejs/{@types,undici-types}

install -m 755 "$RECIPES/start.sh" usr/lib/rvm/start
install -m 644 "$RECIPES/wasi.js" usr/lib/rvm/
