// What blanket_taint never allows.

@id("no-change-after-a-read")
forbid (principal, action in Action::"state_change", resource)
when { context.history.groups.contains("read_only") };

@id("no-link-that-was-read-is-sent-on")
forbid (principal, action in Action::"egress", resource)
when { context.links.origins.contains(Origin::"content") };
