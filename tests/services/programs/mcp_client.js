// In a guest: the official client on `rvm-cap mcp SERVER`. Prints the tools, then makes each call.
// Usage: node mcp_client.js SERVER [TOOL JSON_ARGUMENTS]...
'use strict';

const {Client} = require('@modelcontextprotocol/sdk/client/index.js');
const {StdioClientTransport} = require('@modelcontextprotocol/sdk/client/stdio.js');
const {ListRootsRequestSchema} = require('@modelcontextprotocol/sdk/types.js');

async function main(server, ...calls) {
    const client = new Client({name: 'test', version: '1'}, {capabilities: {roots: {}}});
    client.setRequestHandler(ListRootsRequestSchema, () => ({roots: [{uri: 'file:///'}]}));
    await client.connect(new StdioClientTransport({command: 'rvm-cap', args: ['mcp', server]}));
    const {tools} = await client.listTools();
    console.log(tools.map((tool) => tool.name).sort().join(' '));
    while (calls.length) {
        const [name, text] = calls.splice(0, 2);
        const result = await client.callTool({name, arguments: JSON.parse(text)});
        console.log(result.isError ? 'error:' : 'ok:', JSON.stringify(result.content[0].text));
    }
    await client.close();
}

main(...process.argv.slice(2));
