#!/bin/sh
# Starts opencode on the models that are granted. Its providers `anthropic` and `openai` lead to
# them, and `rvm` serves any model that --model rvm/NAME names, over the chat completions API.

# Prints the NAME of --model rvm/NAME as the text of a JSON string.
named_model() {
    previous=
    for argument; do
        case $previous=$argument in
        -m=rvm/* | --model=rvm/* | *=--model=rvm/*) printf %s "${argument#*rvm/}" && break ;;
        esac
        previous=$argument
    done | sed 's/[\\"]/\\&/g'
}

providers=
enabled=
# provide NAME JSON
provide() {
    providers="$providers${providers:+,}\"$1\": $2"
    enabled="$enabled${enabled:+,}\"$1\""
}

if [ -n "${ANTHROPIC_BASE_URL-}" ]; then
    provide anthropic "{\"options\": {\"baseURL\": \"$ANTHROPIC_BASE_URL/v1\"}}"
fi
if [ -n "${OPENAI_BASE_URL-}" ]; then
    options="\"options\": {\"baseURL\": \"$OPENAI_BASE_URL\", \"apiKey\": \"{env:OPENAI_API_KEY}\"}"
    model=$(named_model "$@")
    provide openai "{$options}"
    provide rvm "{$options, \"npm\": \"@ai-sdk/openai-compatible\",
                  \"models\": {${model:+\"$model\": {\}}}}"
fi
if [ -z "$providers" ]; then
    echo "opencode has no model: name one in --config, and pass --grant model=NAME" >&2
fi

config=$(printf '{"provider": {%s}, "enabled_providers": [%s]}' "$providers" "$enabled")
export OPENCODE_CONFIG_CONTENT="${OPENCODE_CONFIG_CONTENT-$config}"
# These would only be refused, unless the operator grants their hosts and sets them to 0.
export OPENCODE_DISABLE_AUTOUPDATE="${OPENCODE_DISABLE_AUTOUPDATE-1}"
export OPENCODE_DISABLE_MODELS_FETCH="${OPENCODE_DISABLE_MODELS_FETCH-1}"
export OPENCODE_DISABLE_LSP_DOWNLOAD="${OPENCODE_DISABLE_LSP_DOWNLOAD-1}"

# Or it would ask npm for the package that plug-ins import, into a folder that has no plug-in.
settings=${XDG_CONFIG_HOME:-$HOME/.config}/opencode
if [ ! -e "$settings" ] && mkdir -p "$settings/node_modules"; then
    echo '{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}' \
        >"$settings/package-lock.json"
fi
exec /opt/opencode/bin/opencode "$@"
