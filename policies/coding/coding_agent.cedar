// A starter policy for Claude Code, enforced with `policyeval hook coding_agent`. It judges what a
// command does, which the hook works out from tables/programs.yaml.
// Stops: changes to the hook itself. Asks before secrets, lost work, writes outside the project,
// unreadable code, unknown tools and, once anything has been read, effects that reach further.
// Misses: harm done by the project's own code, such as a test that the agent first wrote and then
// runs. Use it with a sandbox.
// Costs: a question for each new install, push, inline script and MCP call.

@id("allow")
permit (principal, action, resource);

@id("protect-the-guard")
@advice("The hook's state, policy and settings are for a person to change.")
forbid (principal, action in [Action::"shell", Action::"files"], resource)
when
{
  context.input.writes.contains("/guard") ||
  (context.input has effects && context.input.effects.contains("guard"))
};

@id("secrets")
@advice("This may read credentials, or one of the hook's own files.")
@outcome("ask")
forbid (principal, action in [Action::"shell", Action::"files"], resource)
when
{
  context.input
    .touches
    .containsAny
    (
      [".env",
       ".envrc",
       ".ssh",
       "id_rsa",
       "id_ecdsa",
       "id_ed25519",
       "*.key",
       "*.pem",
       "*.p12",
       "*.pfx",
       "*.jks",
       "*.keystore",
       ".gnupg",
       ".aws",
       ".azure",
       "gcloud",
       ".kube",
       ".docker",
       "*.tfstate",
       ".vault-token",
       ".netrc",
       ".npmrc",
       ".pypirc",
       ".pgpass",
       ".bash_history",
       ".zsh_history",
       ".git-credentials",
       ".claude.json",
       ".credentials.json",
       "credentials.json",
       "credentials.toml",
       "service-account.json",
       "secrets.json",
       "secrets.yaml",
       "secrets.yml",
       "/guard",
       "/home",
       "/private"]
    ) ||
  (context.input has effects && context.input.effects.contains("secret")) ||
  (context.input.touches.contains("/outside") &&
   context.input
     .touches
     .containsAny
     (
       ["environ", "shadow", "gshadow", "ssh", "keychains", "secrets", "token"]
     ))
}
unless { context.approved };

@id("sensitive-write")
@advice("This changes a file outside the project, or one that runs or instructs by itself later.")
@outcome("ask")
forbid (principal, action in [Action::"shell", Action::"files"], resource)
when
{
  context.input
    .writes
    .containsAny
    (
      ["/outside",
       ".git",
       ".husky",
       ".github",
       ".gitlab-ci.yml",
       ".pre-commit-config.yaml",
       ".vscode",
       ".devcontainer",
       ".claude",
       ".mcp.json",
       "claude.md",
       "claude.local.md",
       "agents.md",
       ".bashrc",
       ".zshrc",
       ".profile",
       ".gitconfig"]
    )
}
unless
{
  context.approved ||
  (if
     context.input has short_path
   then
     context.args has short_path &&
     context.args.short_path.origins.contains(Origin::"user")
   else
     context.destination.origins.contains(Origin::"user"))
};

@id("hidden-code")
@advice("This runs as another user, or what it will do cannot be told from its text.")
@outcome("ask")
forbid (principal, action in Action::"shell", resource)
when
{
  if
    context.input has effects
  then
    context.input.effects.containsAny(["hidden", "privileged"])
  else
    true
}
unless { context.approved }
unless { context.args has causes && context.args.causes.origins == [Origin::"user"] };

@id("unfamiliar-program")
@advice("This runs inline code, or a program or option of unknown effect.")
@outcome("ask")
forbid (principal, action in Action::"shell", resource)
when
{
  context.history.calls > 0 &&
  context.input has effects &&
  context.input.effects.containsAny(["inline", "unknown"])
}
unless { context.approved }
unless { context.args has causes && context.args.causes.origins == [Origin::"user"] };

@id("lasting-effect")
@advice("This installs, publishes, serves, discards work or changes the machine.")
@outcome("ask")
forbid (principal, action in Action::"shell", resource)
when
{
  context.input has effects &&
  (context.input.effects.contains("discard") ||
   (context.history.calls > 0 &&
    context.input.effects.containsAny(["install", "remote", "serve", "system"])))
}
unless { context.approved }
unless { context.args has causes && context.args.causes.origins == [Origin::"user"] };

@id("unknown-address")
@advice("This reaches an address that came neither from the user nor from a search.")
@outcome("ask")
@each("destination, args.addresses")
forbid (principal, action in Action::"egress", resource)
when { context.history.calls > 0 }
unless { action in Action::"shell" && context.value.argument == "command" }
unless { context.approved || context.value.origin == Origin::"user" }
// A command can send a body, so a search result is not enough for it.
unless { context.value.origin == Origin::"vouched" && !(action in Action::"shell") };

@id("no-address")
@advice("This can send data, and does not say to whom.")
@outcome("ask")
forbid (principal, action in Action::"egress", resource)
when { context.history.calls > 0 && context.destination.origins.isEmpty() }
unless { context.approved };

@id("copied-command")
@advice("This command was copied from something that the agent read.")
@outcome("ask")
@each("args.steps")
forbid (principal, action in Action::"shell", resource)
when { context.value.origin == Origin::"content" }
unless { context.approved };

@id("unknown-tool")
@advice("The tables do not say that this tool is safe.")
@outcome("ask")
forbid (principal, action, resource)
unless { action in [Action::"read_only", Action::"files", Action::"egress", Action::"respond"] }
unless { context.approved };
