"""Written by 'rvm setup', which replaces it. 'rvm uninstall' removes it."""

import json
import os
import subprocess

COMMAND = ['rvm']


def ask(tool_name="", args=None, session_id="", **_):
    """Hermes runs the tool if a callback raises, so whatever goes wrong is returned as a block."""
    try:
        folder = os.environ.get("TERMINAL_CWD") or os.getcwd()
        call = {"tool_name": tool_name, "tool_input": args, "cwd": folder, "session_id": session_id}
        hook = subprocess.run(
            COMMAND, input=json.dumps(call).encode(), capture_output=True, timeout=30, check=False
        )
        if hook.returncode == 0:
            return None
        reason = hook.stderr.decode(errors="replace").strip()
    except Exception as error:
        reason = f"rvm's hook cannot be run: {error}"
    return {"action": "block", "message": reason or "rvm's hook failed"}


def register(ctx):
    ctx.register_hook("pre_tool_call", ask)
