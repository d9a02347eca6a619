"""Work for compute.sh."""
import json
import time
import zlib


def arithmetic():
    total = 0
    for number in range(8_000_000):
        total += number * number % 7


def objects():
    records = [{"id": number, "name": str(number * 7919 % 10007)} for number in range(300_000)]
    records.sort(key=lambda record: record["name"])
    json.loads(json.dumps(records))


def compression():
    zlib.compress(" ".join(map(str, range(1_000_000))).encode(), 9)


for work in (arithmetic, objects, compression):
    start = time.perf_counter()
    work()
    print(work.__name__, time.perf_counter() - start)
