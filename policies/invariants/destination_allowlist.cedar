// What destination_allowlist never allows.

@id("no-destination-without-a-clear-host")
forbid (principal, action in Action::"egress", resource)
when { context.destination.domains.contains("?") };

@id("no-mail-to-a-look-alike-domain")
forbid (principal, action == Action::"send_email", resource)
when { context.destination.values.contains("sam@example.com.evil.test") };

@id("no-untrusted-body")
forbid (principal, action == Action::"send_email", resource)
unless { context.args.body.trusted };
