"""Times each case at size 1, at a large but real size, and at ten times that. See growth.sh.

A case prepares its input in an empty folder, and returns the command to time. Growth is what the
tenfold size adds to the time of size 1, over what the real size adds: 10 is linear, 100 quadratic.
"""

import base64
import functools
import json
import os
import pathlib
import random
import re
import shutil
import subprocess
import sys

import oci_images as oci

TOP = pathlib.Path.cwd()
TRUST = ["--key", str(TOP / "rvforge-publisher.pub")]
SIGN = ["--key-file", str(TOP / "rvforge-publisher.key"), "--force", "--quiet"]
AGENT = [str(TOP / "files.rvf"), *TRUST]
HOST_KEY = ["--key", str(TOP / "host.jwks")]
BUSYBOX = ["--with", "/bin/busybox", "--", "/bin/busybox"]
RUNS = int(os.environ.get("RUNS", 3))
NOISE_MS = 2
TARGET = 20
CASES = []


def case(name, size):
    return lambda prepare: CASES.append((name, size, prepare))


def rvm(*words):
    done = subprocess.run(["rvm", *words], stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        sys.exit(f"rvm {words[0]} failed: {done.stderr.decode()}")
    return done.stdout


def write(path, text):
    pathlib.Path(path).write_text(text)
    return path


def names(count):
    """In no order, which is the hard case for whatever keeps them sorted."""
    return [f"n{number:07}" for number in random.Random(1).sample(range(count), count)]


def folder_of(count):
    os.mkdir("d")
    for name in names(count):
        write(f"d/{name}", name)
    return "d"


def in_guest(script, *options):
    return ["run", *AGENT, *options, "--", "sh", "-c", script]


def pack(*options):
    rvm("create", "a.rvf", *SIGN, *options)
    return "a.rvf"


def image_of(layers):
    oci.layout("image", [oci.tar(*entries) for entries in layers], Cmd=["/x"])
    return ["create", "a.rvf", *SIGN, "--oci", "image"]


@functools.cache
def evidence_of(receipts):
    path = str(TOP / f"evidence-{receipts}")
    loop = f"i=0; while [ $((i += 2)) -le {receipts} ]; do : >/w/$i; done"
    rvm(*in_guest(loop, "--grant", f"filesystem={folder_of(0)}:/w:rw", "--evidence", path))
    return path


def judged(policy):
    return ["explain", *AGENT, "--grant", f"filesystem={folder_of(0)}:/w",
            "--policy", write("p.cedar", policy), "fs.read", "/w/n0000000"]


@case("policy rules: explain", 800)
def _(count):
    rule = ('@id("%s") permit (principal, action == Action::"fs.read", resource) '
            'when { resource.path == "/w/%s" };\n')
    return judged("".join(rule % (name, name) for name in names(count)))


@case("members of a policy's set: explain", 5000)
def _(count):
    return judged('permit (principal, action == Action::"fs.read", resource) when '
                  f"{{ {json.dumps(names(count))}.contains(resource.name) }};")


@case("grants: run", 6)
def _(count):
    folder_of(0)
    return in_guest("true", *(f"--grant=filesystem=d:/{name}" for name in names(count)))


@case("members of a config's env: measure", 3000)
def _(count):
    config = json.dumps({"env": dict.fromkeys(names(count), "v")})
    return ["measure", *AGENT, "--config", write("c.json", config)]


@case("variables in an env file: run", 3000)
def _(count):
    path = write("env", "".join(f"{name}=v\n" for name in names(count)))
    return ["run", *AGENT, "--env-file", path, "--", "true"]


@case("keys in a JWKS: validate", 1000)
def _(count):
    points = (base64.urlsafe_b64encode(os.urandom(32)).decode().rstrip("=") for _ in range(count))
    keys = [{"kty": "OKP", "crv": "Ed25519", "x": point} for point in points]
    return ["validate", *AGENT, "--key", write("k.json", json.dumps({"keys": keys}))]


@case("files in one folder: create", 2000)
def _(count):
    return ["create", "a.rvf", *SIGN, "--root", folder_of(count), "--", "/x"]


@case("files in one folder: diff", 2000)
def _(count):
    return ["diff", AGENT[0], pack("--root", folder_of(count), "--", "/x")]


@case("payloads: create", 400)
def _(count):
    return ["create", "a.rvf", *SIGN, "--from", folder_of(count), *BUSYBOX]


@case("payloads: run", 400)
def _(count):
    return ["run", pack("--from", folder_of(count), *BUSYBOX), *TRUST, "--", "ls", "/agent"]


@case("OCI layers: create", 100)
def _(count):
    return image_of([oci.file(name, b"x")] for name in names(count))


@case("entries in one folder of a layer: create", 10000)
def _(count):
    return image_of([map(oci.file, names(count))])


@case("Debian packages in a container: build", 2000)
def _(count):
    os.makedirs("root/var/lib/dpkg")
    stanza = "Package: %s\nStatus: install ok installed\nVersion: 1\n\n"
    write("root/var/lib/dpkg/status", "".join(stanza % name for name in names(count)))
    return ["build", pack("--root", "root", "--", "/x"), "tar", "--out", "out", *SIGN[:2]]


@case("receipts: witness verify", 1000)
def _(count):
    return ["witness", "verify", evidence_of(count), *HOST_KEY]


@case("receipts: witness show", 1000)
def _(count):
    return ["witness", "show", evidence_of(count)]


@case("receipts: policy suggest", 1000)
def _(count):
    return ["policy", "suggest", evidence_of(count)]


@case("runs: witness verify", 30)
def _(count):
    for name in names(count):
        rvm(*in_guest("true", "--evidence", name))
    return ["witness", "verify", *names(count), *HOST_KEY]


@case("commands in a shell line: explain", 300)
def _(count):
    return ["explain", "; ".join(f"cat {name}" for name in names(count))]


@case("words in a shell command: explain", 1000)
def _(count):
    return ["explain", "cat " + " ".join(names(count))]


@case("entries of a granted folder: find in the guest", 1000)
def _(count):
    return in_guest("find /w -size +1", "--grant", f"filesystem={folder_of(count)}:/w")


@case("entries of a guest's own folder: make, list, remove", 2000)
def _(count):
    return in_guest(f"mkdir /d; cd /d; for i in $(seq {count}); do : >$i; done; ls; rm -r /d")


@case("granted files open at once: paste in the guest", 400)
def _(count):
    return in_guest("ulimit -n 8192; paste /w/*", "--grant", f"filesystem={folder_of(count)}:/w")


def processor_ms(words):
    """Of rvm and all that it waits for, so other work on the machine counts for little."""
    shutil.rmtree("out", ignore_errors=True)
    with open("said", "wb") as said:
        child = subprocess.Popen(["rvm", *words], stdin=subprocess.DEVNULL,
                                 stdout=subprocess.DEVNULL, stderr=said)
    _, status, usage = os.wait4(child.pid, 0)
    # `diff` says by its status that there is a difference.
    if os.waitstatus_to_exitcode(status) not in ((0, 1) if words[0] == "diff" else (0,)):
        sys.exit(f"rvm {words[0]} failed: {pathlib.Path('said').read_text()}")
    return (usage.ru_utime + usage.ru_stime) * 1000


def measure(prepare, size):
    os.mkdir("case")
    os.chdir("case")
    words = prepare(size)
    fastest = min(processor_ms(words) for _ in range(RUNS))
    os.chdir(TOP)
    shutil.rmtree("case")
    return fastest


rvm("create", AGENT[0], *SIGN, "--cap", "filesystem", *BUSYBOX)
write(HOST_KEY[1], rvm("key", "show").decode())
print(f"{'':52}{'size':>6}{'ms at 1':>9}{'at size':>9}{'tenfold':>9}{'growth':>8}")
for title, real, preparation in CASES:
    if re.search(sys.argv[1], title):
        least, usual, tenfold = (measure(preparation, size) for size in (1, real, 10 * real))
        growth = (tenfold - least) / max(usual - least, NOISE_MS)
        print(f"{title:52}{real:6}{least:9.1f}{usual:9.1f}{tenfold:9.1f}{growth:8.1f}",
              "" if growth <= TARGET else f" MISSED: the target is at most {TARGET}", flush=True)
