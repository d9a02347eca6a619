"""Python's own clients, against the mock of remote.c."""
import asyncio
import errno
import socket
import sys
import urllib.request

PORT = int(sys.argv[1])


async def echoes(number):
    reader, writer = await asyncio.open_connection(
        "mock.test", PORT, family=socket.AF_INET, flags=socket.AI_ADDRCONFIG)
    writer.write(b"e%d" % number)
    writer.write_eof()
    answer = await reader.read()
    writer.close()
    return int(answer) == number


async def main():
    print(sum(await asyncio.gather(*map(echoes, range(20)))), "echoes")
    try:
        await asyncio.open_connection("other.test", PORT)
    except OSError as error:
        print(errno.errorcode[error.errno])


print(urllib.request.urlopen(f"http://mock.test:{PORT}/hello").read().decode(), end="")
asyncio.run(main())
