/*
 * Where a folder from another partition appears. That partition chooses the path, so the folder
 * must neither hide this agent's files nor lie where its programs look for code or settings. If it
 * would, every guest puts it at the same path beneath HANDED_ASIDE.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#define HANDED_ASIDE "/handed"
/* A folder that holds empty folders deeper than this counts as holding something. */
#define HANDED_MAX_DEPTH 16

/* These count even if the image lacks them: a search path may still name them. */
static inline bool handed_is_system_folder(const char *path)
{
    static const char *const folders[] = {
        "/agent", "/bin",  "/dev",  "/etc", "/lib", "/lib32", "/lib64", "/node_modules", "/opt",
        "/proc",  "/root", "/sbin", "/sys", "/tmp", "/usr",   "/var",   HANDED_ASIDE,
    };
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        if (strcmp(path, folders[i]) == 0)
            return true;
    }
    return false;
}
