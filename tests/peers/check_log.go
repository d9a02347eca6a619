// Checks a host's log with Go's sumdb/note and sumdb/tlog.
//
//	check_log FOLDER VERIFIER_KEY                    every entry, against the tiles and the head
//	check_log FOLDER VERIFIER_KEY inclusion PROOF
//	check_log FOLDER VERIFIER_KEY consistency PROOF OLD_CHECKPOINT
//	check_log FOLDER VERIFIER_KEY cosigned CHECKPOINT COSIGNER_KEY
package main

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

type folder string

// C2SP's paths are Go's without the height.
func (f folder) read(tile tlog.Tile) []byte {
	name := strings.Replace(strings.Replace(tile.Path(), "/8/", "/", 1), "data", "entries", 1)
	return must(os.ReadFile(string(f) + "/" + name))
}

func (f folder) Height() int                     { return 8 }
func (f folder) SaveTiles([]tlog.Tile, [][]byte) {}
func (f folder) ReadTiles(tiles []tlog.Tile) (data [][]byte, err error) {
	for _, tile := range tiles {
		data = append(data, f.read(tile))
	}
	return data, nil
}

// cosigner verifies C2SP's cosignature/v1.
type cosigner []string

func (c cosigner) Name() string    { return c[0] }
func (c cosigner) KeyHash() uint32 { return uint32(must(strconv.ParseUint(c[1], 16, 32))) }
func (c cosigner) Verify(text, seal []byte) bool {
	key := must(base64.StdEncoding.DecodeString(c[2]))
	message := fmt.Sprintf("cosignature/v1\ntime %d\n%s", binary.BigEndian.Uint64(seal), text)
	return key[0] == 4 && ed25519.Verify(key[1:], []byte(message), seal[8:])
}

func open(signed []byte, key note.Verifier) tlog.Tree {
	lines := strings.Split(must(note.Open(signed, note.VerifierList(key))).Text, "\n")
	return tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 64)), Hash: must(tlog.ParseHash(lines[2]))}
}

// readProof gives the values of the first lines, the hashes, and the tree that they lead to.
func readProof(path string, key note.Verifier) (map[string]string, []tlog.Hash, tlog.Tree) {
	proof, signed, _ := bytes.Cut(must(os.ReadFile(path)), []byte("\n\n"))
	values := map[string]string{}
	var hashes []tlog.Hash
	for _, line := range strings.Split(strings.TrimPrefix(string(proof), "c2sp.org/tlog-proof@v1\n"), "\n") {
		if name, value, named := strings.Cut(line, " "); named {
			values[name] = value
		} else {
			hashes = append(hashes, must(tlog.ParseHash(line)))
		}
	}
	return values, hashes, open(signed, key)
}

func checkEntries(log folder, tree tlog.Tree) {
	hashes := tlog.TileHashReader(tree, log)
	var bundle []byte
	for index := int64(0); index < tree.N; index++ {
		if index%256 == 0 {
			tile := tlog.Tile{H: 8, L: -1, N: index / 256, W: 256}
			if tree.N-index < 256 {
				tile.W = int(tree.N - index)
			}
			bundle = log.read(tile)
		}
		end := 2 + int(binary.BigEndian.Uint16(bundle))
		proof := must(tlog.ProveRecord(tree.N, index, hashes))
		check(tlog.CheckRecord(proof, tree.N, tree.Hash, index, tlog.RecordHash(bundle[2:end])))
		fmt.Printf("%s\n", bundle[2:end])
		bundle = bundle[end:]
	}
}

func main() {
	log, key, rest := folder(os.Args[1]), must(note.NewVerifier(os.Args[2])), os.Args[3:]
	if len(rest) == 0 {
		checkEntries(log, open(must(os.ReadFile(string(log)+"/checkpoint")), key))
		return
	}
	switch rest[0] {
	case "inclusion":
		values, hashes, tree := readProof(rest[1], key)
		leaf := tlog.RecordHash(must(base64.StdEncoding.DecodeString(values["extra"])))
		check(tlog.CheckRecord(hashes, tree.N, tree.Hash, must(strconv.ParseInt(values["index"], 10, 64)), leaf))
	case "consistency":
		_, hashes, tree := readProof(rest[1], key)
		old := open(must(os.ReadFile(rest[2])), key)
		check(tlog.CheckTree(hashes, tree.N, tree.Hash, old.N, old.Hash))
	case "cosigned":
		open(must(os.ReadFile(rest[1])), key)
		open(must(os.ReadFile(rest[1])), cosigner(strings.SplitN(rest[2], "+", 3)))
	default:
		check(fmt.Errorf("unknown check %q", rest[0]))
	}
}
