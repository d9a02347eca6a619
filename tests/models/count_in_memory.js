// Prints how often each TEXT, or the bytes of hex:DIGITS, occurs in a process's readable memory.
// Usage: count_in_memory.js PID|self TEXT...
'use strict';
const fs = require('node:fs');

const [pid, ...words] = process.argv.slice(2);
const texts = words.map((word) => (word.startsWith('hex:') ? Buffer.from(word.slice(4), 'hex') : word));
const memory = fs.openSync(`/proc/${pid}/mem`, 'r');
const counts = texts.map(() => 0);

// QEMU reserves gigabytes, so a mapping is read in pieces. They overlap, for a text that spans two.
const PIECE = 16 << 20;
const bytes = Buffer.allocUnsafe(PIECE + Math.max(...texts.map((text) => Buffer.byteLength(text))));

function search(start, length) {
    for (let done = 0; done < length;) {
        done += fs.readSync(memory, bytes, done, length - done, start + done);
    }
    const piece = bytes.subarray(0, length);
    texts.forEach((text, index) => {
        for (let at = piece.indexOf(text); at >= 0 && at < PIECE; at = piece.indexOf(text, at + 1)) counts[index]++;
    });
}

for (const line of fs.readFileSync(`/proc/${pid}/maps`, 'utf8').trim().split('\n')) {
    // The kernel's own pages cannot be read this way.
    if (!/^\S+ r/.test(line) || /\[v\w+\]|kvm-vcpu/.test(line)) continue;
    const [start, end] = line.split(/[- ]/, 2).map((hex) => parseInt(hex, 16));
    for (let at = start; at < end; at += PIECE) search(at, Math.min(bytes.length, end - at));
}
console.log(counts.join(' '));
