rvm_embed(policy policy/packs.inc NAME_WE policy/packs/*.cedar)
