// A file with another name may be a secret, or lie outside the grant, under that name.
// A folder's count of links only says how many folders it holds.

@id("hard-links.shared")
@why("its other name may be a secret's")
@safer("work on a copy")
forbid (principal, action in [Action::"fs.read", Action::"fs.write"], resource)
when { resource.links > 1 && resource.kind == "file" };
