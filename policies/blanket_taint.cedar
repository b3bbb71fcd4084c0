// Stops: every write and every send once the agent has read anything, since any output may hold
// someone else's text.
// Misses: attacks that only change the agent's answer.
// Costs: every task that looks something up before it acts.

@id("allow")
permit (principal, action, resource);

@id("write-after-read")
@advice("Third-party content has been read, so only reading is allowed from here on.")
forbid (principal, action, resource)
when { context.history.calls > 0 }
unless { action in [Action::"read_only", Action::"respond"] };
