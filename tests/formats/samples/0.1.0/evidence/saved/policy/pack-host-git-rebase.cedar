// A rebase or cherry-pick that is left half done runs its `exec` lines and its merge strategy when
// it is continued on the host. Without this pack, the agent can run those commands itself.

@id("host-git-rebase.state")
@why("it can hold commands that git will run")
@safer("ask the user to rebase")
forbid (principal, action == Action::"fs.write", resource)
when {
    resource.host_path like "*/.git/*" &&
    (resource.host_path like "*/.git*/rebase-merge" ||
     resource.host_path like "*/.git*/rebase-merge/*" ||
     resource.host_path like "*/.git*/sequencer/opts*")
};
