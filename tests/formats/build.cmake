# Never built: it puts the samples' agent in compile_commands.json.
add_library(formats-agent OBJECT EXCLUDE_FROM_ALL tests/formats/programs/agent.c)
