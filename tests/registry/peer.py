"""The registry's formats, written apart from rvm's code, with openssl for the signatures.

peer.py stock DIR KEY_FILE RVF VERSION [NAME] publishes as rvforge does
peer.py stock-revoke DIR                      revokes the last release there
peer.py without DIR KEY_FILE INDEX            drops an entry of rvm's log, and signs what is left
peer.py append DIR KEY_FILE JSON...           adds copies of its first entry, with changes
"""
import base64
import hashlib
import json
import pathlib
import subprocess
import sys
import tempfile

WHEN = "2026-08-03T00:00:00.000Z"


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def sha256(data):
    return hashlib.sha256(data).digest()


def named(digest):
    return "sha256:" + digest.hex()


def root(leaves):
    if len(leaves) == 1:
        return leaves[0]
    half = 1 << (len(leaves) - 1).bit_length() - 1
    return sha256(b"\1" + root(leaves[:half]) + root(leaves[half:]))


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


class Key:
    def __init__(self, path):
        record = json.loads(pathlib.Path(path).read_text())
        self.id, self.public = record["keyId"], record["publicKey"]
        self.private = base64.b64decode(record["privateKey"])

    def sign(self, message):
        with tempfile.TemporaryDirectory() as folder:
            write(pathlib.Path(folder, "key"), self.private)
            write(pathlib.Path(folder, "message"), message)
            return subprocess.check_output(
                "openssl pkeyutl -sign -rawin -keyform DER -inkey key -in message".split(),
                cwd=folder)

    def signatures(self, content):
        signature = self.sign(named(sha256(canonical(content))).encode())
        return [{"keyId": self.id, "role": "publisher",
                 "sig": base64.b64encode(signature).decode()}]


def stock_entries(folder):
    path = folder / "log/entries.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def stock_add(folder, kind, members, key=None):
    content = {"schemaVersion": 1, "type": kind, **members}
    digest = sha256(canonical(content))
    whole = {**content, kind + "Id": named(digest),
             "signatures": key.signatures(content) if key else []}
    write(folder / f"objects/sha256/{digest.hex()[:2]}/{digest.hex()}.json",
          canonical(whole) + b"\n")
    entries = stock_entries(folder)
    if any(entry["object"] == named(digest) for entry in entries):
        return named(digest)
    leaf = {"index": len(entries), "object": named(digest), "objectType": kind, "timestamp": WHEN}
    leaves = [bytes.fromhex(entry["entryHash"][7:]) for entry in entries]
    leaves.append(sha256(b"\0" + canonical(leaf)))
    entries.append({**leaf, "schemaVersion": 1, "type": "log-entry",
                    "entryHash": named(leaves[-1]), "treeHead": named(root(leaves))})
    write(folder / "log/entries.jsonl", b"".join(canonical(entry) + b"\n" for entry in entries))
    write(folder / "log/tree-head.json", canonical({
        "schemaVersion": 1, "type": "tree-head", "treeSize": len(leaves),
        "rootHash": named(root(leaves)), "timestamp": WHEN, "signatures": []}) + b"\n")
    return named(digest)


def stock(folder, key_file, container, version, name="my-agent"):
    key = Key(key_file)
    data = pathlib.Path(container).read_bytes()
    publisher = stock_add(folder, "publisher", {
        "displayName": "Example Publisher",
        "publicKeys": [{"keyId": key.id, "alg": "ed25519", "publicKey": key.public,
                        "validFrom": WHEN, "revokedAt": None}]})
    stock_add(folder, "release", {
        "package": {"name": name, "publisherId": publisher}, "version": version,
        "predecessor": None, "rvfIdentity": named(sha256(data)), "rvfSize": len(data),
        "publishedAt": WHEN}, key)


def stock_revoke(folder):
    stock_add(folder, "revocation", {
        "subject": stock_entries(folder)[-1]["object"], "subjectType": "release",
        "reason": "malware", "effect": "block-execution", "issuedAt": WHEN})


def read_log(folder):
    origin, size = (folder / "tlog/checkpoint").read_text().splitlines()[:2]
    bundle = (folder / f"tlog/tile/entries/000.p/{size}").read_bytes()
    entries = []
    while bundle:
        end = 2 + int.from_bytes(bundle[:2], "big")
        entries.append(bundle[2:end])
        bundle = bundle[end:]
    return origin, entries


def root_of(entries):
    return root([sha256(b"\0" + entry) for entry in entries])


def write_log(folder, key, origin, entries):
    write(folder / f"tlog/tile/entries/000.p/{len(entries)}",
          b"".join(len(entry).to_bytes(2, "big") + entry for entry in entries))
    write(folder / f"tlog/tile/0/000.p/{len(entries)}",
          b"".join(sha256(b"\0" + entry) for entry in entries))
    text = f"{origin}\n{len(entries)}\n{base64.b64encode(root_of(entries)).decode()}\n"
    hint = sha256(origin.encode() + b"\n\1" + base64.b64decode(key.public))[:4]
    signature = base64.b64encode(hint + key.sign(text.encode())).decode()
    write(folder / "tlog/checkpoint", f"{text}\n\u2014 {origin} {signature}\n".encode())


def without(folder, key_file, index):
    origin, entries = read_log(folder)
    del entries[int(index)]
    write_log(folder, Key(key_file), origin, entries)


def append(folder, key_file, *each_change):
    key = Key(key_file)
    origin, entries = read_log(folder)
    for changes in each_change:
        entry = {**json.loads(entries[0]), "publicKey": key.public, **json.loads(changes),
                 "follows": {"treeSize": len(entries), "rootHash": named(root_of(entries))}}
        del entry["signatures"]
        entry["signatures"] = key.signatures(entry)
        entries.append(canonical(entry))
    write_log(folder, key, origin, entries)


if __name__ == "__main__":
    verbs = {"stock": stock, "stock-revoke": stock_revoke, "without": without, "append": append}
    verbs[sys.argv[1]](pathlib.Path(sys.argv[2]), *sys.argv[3:])
