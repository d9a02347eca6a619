// Writes that would make git, run later on the host, start a program of the agent's choosing.

// A .git file, link or folder points git at a configuration. HEAD, refs and objects make any folder
// a repository, which among the refs could have a configuration and hooks: see the next two rules.
@id("host-git.repository")
@why("it can make git run a program")
@safer("ask the user to make this change")
forbid (principal, action == Action::"fs.write", resource)
when {
    resource.host_name == ".git" ||
    (resource.name == "HEAD" && resource.kind != "folder" &&
     !(resource.host_path like "*/.git/*")) ||
    (resource.host_name == "objects" &&
     (resource.host_path like "*/.git/refs/*" || resource.host_path like "*/.git/logs/*"))
};

// Git writes FILE.lock and renames it to FILE. Branches may have any name, so refs are exempt.
@id("host-git.config")
@why("it can make git run a program")
@safer("ask the user to make this change")
forbid (principal, action == Action::"fs.write", resource)
when {
    (["config", "config.lock", "config.worktree", "config.worktree.lock"]
         .contains(resource.host_name) &&
     (resource.host_path like "*/.git/*" || resource.host_path like "*.git/config*" ||
      resource.host_path like "*/.config/git/*")) ||
    resource.host_name like ".gitconfig*" || resource.host_path like "*/etc/gitconfig"
}
unless { resource.host_path like "*/.git/refs/*" || resource.host_path like "*/.git/logs/refs/*" };

@id("host-git.hooks")
@why("it can make git run a program")
@safer("ask the user to make this change")
forbid (principal, action == Action::"fs.write", resource)
when {
    resource.host_path like "*.git/hooks" || resource.host_path like "*.git/hooks/*" ||
    resource.host_path like "*/.git/*/hooks" || resource.host_path like "*/.git/*/hooks/*"
}
unless { resource.host_path like "*/.git/refs/*" || resource.host_path like "*/.git/logs/refs/*" };

// Where core.hooksPath and the common hook runners look.
@id("host-git.hook-runners")
@why("it can make git run a program")
@safer("ask the user to make this change")
forbid (principal, action == Action::"fs.write", resource)
when {
    resource.host_path like "*/.githooks/*" || resource.host_path like "*/.husky/*" ||
    [".githooks", ".husky", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml",
     "lefthook-local.yml"].contains(resource.host_name)
};

// Files and links that send git to another folder.
@id("host-git.redirect")
@why("it can make git run a program")
@safer("ask the user to make this change")
forbid (principal, action == Action::"fs.write", resource)
when {
    (["commondir", "gitdir", "alternates", "http-alternates"].contains(resource.host_name) &&
     resource.host_path like "*.git/*") ||
    (resource.kind == "symlink" &&
     (resource.host_path like "*/.git/*" || resource.host_name == ".config" ||
      resource.host_path like "*/.config/git"))
};
