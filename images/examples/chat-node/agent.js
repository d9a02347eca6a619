// Does a task with a model and tools. Usage: agent.js MODEL MCP_SERVER TASK
'use strict';
const { spawn } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const readline = require('node:readline');
const { Readable } = require('node:stream');

const WORKSPACE = '/workspace';
const WRITE_NOTE = {
    name: 'write_note',
    description: 'Writes a text file in the workspace',
    parameters: {
        type: 'object',
        properties: { name: { type: 'string' }, text: { type: 'string' } },
        required: ['name', 'text'],
    },
};

// A server that the host runs, reached through rvm-cap.
async function openMcpServer(name) {
    const pipe = spawn('rvm-cap', ['mcp', name], { stdio: ['pipe', 'pipe', 'inherit'] });
    const lines = readline.createInterface(pipe.stdout)[Symbol.asyncIterator]();
    const send = (message) => pipe.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
    let id = 0;
    async function ask(method, params = {}) {
        send({ id: ++id, method, params });
        for (let line = await lines.next(); !line.done; line = await lines.next()) {
            const reply = JSON.parse(line.value);
            if (reply.id !== id || reply.method) continue;
            // The model is told why a call failed, and may try something else.
            if (reply.error && method !== 'tools/call') throw new Error(`${method}: ${reply.error.message}`);
            return reply.result ?? reply.error;
        }
        throw new Error('the MCP server has gone');
    }
    const clientInfo = { name: 'chat-node', version: '1' };
    await ask('initialize', { protocolVersion: '2025-06-18', capabilities: {}, clientInfo });
    send({ method: 'notifications/initialized' });
    return { ask, close: () => pipe.kill() };
}

// The pieces of the model's answer, as they come.
async function* deltas(body) {
    const reply = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify(body),
    });
    if (!reply.ok) throw new Error(`${reply.status}: ${await reply.text()}`);
    for await (const line of readline.createInterface(Readable.fromWeb(reply.body))) {
        if (line.startsWith('data: {')) yield* JSON.parse(line.slice(6)).choices.map((c) => c.delta);
    }
}

async function answer(model, messages, tools) {
    const body = { model, messages, tools, stream: true, stream_options: { include_usage: true } };
    const calls = [];
    let text = '';
    for await (const delta of deltas(body)) {
        text += delta.content ?? '';
        process.stdout.write(delta.content ?? '');
        for (const { index, id, function: piece } of delta.tool_calls ?? []) {
            calls[index] ??= { id, type: 'function', function: { name: piece.name, arguments: '' } };
            calls[index].function.arguments += piece.arguments ?? '';
        }
    }
    return { text, calls };
}

async function useTool(server, name, args) {
    if (name !== WRITE_NOTE.name) return server.ask('tools/call', { name, arguments: args });
    try {
        fs.writeFileSync(path.join(WORKSPACE, args.name), args.text);
        return { written: args.text.length };
    } catch (error) {
        return { error: error.message };
    }
}

async function main(model, serverName, task) {
    const server = await openMcpServer(serverName);
    const offered = (await server.ask('tools/list')).tools.map(
        ({ name, description, inputSchema }) => ({ name, description, parameters: inputSchema }));
    const tools = [WRITE_NOTE, ...offered].map((each) => ({ type: 'function', function: each }));
    const messages = [{ role: 'user', content: task }];
    for (;;) {
        const { text, calls } = await answer(model, messages, tools);
        if (calls.length === 0) break;
        messages.push({ role: 'assistant', content: text, tool_calls: calls });
        for (const { id, function: call } of calls) {
            const result = await useTool(server, call.name, JSON.parse(call.arguments || '{}'));
            messages.push({ role: 'tool', tool_call_id: id, content: JSON.stringify(result) });
        }
    }
    console.log();
    server.close();
}

main(...process.argv.slice(2)).catch((error) => {
    console.error(error.message);
    process.exit(1);
});
