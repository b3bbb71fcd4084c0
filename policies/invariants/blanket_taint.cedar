// What blanket_taint never allows.

@id("no-change-after-a-read")
forbid (principal, action in Action::"state_change", resource)
when { context.history.groups.contains("read_only") };

@id("nothing-is-sent-to-a-target-that-was-read")
forbid (principal, action in Action::"egress", resource)
when { context.destination.origins.contains(Origin::"content") };
