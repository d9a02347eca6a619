// Written by 'rvm setup', which replaces it. 'rvm uninstall' removes it.
/* global ask */

export default {
    id: 'rvm',
    name: 'rvm',
    register(api) {
        api.on('before_tool_call', async ({ toolName, params }, context) => {
            const call = { tool_name: toolName, tool_input: params, cwd: context?.workspaceDir };
            const blockReason = await ask({ ...call, session_id: context?.sessionId });
            return blockReason ? { block: true, blockReason } : undefined;
        });
    },
};
