// Written by 'rvm setup', which replaces it. 'rvm uninstall' removes it.
/* global ask */

export default function (pi) {
    pi.on('tool_call', async ({ toolName, input }, { cwd }) => {
        const reason = await ask({ tool_name: toolName, tool_input: input, cwd });
        return reason ? { block: true, reason } : undefined;
    });
}
