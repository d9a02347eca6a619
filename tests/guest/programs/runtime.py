"""Threads, subprocesses, asyncio and their neighbours. Prints nothing that differs between runs."""
import asyncio
import concurrent.futures
import hashlib
import mmap
import multiprocessing
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time


def digest(count):
    return hashlib.sha256(bytes(range(256)) * count).hexdigest()[:12]


def threads():
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        print(list(pool.map(digest, range(1000, 1008))))
    stop = threading.Event()

    def spin():
        while not stop.is_set():
            pass

    spinner = threading.Thread(target=spin)
    spinner.start()
    time.sleep(0.02)
    stop.set()
    spinner.join()


def processes():
    print(subprocess.run("sort | uniq -c", shell=True, input=b"b\na\nb\n", capture_output=True))
    sleeper = subprocess.Popen(["sleep", "100"], start_new_session=True)
    os.killpg(sleeper.pid, signal.SIGTERM)
    print(sleeper.wait())
    try:
        subprocess.run(["absent"])
    except OSError as error:
        print(error)
    with multiprocessing.Pool(2) as pool:
        print(pool.map(digest, [1, 2, 3]))


async def shout(reader, writer):
    writer.write((await reader.read()).upper())
    await writer.drain()
    writer.close()


async def ask(port, text):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(text * 50000)
    writer.write_eof()
    answer = await reader.read()
    writer.close()
    return len(answer), answer[:3]


async def event_loop():
    async with await asyncio.start_server(shout, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        print(await asyncio.gather(*(ask(port, word) for word in (b"one", b"three"))))
    child = await asyncio.create_subprocess_exec("echo", "child", stdout=subprocess.PIPE)
    print(await child.communicate(), child.returncode)
    arrived = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, arrived.set)
    os.kill(os.getpid(), signal.SIGUSR1)
    print(await arrived.wait())


def files():
    with tempfile.TemporaryDirectory() as folder:
        with sqlite3.connect(f"{folder}/db") as database:
            database.executescript("pragma journal_mode=wal; create table t(n)")
            database.executemany("insert into t values(?)", [(n,) for n in range(1000)])
            print(database.execute("select sum(n) from t").fetchone())
        with open(f"{folder}/mapped", "w+b", buffering=0) as file:
            file.truncate(8192)
            with mmap.mmap(file.fileno(), 0) as memory:
                memory[4094:4098] = b"span"
            print(file.read()[4093:4099])


if __name__ == "__main__":
    threads()
    processes()
    asyncio.run(event_loop())
    files()
    sys.exit(5)
