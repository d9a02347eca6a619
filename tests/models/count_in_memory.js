// Prints how often each TEXT, or the bytes of hex:DIGITS, occurs in a process's readable memory.
// Usage: count_in_memory.js PID|self TEXT...
'use strict';
const fs = require('node:fs');

const [pid, ...words] = process.argv.slice(2);
const texts = words.map((word) => (word.startsWith('hex:') ? Buffer.from(word.slice(4), 'hex') : word));
const memory = fs.openSync(`/proc/${pid}/mem`, 'r');
const counts = texts.map(() => 0);

for (const line of fs.readFileSync(`/proc/${pid}/maps`, 'utf8').trim().split('\n')) {
    // The kernel's own pages cannot be read this way.
    if (!/^\S+ r/.test(line) || /\[v\w+\]|kvm-vcpu/.test(line)) continue;
    const [start, end] = line.split(/[- ]/, 2).map((hex) => parseInt(hex, 16));
    const bytes = Buffer.allocUnsafe(end - start);
    for (let done = 0; done < bytes.length;) {
        done += fs.readSync(memory, bytes, done, bytes.length - done, start + done);
    }
    texts.forEach((text, index) => {
        for (let at = bytes.indexOf(text); at >= 0; at = bytes.indexOf(text, at + 1)) counts[index]++;
    });
}
console.log(counts.join(' '));
