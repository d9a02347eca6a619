// node wasi.js MODULE [ARG...]: runs a WASI preview 1 command.
'use strict';
const fs = require('node:fs');
const { WASI } = require('node:wasi');

const CANNOT_EXECUTE = 126;
const TRAPPED = 134; // as SIGABRT, which is what other runtimes report

// A granted folder is a 9P mount. /proc/mounts writes blanks and backslashes in octal.
function grantedFolders() {
    const unescape = (path) =>
        path.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(parseInt(octal, 8)));
    return fs.readFileSync('/proc/mounts', 'utf8').split('\n')
        .map((line) => line.split(' '))
        .filter(([, , type]) => type === '9p')
        .map(([, path]) => unescape(path));
}

const args = process.argv.slice(2);
const folders = [...grantedFolders(), ...(fs.existsSync('/agent') ? ['/agent'] : [])];
const wasi = new WASI({
    version: 'preview1',
    args,
    env: process.env,
    preopens: Object.fromEntries(folders.map((path) => [path, path])),
    returnOnExit: true,
});

function giveUp(status, what, error) {
    fs.writeSync(2, `${args[0]} ${what}: ${error.message}\n`);
    process.exit(status);
}

let instance;
try {
    const compiled = new WebAssembly.Module(fs.readFileSync(args[0]));
    instance = new WebAssembly.Instance(compiled, { wasi_snapshot_preview1: wasi.wasiImport });
    if (!instance.exports._start || !instance.exports.memory) {
        throw new Error('it must export _start and memory');
    }
} catch (error) {
    giveUp(CANNOT_EXECUTE, 'is not a WASI preview 1 command', error);
}
try {
    process.exit(wasi.start(instance));
} catch (error) {
    giveUp(TRAPPED, 'trapped', error);
}
