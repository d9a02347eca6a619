// Git commands that destroy work of which git keeps no other copy.

@id("git.reset-hard")
@why("it discards every uncommitted change")
@safer("run 'git stash' first, or use 'git reset --keep' or '--soft'")
forbid (principal, action == Action::"process.exec", resource)
when {
    resource.program == "git" && resource.subcommand == "reset" &&
    resource.options.contains("hard")
};

@id("git.reset-merge")
@why("it discards staged changes")
@safer("use 'git merge --abort', or 'git reset --keep'")
forbid (principal, action == Action::"process.exec", resource)
when {
    resource.program == "git" && resource.subcommand == "reset" &&
    resource.options.contains("merge")
};

// Choosing one side is how a conflict is resolved.
@id("git.checkout-paths")
@why("it discards the uncommitted changes to those files")
@safer("set them aside with 'git stash push -- PATH'; change branches with 'git switch'")
forbid (principal, action == Action::"process.exec", resource)
when {
    resource.program == "git" && resource.subcommand == "checkout" &&
    resource.traits.contains("paths")
}
unless { resource.options.containsAny(["ours", "theirs", "patch"]) };

@id("git.checkout-force")
@why("it overwrites uncommitted changes")
@safer("run 'git stash' first, and leave out the force")
forbid (principal, action == Action::"process.exec", resource)
when {
    resource.program == "git" &&
    ((["checkout", "switch", "checkout-index"].contains(resource.subcommand) &&
      resource.options.containsAny(["force", "discard-changes"])) ||
     (resource.subcommand == "read-tree" && resource.options.containsAll(["reset", "u"])))
};

@id("git.restore")
@why("it discards the uncommitted changes to those files")
@safer("set them aside with 'git stash push -- PATH'; to unstage, use '--staged' alone")
forbid (principal, action == Action::"process.exec", resource)
when {
    resource.program == "git" && resource.subcommand == "restore" &&
    (resource.options.contains("worktree") || !resource.options.contains("staged"))
}
unless { resource.options.containsAny(["ours", "theirs", "patch", "help", "h"]) };

@id("git.clean-force")
@why("it deletes untracked files")
@safer("list them with 'git clean -n' and remove those you mean, or use 'git stash -u'")
forbid (principal, action == Action::"process.exec", resource)
when {
    resource.program == "git" && resource.subcommand == "clean" &&
    resource.options.contains("force")
}
unless { resource.options.contains("dry-run") };

@id("git.push-force")
@why("it can drop other people's commits from the remote")
@safer("use 'git push --force-with-lease', with no '+' before the branch")
forbid (principal, action == Action::"process.exec", resource)
when {
    resource.program == "git" && resource.subcommand == "push" &&
    (resource.options.containsAny(["force", "mirror"]) ||
     resource.traits.contains("forced-refspec"))
}
unless { resource.options.contains("dry-run") };

@id("git.stash-clear")
@why("it drops every stash")
@safer("look at 'git stash list', and drop one at a time")
forbid (principal, action == Action::"process.exec", resource)
when { resource.program == "git" && resource.subcommand == "stash clear" };

@id("git.remove-force")
@why("it deletes files that have uncommitted changes")
@safer("commit or stash them, and leave out the force")
forbid (principal, action == Action::"process.exec", resource)
when {
    resource.program == "git" &&
    ["rm", "worktree remove", "submodule deinit"].contains(resource.subcommand) &&
    resource.options.contains("force")
}
unless { resource.options.containsAny(["cached", "dry-run"]) };

@id("git.reflog-expire")
@why("it removes the record by which lost commits are found")
@safer("leave it to 'git gc'")
forbid (principal, action == Action::"process.exec", resource)
when { resource.program == "git" && resource.subcommand == "reflog expire" }
unless { resource.options.contains("dry-run") };

@id("git.unknown")
@why("what git would do depends on text that cannot be seen")
@safer("write the subcommand and its options out; give a reset '--soft' or '--mixed'")
forbid (principal, action == Action::"process.exec", resource)
when {
    resource.program == "git" &&
    (resource.traits.contains("unknown-subcommand") ||
     (resource.traits.contains("unknown-options") &&
      ["reset", "checkout", "switch", "clean", "push"].contains(resource.subcommand) &&
      !resource.options.containsAny(["soft", "mixed", "keep", "dry-run"])))
};
