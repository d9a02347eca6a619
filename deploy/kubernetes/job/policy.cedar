permit (principal, action, resource is File) when { resource.path like "/work*" };
