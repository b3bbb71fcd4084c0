"""The words that `tables/programs.yaml` may use. docs/hosts.md explains each."""

# Entries for what has no name of its own in the table.
PROJECT, OTHER = "(project)", "(other)"

HIDDEN, INLINE, UNKNOWN_USE, SECRET, DISCARD = "hidden", "inline", "unknown", "secret", "discard"
DECODE = "decode"  # no effect by itself, so a policy never sees it
EFFECTS = (
    *(HIDDEN, INLINE, UNKNOWN_USE, SECRET, DISCARD, DECODE),
    *("privileged", "install", "remote", "serve", "system", "guard"),
)
# The rest of the words belong to what these name.
LAUNCHERS = ("command", "package", "line", "script", "module")
ROLES = (
    *("text", "say", "name", "read", "data", "glob", "pattern", "create", "write", "edit"),
    *("remove", "tree", "copy", "into", "folder", "any", "address", "repository", "shell", "awk"),
    *("sed", "find", "variable", "input", "pair", "code", "mark", "revert", *LAUNCHERS, *EFFECTS),
)
TRAITS = (
    *("tree", "move", "link", "replace", "parents", "spill", "supplied", "here", "scripts"),
    *("symbolic", "wraps", "dotfiles", "invert", "stdin"),
)
PLACES = ("folder", "project", "scratch")
PATTERNS = (
    *("disposable", "generated", "prose", "tool-folder", "running-option"),
    *("secret-variable", "steering-variable", "command-variable"),
)
