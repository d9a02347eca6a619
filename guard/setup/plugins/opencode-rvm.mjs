// Written by 'rvm setup', which replaces it. 'rvm uninstall' removes it.
/* global ask */

export const Rvm = async ({ directory }) => ({
    'tool.execute.before': async ({ tool, sessionID }, { args }) => {
        const reason = await ask({ tool_name: tool, tool_input: args, cwd: directory, session_id: sessionID });
        if (reason) throw new Error(reason);
    },
});
