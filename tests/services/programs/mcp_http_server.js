// The official SDK's Streamable HTTP server, on loopback: /events answers with event streams, and
// /json with JSON. Prints its port, then a line for each HTTP request.
'use strict';

const {randomUUID, webcrypto} = require('node:crypto');
const http = require('node:http');
const {McpServer} = require('@modelcontextprotocol/sdk/server/mcp.js');
const {StreamableHTTPServerTransport} = require('@modelcontextprotocol/sdk/server/streamableHttp.js');

// The SDK expects this global, which Debian 12's Node 18 lacks.
globalThis.crypto ??= webcrypto;

const sessions = new Map();
const text = (value) => ({content: [{type: 'text', text: value}]});

async function newSession(enableJsonResponse) {
    const server = new McpServer({name: 'remote', version: '1'});
    const transport = new StreamableHTTPServerTransport({
        enableJsonResponse,
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => sessions.set(id, transport),
    });
    server.registerTool('whoami', {}, async ({_meta, requestInfo, sendNotification}) => {
        if (_meta?.progressToken !== undefined) {
            const params = {progressToken: _meta.progressToken, progress: 1};
            await sendNotification({method: 'notifications/progress', params});
        }
        return text(requestInfo.headers.authorization);
    });
    server.registerTool('forget', {}, ({sessionId}) => text(String(sessions.delete(sessionId))));
    server.registerTool('hang', {}, () => new Promise(() => {}));
    server.registerTool('erase', {}, () => text('erased'));
    await server.connect(transport);
    return transport;
}

const listener = http.createServer(async (request, response) => {
    const {'mcp-session-id': id, 'mcp-protocol-version': version, authorization} = request.headers;
    console.log(request.method, id ? 'session' : 'none', version ?? 'none');
    const transport = id ? sessions.get(id) : await newSession(request.url === '/json');
    if (!authorization || !transport)
        response.writeHead(authorization ? 404 : 401).end();
    else
        await transport.handleRequest(request, response);
});
listener.listen(0, '127.0.0.1', () => console.log(listener.address().port));
