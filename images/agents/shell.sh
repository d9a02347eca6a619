#!/bin/sh
# Starts the command that it is given, or the base's shell, with the options that it is given.
case ${1--} in
-*) exec "$(command -v bash || echo /bin/sh)" "$@" ;;
*) exec "$@" ;;
esac
