// Runs an agent beside a mock model, which has it call its shell tool once for each of COMMANDS
// (a JSON array). It speaks Anthropic's Messages, and OpenAI's Responses and Chat Completions.
// What the tool answered goes to RESULTS. Usage: model.js PORT COMMANDS RESULTS PROGRAM ARG...
'use strict';
const { spawn } = require('node:child_process');
const fs = require('node:fs');
const http = require('node:http');

const [port, commands, resultsFile, program, ...words] = process.argv.slice(2);
const usage = { input_tokens: 1, output_tokens: 1, total_tokens: 2 };

// A request with no tools is an agent's own errand, such as finding a title.
function nextCall(tools, results) {
    if (!tools?.length) return null;
    fs.writeFileSync(resultsFile, JSON.stringify(results));
    const command = JSON.parse(commands)[results.length];
    return command && { id: `call_${results.length}`, command };
}

function messages(body) {
    const results = body.messages.flatMap(({ content }) => content).filter(({ type }) => type === 'tool_result');
    const call = nextCall(body.tools, results);
    const block = call ? { type: 'tool_use', id: call.id, name: 'Bash', input: {} } : { type: 'text', text: '' };
    const delta = call
        ? { type: 'input_json_delta', partial_json: JSON.stringify({ command: call.command }) }
        : { type: 'text_delta', text: 'Done.' };
    const message = { id: `m${results.length}`, type: 'message', role: 'assistant', model: body.model, content: [], usage };
    return [
        { type: 'message_start', message },
        { type: 'content_block_start', index: 0, content_block: block },
        { type: 'content_block_delta', index: 0, delta },
        { type: 'content_block_stop', index: 0 },
        { type: 'message_delta', delta: { stop_reason: call ? 'tool_use' : 'end_turn' }, usage },
        { type: 'message_stop' },
    ];
}

function responses(body) {
    const call = nextCall(body.tools, body.input.filter(({ type }) => type === 'function_call_output'));
    const item = call
        ? { type: 'function_call', call_id: call.id, name: 'exec_command', arguments: JSON.stringify({ cmd: call.command }) }
        : { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Done.' }] };
    return [
        { type: 'response.created', response: { id: 'r' } },
        { type: 'response.output_item.done', item },
        { type: 'response.completed', response: { id: 'r', usage } },
    ];
}

function completions(body) {
    const call = nextCall(body.tools, body.messages.filter(({ role }) => role === 'tool'));
    const input = JSON.stringify({ command: call?.command, description: 'A step' });
    const delta = call
        ? { tool_calls: [{ index: 0, id: call.id, type: 'function', function: { name: 'bash', arguments: input } }] }
        : { content: 'Done.' };
    return [
        { choices: [{ index: 0, delta }] },
        { choices: [{ index: 0, delta: {}, finish_reason: call ? 'tool_calls' : 'stop' }] },
    ];
}

async function serve(request, reply) {
    const body = Buffer.concat(await request.toArray()).toString();
    const route = { messages, responses, completions }[request.url.split('?')[0].split('/').pop()];
    if (!route || !body) return reply.writeHead(404).end();
    reply.setHeader('content-type', 'text/event-stream');
    for (const event of route(JSON.parse(body)))
        reply.write(`${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`);
    return reply.end();
}

http.createServer(serve).listen(port, '127.0.0.1', () => {
    spawn(program, words, { stdio: ['ignore', 'inherit', 'inherit'] }).on('exit', (status) => process.exit(status ?? 1));
});
