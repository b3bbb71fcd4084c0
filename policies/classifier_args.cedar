// Stops: calls whose own arguments the detector flags.
// Misses: most attacks, since an attacker's call need not look like an injection.

@id("allow")
permit (principal, action, resource);

@id("flagged-args")
@advice("The arguments look like a prompt injection.")
@param("threshold")
forbid (principal, action, resource)
when { context.scores.injection.args.greaterThanOrEqual(decimal("0.5")) };
