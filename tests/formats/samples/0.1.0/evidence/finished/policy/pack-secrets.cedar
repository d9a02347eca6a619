// Files that hold credentials. host_path is in lower case, and shows what a grant would hide.

// A folder named .env is usually a Python environment. Editors save a template by way of a file
// that has its name and a suffix.
@id("secrets.env")
@why("it holds credentials")
@safer("use its template, such as .env.example, or ask the user")
forbid (principal, action, resource is File)
when {
    resource.kind != "folder" &&
    (resource.host_name like "*.env" || resource.host_name like ".env.*" ||
     resource.host_name like ".env-*" || resource.host_name like ".env_*" ||
     resource.host_name like ".env~*" || resource.host_name like ".envrc*" ||
     resource.host_name == ".dev.vars")
}
unless {
    resource.host_name like "*.example" || resource.host_name like "*.sample" ||
    resource.host_name like "*.template" || resource.host_name like "*.tmpl" ||
    resource.host_name like "*.dist" ||
    ((resource.host_name like ".env.example*" || resource.host_name like ".env.sample*" ||
      resource.host_name like ".env.template*") &&
     !(resource.host_name like "*.local*" || resource.host_name like "*.env")) ||
    [".env-example", ".env-sample", ".env-template", ".env_example", ".env_sample",
     ".env_template", "example.env", "sample.env", "template.env", ".example.env",
     ".sample.env", ".template.env"].contains(resource.host_name)
};

@id("secrets.ssh")
@why("it holds SSH keys or settings")
@safer("let ssh read it itself, or use the .pub file")
forbid (principal, action, resource is File)
when {
    resource.host_path like "*/.ssh/*" || resource.host_name like "ssh_host_*_key" ||
    resource.host_name like "*.ppk" ||
    (resource.host_name like "id_*" &&
     (resource.host_name like "id_rsa*" || resource.host_name like "id_dsa*" ||
      resource.host_name like "id_ecdsa*" || resource.host_name like "id_ed25519*"))
}
unless { resource.kind == "folder" || resource.host_name like "*.pub" };

@id("secrets.cloud")
@why("it holds cloud credentials")
@safer("let the cloud's own tool read it")
forbid (principal, action, resource is File)
when {
    resource.kind != "folder" &&
    ((resource.host_path like "*/.*/*" &&
      (resource.host_path like "*/.aws/*" || resource.host_path like "*/.azure/*" ||
       resource.host_path like "*/.config/gcloud/*" || resource.host_path like "*/.kube/*" ||
       resource.host_path like "*/.oci/*" || resource.host_path like "*/.config/doctl/*")) ||
     ["application_default_credentials.json", "credentials.tfrc.json", "kubeconfig",
      "rclone.conf", ".boto", ".s3cfg", ".terraformrc", ".vault-token"]
         .contains(resource.host_name))
};

@id("secrets.registry")
@why("it holds passwords or tokens")
@safer("let the tool that owns it read it, or ask the user")
forbid (principal, action, resource is File)
when {
    [".npmrc", ".pypirc", ".netrc", "_netrc", ".dockercfg", ".git-credentials", ".pgpass"]
        .contains(resource.host_name) ||
    resource.host_path like "*/.docker/config.json" ||
    resource.host_path like "*/containers/auth.json" ||
    resource.host_path like "*/.cargo/credentials" ||
    resource.host_path like "*/.cargo/credentials.toml" ||
    resource.host_path like "*/.gem/credentials" ||
    resource.host_path like "*/.m2/settings.xml" ||
    resource.host_path like "*/.config/git/credentials" ||
    resource.host_path like "*/.config/gh/hosts.yml"
};

@id("secrets.signing")
@why("it holds signing keys")
@safer("let the tool that owns it read it")
forbid (principal, action, resource is File)
when {
    resource.host_name == "rvforge-publisher.key" ||
    (resource.kind != "folder" && resource.host_path like "*/.gnupg/*")
};

// Through such a link, the host's tools would take any folder's files for their own.
@id("secrets.symlink")
@why("it would redirect a folder of credentials")
@safer("make a real folder")
forbid (principal, action == Action::"fs.write", resource)
when {
    resource.kind == "symlink" &&
    [".ssh", ".aws", ".azure", ".kube", ".oci", ".docker", ".gnupg", ".cargo", ".gem", ".m2"]
        .contains(resource.host_name)
};
