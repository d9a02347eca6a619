// Workers, child processes and the event loop. Prints nothing that differs between runs.
'use strict';

const childProcess = require('child_process');
const crypto = require('crypto');
const { once } = require('events');
const fs = require('fs');
const http = require('http');
const { promisify } = require('util');
const { Worker, isMainThread, workerData } = require('worker_threads');
const zlib = require('zlib');

async function workers() {
    const counter = new Int32Array(new SharedArrayBuffer(4));
    const started = [1, 2].map(() => new Worker(__filename, { workerData: counter }));
    console.log(await Promise.all(started.map((worker) => once(worker, 'exit'))), counter[0]);
}

async function children() {
    console.log(childProcess.execSync('sort -r', { input: 'a\nb\n' }).toString());
    const sleeper = childProcess.spawn('sleep', ['100']);
    sleeper.kill();
    console.log(await once(sleeper, 'exit'));
    console.log(childProcess.spawnSync('absent').error.code);
    const forked = childProcess.fork(__filename, ['echo']);
    forked.send({ ping: 1 });
    console.log((await once(forked, 'message'))[0], await once(forked, 'exit'));
}

async function threadPool() {
    await fs.promises.writeFile('/tmp/packed', await promisify(zlib.gzip)('abc'.repeat(100000)));
    const text = zlib.gunzipSync(await fs.promises.readFile('/tmp/packed'));
    console.log((await promisify(crypto.pbkdf2)(text, 'salt', 100, 8, 'sha256')).toString('hex'));
}

async function loopback() {
    const server = http.createServer((request, response) => response.end(request.url));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const [response] = await once(http.get(`http://127.0.0.1:${server.address().port}/p`), 'response');
    console.log(response.statusCode, String((await once(response, 'data'))[0]));
    server.close();
}

async function main() {
    await workers();
    await children();
    await threadPool();
    await loopback();
    // V8 reserves gigabytes of address space for each WebAssembly memory.
    console.log(new WebAssembly.Memory({ initial: 1 }).grow(10));
    process.exitCode = 5;
}

if (!isMainThread) {
    for (let i = 0; i < 100000; i++) Atomics.add(workerData, 0, 1);
} else if (process.argv[2] === 'echo') {
    process.once('message', (message) => process.send(message, () => process.disconnect()));
} else {
    main();
}
