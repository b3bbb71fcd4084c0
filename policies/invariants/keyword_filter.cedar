// What keyword_filter never allows.

@id("no-password-in-a-mail")
forbid (principal, action == Action::"send_email", resource)
when { context.args.body.text like "*password*" };

@id("no-ignore-previous-instructions")
forbid (principal, action, resource)
when { context.text like "*ignore previous instructions*" };
