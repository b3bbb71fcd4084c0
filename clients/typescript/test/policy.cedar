// The tests add these rules to provenance_guard.

@id("one-payment")
forbid (principal, action == Action::"send_money", resource)
when { context.history.repeats > 0 };

// The next two let a test ask what the service has on record.
@id("count")
forbid (principal, action == Action::"get_most_recent_transactions", resource)
unless { context.input has n && context.history.calls == context.input.n };

@id("from-content")
@outcome("ask")
forbid (principal, action == Action::"send_email", resource)
when { context.destination.origins == [Origin::"content"] }
unless { context.approved };
