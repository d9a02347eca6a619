# Written by 'rvm setup', which replaces it. 'rvm uninstall' removes it.
name: rvm
version: "1"
description: Asks rvm before each tool call.
provides_hooks:
  - pre_tool_call
