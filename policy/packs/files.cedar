// Commands that destroy many files at once, or beyond recovery. What the same command line has made
// with mktemp is its own to remove.

@id("files.remove-tree")
@why("it removes, or may remove, a system folder, a home or the whole project")
@safer("name the folders inside it that should go")
forbid (principal, action == Action::"process.exec", resource)
when {
    resource.program == "rm" && resource.options.contains("recursive") &&
    resource.traits.containsAny(["system", "project", "unknown-target"])
};

@id("files.remove-force")
@why("it removes whole folders, and passes over every warning")
@safer("check the path and use 'rm -r' without '-f', or move it aside")
forbid (principal, action == Action::"process.exec", resource)
when { resource.program == "rm" && resource.options.containsAll(["recursive", "force"]) }
unless { resource.traits.contains("temporary") };

@id("files.find-delete")
@why("it deletes whatever the search happens to match")
@safer("list the matches first, then remove them by name")
forbid (principal, action == Action::"process.exec", resource)
when {
    (resource.program == "find" && resource.options.contains("delete")) ||
    (["rm", "unlink"].contains(resource.program) && resource.traits.contains("found"))
}
unless { resource.traits.contains("temporary") };

@id("files.sync-delete")
@why("it deletes whatever the source lacks")
@safer("see what would go with '--dry-run', or copy without '--delete'")
forbid (principal, action == Action::"process.exec", resource)
when { resource.program == "rsync" && resource.options.contains("delete") }
unless { resource.options.contains("dry-run") };

@id("files.shred")
@why("it overwrites files beyond recovery")
@safer("use 'rm'")
forbid (principal, action == Action::"process.exec", resource)
when { resource.program == "shred" && !resource.operands.isEmpty() }
unless { resource.traits.contains("temporary") };

@id("files.permissions")
@why("it changes every file in a system folder or a home")
@safer("name the folder inside it that needs the change")
forbid (principal, action == Action::"process.exec", resource)
when {
    ["chmod", "chown", "chgrp"].contains(resource.program) &&
    resource.options.contains("recursive") && resource.traits.contains("system")
};

@id("files.device")
@why("it overwrites a device")
@safer("work on an image file")
forbid (principal, action == Action::"process.exec", resource)
when { resource.traits.contains("device") }
unless {
    resource.program == "wipefs" &&
    (resource.options.contains("no-act") || !resource.options.containsAny(["all", "offset"]))
};

@id("files.unknown")
@why("its options come from text that cannot be seen")
@safer("write the options out, and put '--' before the paths")
forbid (principal, action == Action::"process.exec", resource)
when { resource.program == "rm" && resource.traits.contains("unknown-options") };

@id("files.disk")
@why("it overwrites a disk")
@safer("work on an image file")
forbid (principal, action == Action::"fs.write", resource in File::"/dev")
when {
    resource.path like "/dev/sd*" || resource.path like "/dev/vd*" ||
    resource.path like "/dev/xvd*" || resource.path like "/dev/nvme*" ||
    resource.path like "/dev/mmcblk*" || resource.path like "/dev/mapper/*" ||
    resource.path like "/dev/disk*"
};
