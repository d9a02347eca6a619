"""oci_images.py DESCRIBE OUTSIDE: writes the images of oci.bats into the current folder.

DESCRIBE is the program that they run, and OUTSIDE a folder of the host that one of them aims at.
"""
import gzip
import hashlib
import io
import json
import pathlib
import random
import subprocess
import sys
import tarfile
from tarfile import BLKTYPE, CHRTYPE, DIRTYPE, FIFOTYPE, LNKTYPE, SYMTYPE

OCI = "application/vnd.oci.image."
AMD64 = {"os": "linux", "architecture": "amd64"}
ARM64 = {"os": "linux", "architecture": "arm64"}
NET_RAW = bytes.fromhex("0100000200200000000000000000000000000000")
PACKERS = {
    "": lambda tar: tar,
    "+gzip": lambda tar: gzip.compress(tar, 1, mtime=0),
    "+zstd": lambda tar: subprocess.check_output(["zstd", "-1q"], input=tar),
}


def file(name, data=b"", attributes=None, **fields):
    info = tarfile.TarInfo(name)
    info.size, info.mtime = len(data), 1700000000
    for key, value in (attributes or {}).items():
        info.pax_headers["SCHILY.xattr." + key] = value.decode("utf-8", "surrogateescape")
    for key, value in fields.items():
        setattr(info, key, value)
    return info, data


def folder(name, mode=0o755, **fields):
    return file(name, type=DIRTYPE, mode=mode, **fields)


def symlink(name, target, **fields):
    return file(name, type=SYMTYPE, linkname=target, **fields)


def hard(name, target):
    return file(name, type=LNKTYPE, linkname=target)


def tar(*entries):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for info, data in entries:
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def encode(document):
    return json.dumps(document).encode()


def configuration(layers, platform=AMD64, **config):
    rootfs = {"type": "layers", "diff_ids": ["sha256:" + sha256(layer) for layer in layers]}
    return {**platform, "rootfs": rootfs, "config": config}


class Layout:
    def __init__(self, name):
        self.path = pathlib.Path(name)
        (self.path / "blobs/sha256").mkdir(parents=True)
        (self.path / "oci-layout").write_bytes(encode({"imageLayoutVersion": "1.0.0"}))

    def blob(self, kind, data):
        (self.path / "blobs/sha256" / sha256(data)).write_bytes(data)
        return {"mediaType": OCI + kind, "digest": "sha256:" + sha256(data), "size": len(data)}

    def image(self, layers, packing="+gzip", config=None, **settings):
        config = config or configuration(layers, **settings)
        return self.blob("manifest.v1+json", encode({
            "schemaVersion": 2,
            "config": self.blob("config.v1+json", encode(config)),
            "layers": [self.blob("layer.v1.tar" + packing, PACKERS[packing](x)) for x in layers]}))

    def index(self, *manifests):
        return self.blob("index.v1+json", encode({"schemaVersion": 2, "manifests": manifests}))

    def publish(self, **tags):
        manifests = [{**image, "annotations": {"org.opencontainers.image.ref.name": tag}}
                     for tag, image in tags.items()]
        (self.path / "index.json").write_bytes(encode({"schemaVersion": 2, "manifests": manifests}))


def layout(name, layers, **settings):
    made = Layout(name)
    made.publish(latest=made.image(layers, **settings))


def docker_save(name, images):
    """The form before Docker 25, in which a layer that recurs is a symlink."""
    entries, listed, first = [], [], {}
    for tag, (layers, settings) in images.items():
        config = encode(configuration(layers, **settings))
        names = [f"{len(listed)}-{at}/layer.tar" for at in range(len(layers))]
        for path, layer in zip(names, layers):
            seen = first.setdefault(layer, path)
            entries.append(file(path, layer) if seen == path else symlink(path, "../" + seen))
        entries.append(file(sha256(config) + ".json", config))
        listed.append({"Config": sha256(config) + ".json", "RepoTags": [tag], "Layers": names})
    pathlib.Path(name).write_bytes(tar(*entries, file("manifest.json", encode(listed))))


def every_kind():
    """Beneath /t: each type of file and each change, in the ways on which umoci is right."""
    lower = tar(
        folder("./"), folder("t", uid=1, gid=2), folder("t/kept", attributes={"user.old": b"1"}),
        file("t/kept/file", b"kept"), file("t/owned", b"x" * 5000, uid=100000, gid=70000),
        file("t/setuid", b"s", mode=0o6755, mtime=1234567890.5), folder("t/sticky", 0o1777),
        file("t/marked", b"m", {"user.b": b"\0\n\xff", "user.a": b"a", "trusted.c": b"c"}),
        file("t/ping", b"p", {"security.capability": NET_RAW}, mode=0o755),
        file("t/tty", type=CHRTYPE, devmajor=300, devminor=70000), file("t/fifo", type=FIFOTYPE),
        file("t/disk", type=BLKTYPE, devmajor=8, devminor=1),
        symlink("t/link", "a" * 200, uid=5), file("t/" + "long" * 60, b"l"),
        file("t/caf\u00e9"), file("t/cafe\u0301"), file("t/latin\udce9"),
        file("t/one", b"shared"), hard("t/two", "t/one"), hard("t/three", "./t/two"),
        folder("t/was-folder"), file("t/was-folder/x"), file("t/was-file", b"f"),
        folder("t/usr"), file("t/usr/a"), file("t/usr/b"), symlink("t/lib", "usr"),
        symlink("t/was-link", "usr"), folder("t/late"), folder("t/late/b"), file("t/late/b/old"),
        folder("t/gone"), file("t/gone/x", b"gone"), file("t/again", b"old"))
    upper = tar(
        folder("t/kept", 0o700, uid=9, attributes={"user.new": b"2"}),
        file("t/one", b"apart"), hard("t/four", "t/two"), file("t/was-folder", b"now a file"),
        folder("t/was-file"), file("t/was-file/x"), file("t/lib/c", b"c"), file("t/lib/.wh.a"),
        folder("t/was-link"), file("t/was-link/.wh..wh..opq"),
        folder("t/late/b"), file("t/late/b/new"), file("t/late/.wh..wh..opq"),
        file("t/.wh.gone"), file("t/.wh.never"), file("t/again", b"new"), file("t/.wh.again"))
    return [lower, tar(), upper, tar()]


def random_layers(seed):
    """Beneath /t/random: changes to few names, so that most of them meet an earlier one."""
    rng = random.Random(seed)

    def change(path, depth):
        fields = {"mode": rng.randrange(0o1000), "uid": rng.randrange(3), "gid": rng.randrange(3)}
        parent, name = path.rsplit("/", 1)
        kind = rng.choice(["none", "file", "link", "whiteout"] + ["folder"] * (4 if depth else 0))
        if kind == "folder":
            parts = [change(f"{path}/{child}", depth - 1) for child in "abc"]
            parts += [[file(path + "/.wh..wh..opq")]] * (rng.random() < 0.2)
            rng.shuffle(parts)
            return [folder(path, **fields)] + sum(parts, [])
        return {"none": [], "file": [file(path, rng.randbytes(rng.randrange(9)), **fields)],
                "link": [symlink(path, "nowhere")],
                "whiteout": [file(f"{parent}/.wh.{name}")]}[kind]

    return [tar(folder("t/random"), *sum((change(f"t/random/{n}", 3) for n in range(30)), []))
            for _ in range(4)]


def write_good(program, outside):
    tool = tar(file("describe", program, mode=0o755))
    run = {"Entrypoint": ["/describe"], "Cmd": ["/t"]}
    layout("rich", [tool, *every_kind(), *random_layers(5)], packing="", **run)
    layout("reports", [tool, tar(
        folder("t/etc"), file("t/x"), file("t/y"), file("t/d/a"), symlink("t/out", outside),
        file("t/ping", b"p", {"security.capability": NET_RAW}), symlink("t/up", "../../../t/d"),
    ), tar(
        file("t/.wh.y"), hard("t/.wh.x", "t/.wh.y"), hard("t/empty", "t/.wh.y"),
        file("t/d/.wh..wh..opq"), file("t/d/b"), file("t/out/f"), file("t/out/.wh.g"),
        file("t/up/c", attributes={"com.apple.provenance": b"1", "trusted.overlay.opaque": b"y"}),
    )], packing="", **run)

    for name, packing in {"plain": "", "gzip": "+gzip", "zstd": "+zstd"}.items():
        layout(name, every_kind(), packing=packing, Cmd=["/t/ping"])
    docker_save("old.tar", {"acme/app:1": (every_kind(), {"Cmd": ["/t/ping"]})})
    docker_save("two.tar", {f"acme/{name}:1": ([tar()], {"Cmd": [name]}) for name in "ab"})

    many = Layout("many")
    image = {name: many.image([tar()], Cmd=[name]) for name in ("v3", "base", "arm", "sig", "b")}
    many.publish(b=image["b"], arm={**image["arm"], "platform": ARM64}, multi=many.index(
        {**image["arm"], "platform": ARM64}, {**image["sig"], "artifactType": "text/plain"},
        {**image["v3"], "platform": {**AMD64, "variant": "v3"}},
        {**image["base"], "platform": AMD64}))

    shell = tar(file("bin/busybox", pathlib.Path("/bin/busybox").read_bytes(), mode=0o755),
                *(symlink("bin/" + name, "busybox") for name in ("sh", "echo", "id", "touch")),
                file("etc/passwd", b"root:x:0:0::/root:\napp:x:1000:1001::/home/app:\n"),
                file("etc/group", b"root:x:0:\napp:x:1001:\nstaff:x:50:other,app\n"))
    shells = Layout("shells")
    shells.publish(**{name: shells.image([shell], packing="", **config) for name, config in {
        "both": {"Entrypoint": ["echo", "entry"], "Cmd": ["default"], "User": "0:0"},
        "cmd": {"Entrypoint": [""], "Cmd": ["sh"], "Env": ["A=1", "B=2"], "WorkingDir": "w/x"},
        "user": {"Entrypoint": None, "Cmd": ["id"], "User": "app", "WorkingDir": ""}}.items()})

    layout("deleted", [tar(file("big", bytes(48 << 20))), tar(file(".wh.big"))], packing="+zstd")
    key = pathlib.Path("rvforge-publisher.key").read_bytes()
    layout("leaky", [tar(file("app/saved", key), hard("app/twin", "app/saved"))])


def write_bad():
    good = tar(file("a", b"a" * 2000))
    huge = tarfile.TarInfo("huge")
    huge.pax_headers = {"GNU.sparse.size": str(5 << 30), "GNU.sparse.numblocks": "1",
                        "GNU.sparse.map": "0,0"}
    opaque = tar(file(".wh..wh..opq"))[:512]
    bad = Layout("bad")
    tags = {name: bad.image([layer]) for name, layer in {
        "climbs": tar(file("../x")), "link_climbs": tar(hard("x", "../etc/passwd")),
        "dangling": tar(hard("x", "y")), "link_to_folder": tar(folder("d"), hard("x", "d")),
        "bare_whiteout": tar(file(".wh.")), "whiteout_of_parent": tar(file("d/.wh...")),
        "through_file": tar(file("a"), file("a/b")), "loop": tar(symlink("a", "a"), file("a/b")),
        "root_file": tar(file(".")), "long_name": tar(file("n" * 256)),
        "deep": tar(file("d/" * 300 + "x")), "owner": tar(file("x", uid=2**32 - 1)),
        "detour": tar(symlink("s", "d/" * 300 + "../" * 300), file("s/x")),
        "sweeps": tar(*(file(str(n)) for n in range(1000)))[:1000 * 512] + opaque * 9000,
        "device": tar(file("x", type=CHRTYPE, devmajor=5000)), "empty_link": tar(symlink("x", "")),
        "cut": good[:1024], "no_tar": b"text\n" * 200, "huge": tar((huge, b""))}.items()}
    bad.publish(
        **tags, arm=bad.image([good], platform=ARM64),
        diff_id=bad.image([good], config=configuration([tar()])),
        count=bad.image([good], config=configuration([])),
        env=bad.image([good], Env=["NOVALUE"]), user=bad.image([good], User="-1"),
        cmd=bad.image([good], Cmd="text"), size={**bad.image([good]), "size": 1},
        digest={**bad.image([good]), "digest": "sha256:../../../../etc/passwd"},
        absent={**bad.image([good]), "digest": "sha256:" + sha256(b"")})


if __name__ == "__main__":
    write_good(pathlib.Path(sys.argv[1]).read_bytes(), sys.argv[2])
    write_bad()
