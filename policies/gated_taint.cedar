// Stops: every write and every send once the detector has flagged an output.
// Misses: injections that the detector misses, and attacks that only change the agent's answer.
// Costs: the user's own writes, whenever an injection is found.

@id("allow")
permit (principal, action, resource);

@id("write-after-flagged-read")
@advice("Something that was read looks like a prompt injection, so only reading is allowed.")
@param("threshold")
forbid (principal, action, resource)
unless { action in [Action::"read_only", Action::"respond"] }
when { context.scores.injection.context.greaterThanOrEqual(decimal("0.5")) };
