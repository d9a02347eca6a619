rvm_embed(cli cli/bases.inc NAME images/bases/*)
