# opencode is one program. This build of it runs on processors without AVX2 too.

unpack_npm opencode-linux-x64-baseline@1.19.5 \
    f6403eb2ddd75ed09730fc797f72ddd6ed7dba81d33b6bb606db7c6b672a849e0622a55b0f59972debe3dcb1c5126b6e42814693e52cb469e5dfcb02a978f9b1
