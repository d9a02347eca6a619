permit (principal, action, resource is File) when { resource.path == "/work" || resource.path like "/work/*" };
