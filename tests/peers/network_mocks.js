// Loopback servers for the tunnel's tests. Prints their ports as JSON, and logs what reaches them.
// Usage: node network_mocks.js KEY CERTIFICATE LOG
'use strict';

const { createHash } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const https = require('node:https');
const net = require('node:net');

const LOOPBACK = '127.0.0.1';
const WEBSOCKET_GUID = '258EAFA5-E914-47DA-95CA-C5AB0DC85B11';
const [keyFile, certificateFile, logFile] = process.argv.slice(2);

const log = (line) => fs.appendFileSync(logFile, `${line}\n`);
const greet = (request, response) => response.end(`hello ${request.url}\n`);

// Echoes one short frame (RFC 6455, 5.2).
function echoFrame(request, socket) {
    const accept = createHash('sha1')
        .update(request.headers['sec-websocket-key'] + WEBSOCKET_GUID)
        .digest('base64');
    socket.write(
        'HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n' +
            `Sec-WebSocket-Accept: ${accept}\r\n\r\n`,
    );
    socket.once('data', (frame) => {
        const text = frame.subarray(6).map((byte, i) => byte ^ frame[2 + (i % 4)]);
        socket.end(Buffer.concat([Buffer.from([frame[0], text.length]), text]));
    });
}

// Whatever the host, it dials the same port on loopback.
function connectThrough(request, client) {
    const credentials = Buffer.from(request.headers['proxy-authorization'].split(' ')[1], 'base64');
    log(`CONNECT ${request.url} as ${credentials}`);
    const server = net.connect(Number(request.url.split(':').pop()), LOOPBACK, () => {
        client.write('HTTP/1.1 200 Connection established\r\n\r\n');
        client.pipe(server).pipe(client);
    });
    server.on('error', () => client.destroy());
    client.on('error', () => server.destroy());
}

// No client offers a share of this group at first, so TLS 1.3 always takes a retry.
const tlsOptions = {
    key: fs.readFileSync(keyFile),
    cert: fs.readFileSync(certificateFile),
    ecdhCurve: 'P-384',
    SNICallback(name, proceed) {
        log(`hello for ${name}`);
        proceed(null, null);
    },
};

async function main() {
    const servers = {
        plain: http.createServer(greet).on('upgrade', echoFrame),
        secure: https.createServer(tlsOptions, greet),
        proxy: http.createServer().on('connect', connectThrough),
    };
    const ports = {};
    for (const [name, server] of Object.entries(servers)) {
        await once(server.listen(0, LOOPBACK), 'listening');
        ports[name] = server.address().port;
    }
    console.log(JSON.stringify(ports));
}

main();
