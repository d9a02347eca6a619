rvm_embed(cli cli/bases.inc NAME images/bases/*)
rvm_embed(cli cli/agents.inc NAME images/agents/*)
rvm_embed(cli cli/schema.inc NAME policy/rvm.cedarschema)
rvm_embed(cli cli/page.inc NAME cli/page.css)
