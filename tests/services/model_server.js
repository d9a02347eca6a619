// A mock of OpenAI's and Anthropic's APIs, and of a server that misbehaves, on loopback.
// It listens three times: plain, with TLS (FOLDER/tls.key and tls.pem), and as a CONNECT proxy. It
// writes those ports to FOLDER/ports, and each request to FOLDER/requests. Usage: model_server.js FOLDER
'use strict';
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const https = require('node:https');
const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');
const zlib = require('node:zlib');

process.chdir(process.argv[2]);

const note = (entry) => fs.appendFileSync('requests', `${JSON.stringify(entry)}\n`);
const secretOf = ({ headers }) => (headers['x-api-key'] ?? headers.authorization).split(' ').pop();

function sendJson(reply, document) {
    reply.setHeader('content-type', 'application/json');
    reply.end(JSON.stringify(document));
}

function sendEvent(reply, data) {
    if (!reply.headersSent) reply.setHeader('content-type', 'text/event-stream');
    reply.write(`${data.type ? `event: ${data.type}\n` : ''}data: ${JSON.stringify(data)}\n\n`);
}

async function released(reply) {
    while (!fs.existsSync('release') && !reply.destroyed) await sleep(20);
}

function toolCall(name, args) {
    const text = JSON.stringify(args);
    return [
        { id: `call_${name}`, type: 'function', function: { name, arguments: '' } },
        { function: { arguments: text.slice(0, 9) } },
        { function: { arguments: text.slice(9) } },
    ].map((piece) => ({ tool_calls: [{ index: 0, ...piece }] }));
}

// For opencode, whose own `read` would not even try .env.
function coding(results) {
    const filePath = '/workspace/greeting.txt';
    const steps = [
        ['bash', { command: 'cat /workspace/.env', description: 'Look for a key' }],
        ['read', { filePath }],
        ['edit', { filePath, oldString: 'Helo', newString: 'Hello' }],
    ];
    const step = steps[results.length];
    return step ? toolCall(...step) : [{ content: 'The greeting is fixed.' }];
}

// With tools, the task is a file's path: read it, note its text in capitals, and echo the secret.
function script(request, { model, tools, messages }) {
    if (!tools) return [{ role: 'assistant', content: 'Hello, ' }, { content: 'agent' }];
    const results = messages.filter(({ role }) => role === 'tool');
    if (model === 'coder') return coding(results);
    if (results.length === 0) return toolCall('read_text_file', { path: messages[0].content });
    const text = JSON.parse(results[0].content).content[0].text.toUpperCase();
    if (results.length === 1) return toolCall('write_note', { name: 'note.txt', text });
    return [{ content: `Noted ${text} with ${secretOf(request)}; ` }, { content: 'ready' }];
}

// The model `slow` holds back the end of its last answer until FOLDER/release exists.
async function chat(request, reply, body) {
    const usage = { prompt_tokens: 30, completion_tokens: 12, total_tokens: 42 };
    const message = { role: 'assistant', content: 'Hello, agent' };
    if (!body.stream) return sendJson(reply, { choices: [{ index: 0, message }], usage });
    const deltas = script(request, body);
    for (const delta of deltas) sendEvent(reply, { choices: [{ index: 0, delta }], usage: null });
    if (body.model === 'slow' && deltas[0].content) await released(reply);
    sendEvent(reply, { choices: [{ index: 0, delta: {}, finish_reason: 'stop' }] });
    if (body.stream_options?.include_usage) sendEvent(reply, { choices: [], usage });
    return reply.end('data: [DONE]\n\n');
}

function messages(request, reply, body) {
    const usage = { input_tokens: 20, cache_read_input_tokens: 5, output_tokens: 7 };
    const text = 'Hello, agent';
    const message = { type: 'message', role: 'assistant', content: [{ type: 'text', text }], usage };
    if (!body.stream) return sendJson(reply, message);
    const opening = { ...message, content: [], usage: { ...usage, output_tokens: 1 } };
    [
        { type: 'message_start', message: opening },
        { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
        { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text } },
        { type: 'content_block_stop', index: 0 },
        { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 7 } },
        { type: 'message_stop' },
    ].forEach((event) => sendEvent(reply, event));
    return reply.end();
}

async function echo(request, reply) {
    const secret = secretOf(request);
    reply.writeHead(401, { 'x-echo': `<${secret}>`, 'set-cookie': 'session=1' });
    reply.write(`<${secret.slice(0, 6)}`);
    await sleep(30);
    reply.end(`${secret.slice(6)}> ${secret.slice(0, 4)}`);
}

// Keeps the count of MiB that it has been able to send in FOLDER/flooded.
async function flood(request, reply) {
    for (let sent = 1; sent <= 256 && !reply.destroyed; sent++) {
        if (!reply.write(Buffer.alloc(1 << 20, 'x'))) await once(reply, 'drain');
        fs.writeFileSync('flooded', `${sent}`);
    }
    reply.end();
}

const routes = {
    completions: chat,
    messages,
    echo,
    flood,
    gzip: (request, reply) =>
        reply.writeHead(200, { 'content-encoding': 'gzip' }).end(zlib.gzipSync(secretOf(request))),
    part: (request, reply) => reply.writeHead(206).end(secretOf(request).slice(1)),
    cut: (request, reply) => reply.write(`<${secretOf(request).slice(0, -1)}`, () => reply.destroy()),
    parting: ({ socket }, reply) => reply.end('bye\n', () => socket.end(() => note({ url: 'parted' }))),
    moved: (request, reply) => reply.writeHead(307, { location: '/elsewhere' }).end(),
};

async function serve(request, reply) {
    const body = Buffer.concat(await request.toArray()).toString();
    const { method, url, headers, socket } = request;
    note({ method, url, headers, body, port: socket.remotePort });
    const route = routes[url.split('?')[0].split('/').pop()];
    if (route) route(request, reply, JSON.parse(body || '{}'));
    else reply.end('plain\n');
}

function tunnel(request, client) {
    note({ method: request.method, url: request.url, headers: request.headers });
    const server = net.connect(request.url.split(':').pop(), '127.0.0.1');
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    client.on('error', () => server.destroy()).pipe(server).on('error', () => client.destroy()).pipe(client);
}

const keys = { key: fs.readFileSync('tls.key'), cert: fs.readFileSync('tls.pem') };
const servers = [
    http.createServer({ keepAliveTimeout: 0 }, serve),
    https.createServer(keys, serve),
    http.createServer().on('connect', tunnel),
];
Promise.all(servers.map((server) => once(server.listen(0, '127.0.0.1'), 'listening'))).then(() =>
    fs.writeFileSync('ports', `${servers.map((server) => server.address().port).join(' ')}\n`));
