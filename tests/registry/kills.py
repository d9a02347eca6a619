"""kills.py ROUNDS SEED: races submits and pulls in the current folder, and kills some of them."""
import hashlib
import json
import os
import pathlib
import random
import subprocess
import sys
import time

PUBLISHERS = ["ann", "bob", "cat"]
HERE = pathlib.Path.cwd()
REGISTRY = ["--registry", str(HERE / "registry")]


def start(who, *words):
    (HERE / who).mkdir(exist_ok=True)
    return subprocess.Popen(["rvm", *words, "--json"], cwd=HERE / who, stdout=subprocess.PIPE,
                            env={**os.environ, "RVM_HOME": str(HERE / who / "home")})


def finish(process):
    result = json.loads(process.communicate()[0])
    assert result["ok"], result
    return result["data"]


def create(who, version, chance):
    project = {"version": version, "listing": {"name": "tool"}, "publisher": {"displayName": who}}
    (HERE / who / "rvforge.json").write_text(json.dumps(project))
    (HERE / who / "root/data").write_bytes(chance.randbytes(100_000))
    finish(start(who, "create", version + ".rvf", "--root", "root"))


def submit(who, version):
    return start(who, "submit", version + ".rvf", *REGISTRY)


def pull(who, version):
    key = HERE / who / "rvforge-publisher.pub"
    return start("operator", "pull", f"{who}/tool@{version}", "--key", str(key), *REGISTRY)


def race(processes, span, chance):
    """The first is never killed. Any that lives must succeed. Returns how many died."""
    for victim in chance.sample(processes[1:], len(processes) - 1):
        time.sleep(chance.uniform(0, span))
        victim.kill()
    survivors = [process for process in processes if process.wait() != -9]
    for process in survivors:
        finish(process)
    return len(processes) - len(survivors)


def check_files():
    for path in [*HERE.glob("registry/blobs/sha256/*/[0-9a-f]*"),
                 *HERE.glob("operator/home/cache/*.rvf")]:
        assert hashlib.sha256(path.read_bytes()).hexdigest() == path.stem, path


def steps(container):
    lines = pathlib.Path(f"{container}.receipts.jsonl").read_text().splitlines()
    return [json.loads(line)["payload"]["step"] for line in lines]


def main(rounds, seed):
    chance = random.Random(seed)
    for who in PUBLISHERS:
        finish(start(who, "init", "--keygen"))
        (HERE / who / "root").mkdir()
    span, killed = 0.002, 0
    for number in range(rounds):
        version = f"{number}.0"
        order = chance.sample(PUBLISHERS, len(PUBLISHERS))
        for who in order:
            create(who, version, chance)
        killed += race([submit(who, version) for who in order], span, chance)
        check_files()
        # What a killed submit has published must be complete without any repair.
        listed = finish(start("operator", "pull", "--list", *REGISTRY))["releases"]
        there = [each["name"].split("/")[0] for each in listed if each["version"] == version]
        assert order[0] in there
        began = time.monotonic()
        killed += race([pull(who, version) for who in there * 2], span, chance)
        check_files()
        for who in order:
            finish(submit(who, version))
            assert steps(HERE / who / f"{version}.rvf") == ["create", "submit"]
            # As the loser of a race does, this one finds the link and must fetch all the same.
            os.remove(finish(pull(who, version))["path"])
            assert steps(finish(pull(who, version))["path"]) == ["create", "submit", "pull"]
        # The kills follow this machine's pace, so that they fall inside the commands.
        span = (time.monotonic() - began) / 8
    listed = finish(start("operator", "pull", "--list", *REGISTRY))["releases"]
    assert len(listed) == rounds * len(PUBLISHERS)
    assert killed > 0
    print(f"seed {seed}: killed {killed} commands in {rounds} rounds")


main(int(sys.argv[1]), int(sys.argv[2]))
