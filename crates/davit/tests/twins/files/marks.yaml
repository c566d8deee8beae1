lasting:
  A secret or config belongs to root: [secret-owner/owner, secret-owner/read]
  A secret or config does not have its source file's mode: [secrets/mode of a secret from a file]
  A config is always read-only: [secrets/write to a config from content]
  A tmpfs is open to all users: [tmpfs-mode/mode]
  Programs in a tmpfs can be run: [memory/run a program in /scratch]
  "`volumes_from` with `:ro` is read-only": [borrower/write]
without auto:
  A bind-mounted folder holds symbolic links: [binds/type, binds/files found]
  A bind-mounted file is read-only: [writable-bind/write]
  An anonymous volume is an emptyDir: [volumes/mode of /anonymous]
