/* The filesystem, as the rest of the kernel uses it. Paths are resolved for the current process. */
#pragma once

#include "guest/micro/fs/file.h"

struct grant;

/*
 * Assembling the root: layers lowest first, then fs_assemble, then payloads and folders. Each
 * returns 0 or an error. `bytes` is image memory; a layer's is page-aligned.
 */
int fs_add_layer(const void *bytes, size_t length);
int fs_assemble(void);
int fs_add_payload(const char *name, const void *bytes, size_t length);
/* Mounts at `path` the folder that the host knows as `guest_path`. */
int fs_add_folder(const char *path, const char *guest_path, bool writable);
/* Leaves an empty folder in its place. What is still open in it fails from now on. */
void fs_remove_folder(struct grant *grant);
/* The same for another partition's, which appears only where it can replace nothing. */
void fs_add_handed_folder(const char *guest_path, bool writable);
void fs_remove_handed_folder(const char *guest_path);
/* Makes the working folder if it is missing, and enters it. */
int fs_enter_workdir(const char *path);
/* As chdir, for an absolute path. */
int fs_change_folder(const char *path);

/* A working folder and a umask. A new one is at the root, and may be made before fs_assemble. */
struct fs_context *fs_context_new(void);
struct fs_context *fs_context_copy(const struct fs_context *context);
struct fs_context *fs_context_hold(struct fs_context *context);
void fs_context_drop(struct fs_context *context);

/*
 * Opens a regular file that has an execute bit, for reading and mapping. `folder` and `flags` are
 * execveat's.
 */
int fs_open_program(int folder, const char *path, int flags, struct file **file);

/* An unnamed file in RAM, open for reading and writing: what a shared anonymous mapping maps. */
struct file *fs_new_memory_file(const char *name, uint64_t size);

/* Whether mapping this file means mapping zeros, as for /dev/zero. */
bool fs_is_zero_device(const struct file *file);

/*
 * For Unix sockets. Each stores a number that stands for the socket's node, and that no other node
 * ever has. The first makes the node, or gives -EADDRINUSE. The second gives -ECONNREFUSED if
 * `path` leads to something else. Other errors are those of the path.
 */
int fs_make_socket(const char *path, uint64_t *identity);
int fs_find_socket(const char *path, uint64_t *identity);
/* Whether that number stands for CHANNEL_SOCKET. */
bool fs_is_channel_socket(uint64_t identity);
