import { spawn } from 'node:child_process';

const [program, ...words] = ['rvm'];

// Resolves to the reason for refusing the call, or to null. Whatever goes wrong is a refusal.
export function ask(call) {
    return new Promise((resolve) => {
        const hook = spawn(program, words, { stdio: ['pipe', 'ignore', 'pipe'], timeout: 30000 });
        let reason = '';
        hook.stderr.setEncoding('utf8').on('data', (text) => (reason += text));
        hook.on('error', (error) => resolve(`rvm's hook cannot be run: ${error.message}`));
        hook.on('close', (status) => resolve(status === 0 ? null : reason.trim() || "rvm's hook failed"));
        hook.stdin.on('error', () => {}).end(JSON.stringify(call));
    });
}
