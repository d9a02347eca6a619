"""Does a task with a model and tools. Usage: agent.py MODEL MCP_SERVER TASK"""

import itertools
import json
import os
import pathlib
import subprocess
import sys
import urllib.error
import urllib.request

WORKSPACE = pathlib.Path("/workspace")
WRITE_NOTE = {
    "name": "write_note",
    "description": "Writes a text file in the workspace",
    "parameters": {
        "type": "object",
        "properties": {"name": {"type": "string"}, "text": {"type": "string"}},
        "required": ["name", "text"],
    },
}


class McpServer:
    """A server that the host runs, reached through rvm-cap."""

    def __init__(self, name):
        self.ids = itertools.count(1)
        self.pipe = subprocess.Popen(["rvm-cap", "mcp", name], text=True,
                                     stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={},
                 clientInfo={"name": "chat-python", "version": "1"})
        self.send(method="notifications/initialized")

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.pipe.stdin, flush=True)

    def ask(self, method, **params):
        number = next(self.ids)
        self.send(id=number, method=method, params=params)
        for reply in map(json.loads, self.pipe.stdout):
            if reply.get("id") == number and "method" not in reply:
                # The model is told why a call failed, and may try something else.
                if "error" in reply and method != "tools/call":
                    sys.exit(f"{method}: {reply['error']['message']}")
                return reply.get("result", reply.get("error"))
        sys.exit("the MCP server has gone")


def deltas(body):
    """The pieces of the model's answer, as they come."""
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions",
                                     json.dumps(body).encode(),
                                     {"Content-Type": "application/json"})
    try:
        with urllib.request.urlopen(request) as reply:
            for line in reply:
                if line.startswith(b"data: {"):
                    yield from (choice["delta"] for choice in json.loads(line[6:])["choices"])
    except urllib.error.HTTPError as error:
        sys.exit(f"{error.code}: {error.read().decode()}")


def answer(model, messages, tools):
    text, calls = "", {}
    for delta in deltas({"model": model, "messages": messages, "tools": tools, "stream": True,
                         "stream_options": {"include_usage": True}}):
        text += delta.get("content") or ""
        print(delta.get("content") or "", end="", flush=True)
        for piece in delta.get("tool_calls") or []:
            call = calls.setdefault(piece["index"], {
                "id": piece.get("id"), "type": "function",
                "function": {"name": piece["function"].get("name"), "arguments": ""}})
            call["function"]["arguments"] += piece["function"].get("arguments") or ""
    return text, list(calls.values())


def use_tool(server, name, arguments):
    if name != WRITE_NOTE["name"]:
        return server.ask("tools/call", name=name, arguments=arguments)
    try:
        return {"written": (WORKSPACE / arguments["name"]).write_text(arguments["text"])}
    except OSError as error:
        return {"error": str(error)}


def main(model, server_name, task):
    server = McpServer(server_name)
    functions = [WRITE_NOTE] + [
        {"name": tool["name"], "description": tool.get("description", ""),
         "parameters": tool["inputSchema"]} for tool in server.ask("tools/list")["tools"]]
    tools = [{"type": "function", "function": function} for function in functions]
    messages = [{"role": "user", "content": task}]
    while True:
        text, calls = answer(model, messages, tools)
        if not calls:
            print()
            return
        messages.append({"role": "assistant", "content": text, "tool_calls": calls})
        for call in calls:
            function = call["function"]
            result = use_tool(server, function["name"], json.loads(function["arguments"] or "{}"))
            messages.append({"role": "tool", "tool_call_id": call["id"],
                             "content": json.dumps(result)})


main(*sys.argv[1:])
