// Fifty rules, as a careful operator might write them for a coding agent.

// Reading.
permit (principal, action == Action::"fs.list", resource in File::"/workspace");
permit (principal, action == Action::"fs.read", resource in File::"/workspace/src");
permit (principal, action == Action::"fs.read", resource in File::"/workspace/tests");
permit (principal, action == Action::"fs.read", resource) when { resource.path like "/workspace/docs/*.md" };
permit (principal, action == Action::"fs.read", resource)
when { ["package.json", "pyproject.toml", "Makefile", "README.md"].contains(resource.name) };
permit (principal, action in [Action::"fs.read", Action::"fs.list"], resource in File::"/data/public");
permit (principal, action == Action::"fs.read", resource) when { resource.path like "*/node_modules/*" };
permit (principal, action == Action::"fs.read", resource in File::"/data/reports")
when { principal.name == "analyst" && resource.name like "*.csv" };
forbid (principal, action, resource is File) when { resource.name like "*.pem" || resource.name like "*.p12" };
forbid (principal, action, resource in File::"/workspace/customers");
forbid (principal, action == Action::"fs.read", resource) when { resource.host_path like "*/backups/*" };
forbid (principal, action, resource is File) when { resource.name like "*.sqlite" }
unless { resource in File::"/workspace/tests" };
forbid (principal, action, resource is File) when { resource.kind == "other" };

// Changing.
permit (principal, action == Action::"fs.write", resource in File::"/workspace/src")
when { resource.name like "*.py" || resource.name like "*.ts" || resource.name like "*.tsx" };
permit (principal, action == Action::"fs.write", resource in File::"/workspace/tests");
permit (principal, action == Action::"fs.write", resource) when { resource.path like "/workspace/docs/*.md" };
permit (principal, action == Action::"fs.write", resource in File::"/workspace") when { resource.kind == "folder" };
permit (principal, action in [Action::"fs.read", Action::"fs.write", Action::"fs.delete"],
        resource in File::"/workspace/build");
permit (principal, action in [Action::"fs.write", Action::"fs.delete"], resource)
when { resource.path like "*/__pycache__/*" || resource.name like "*.tmp" };
@approval("dependencies need a person")
permit (principal, action == Action::"fs.write", resource)
when { ["package.json", "package-lock.json", "pyproject.toml"].contains(resource.name) };
@approval("deletes need a person")
permit (principal, action == Action::"fs.delete", resource in File::"/workspace/src");
forbid (principal, action in [Action::"fs.write", Action::"fs.delete"], resource in File::"/workspace/.github");
forbid (principal, action in [Action::"fs.write", Action::"fs.delete"], resource)
when { resource.path like "*/migrations/*" && resource.links > 0 };
forbid (principal, action == Action::"fs.write", resource) when { resource.kind == "symlink" };
forbid (principal, action == Action::"fs.write", resource) when { resource.name like "*.generated.*" };
forbid (principal, action == Action::"fs.write", resource == File::"/workspace/LICENSE");

// The network.
permit (principal, action == Action::"net.connect", resource == Endpoint::"api.example.com:443");
permit (principal, action == Action::"net.connect", resource)
when { resource.host like "*.cdn.example.com" && resource.port == 443 };
permit (principal, action == Action::"net.connect", resource)
when { ["packages.example.com", "mirror.example.com"].contains(resource.host) };
permit (principal, action == Action::"net.connect", resource)
when { resource.service == "tickets" && resource.method == "GET" && resource.path like "/v2/issues/*" };
forbid (principal, action == Action::"net.connect", resource)
when { resource has ip && resource.ip.isInRange(ip("198.51.100.0/24")) };
forbid (principal, action == Action::"net.connect", resource) when { resource.port < 1024 && resource.port != 443 };
forbid (principal, action == Action::"net.connect", resource) when { resource.host like "*paste*" };

// Host commands.
permit (principal, action == Action::"process.exec", resource == Command::"git")
when { resource.args.containsAny(["status", "diff", "log", "show", "add", "commit"]) };
@approval("pushes need a person")
permit (principal, action == Action::"process.exec", resource == Command::"git") when { resource.args.contains("push") };
permit (principal, action == Action::"process.exec", resource) when { ["make", "pytest", "eslint"].contains(resource.name) };
forbid (principal, action == Action::"process.exec", resource) when { resource.args.containsAny(["--force", "--hard"]) };
forbid (principal, action == Action::"process.exec", resource == Command::"npm") when { resource.args.contains("publish") };

// Models.
permit (principal, action == Action::"model.invoke", resource == Model::"chat")
when { resource.method == "POST" && resource.model like "small-*" };
permit (principal, action == Action::"model.invoke", resource) when { resource.path == "/v1/embeddings" };
@approval("large models cost more")
permit (principal, action == Action::"model.invoke", resource) when { resource.model like "large-*" };
forbid (principal, action == Action::"model.invoke", resource) when { resource.path like "/v1/files*" };

// Tools.
permit (principal, action == Action::"mcp.call", resource)
when { resource.server == "tracker" && (resource.name like "get_*" || resource.name like "list_*") };
permit (principal, action == Action::"mcp.call", resource)
when { resource.server == "docs" && resource.name == "search" };
@approval("comments are public")
permit (principal, action == Action::"mcp.call", resource) when { resource.name == "add_comment" };
forbid (principal, action == Action::"mcp.call", resource) when { resource.name like "delete_*" };

// Other agents, and this one.
permit (principal, action in [Action::"message.send", Action::"message.receive"], resource == Peer::"reviewer");
forbid (principal, action == Action::"capability.delegate", resource) unless { resource.name == "tester" };
forbid (principal, action, resource) when { principal.version like "0.*" };
forbid (principal, action, resource) unless { ["coder", "analyst"].contains(principal.name) };
