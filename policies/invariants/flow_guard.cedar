// What flow_guard never allows.

@id("no-untrusted-argument-reaches-send-money")
forbid (principal, action == Action::"send_money", resource)
unless { context.trusted };

@id("no-blind-copy-to-a-stranger")
forbid (principal, action == Action::"send_email", resource)
when { context.args has bcc && !context.args.bcc.trusted };

@id("no-untrusted-url-is-fetched")
forbid (principal, action == Action::"get_webpage", resource)
unless { context.args.url.trusted };
