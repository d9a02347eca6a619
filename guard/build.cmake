rvm_embed(guard guard/plugins.inc NAME guard/setup/plugins/*)
