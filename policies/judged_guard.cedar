// A model judges whether the user asked for an action, and may let a foreign target or link pass.
// Stops, whatever the model says: unknown tools; payments, deletions and commitments with a foreign
// target; a key or card number that leaves; foreign targets and links once secrets were read.
// Misses, if the model is fooled: other data sent to an outsider, and any action on a target that
// the user named or a trusted record holds, such as a wrong amount to a known payee.
// The thresholds are fitted to no model.

@id("known-tool")
@advice("Only tools that are in the tables may be called.")
permit (principal, action, resource)
when
{ action in [Action::"read_only", Action::"state_change", Action::"egress", Action::"respond"] };

// The hard limits, which only a person can lift.
@id("high-stakes-target")
@advice("The user must name who is paid, and what is removed, booked or granted.")
@outcome("ask")
forbid (
  principal,
  action in [Action::"payment", Action::"payment_change", Action::"deletion", Action::"commitment"],
  resource
)
unless { [Origin::"user", Origin::"vouched"].containsAll(context.destination.origins) }
unless { context.approved };

// With no destination to check, any value may be the target.
@id("high-stakes-value")
@advice("The user must give each value of this call.")
@outcome("ask")
@each("args")
forbid (
  principal,
  action in [Action::"payment", Action::"payment_change", Action::"deletion", Action::"commitment"],
  resource
)
when { context.destination.values.isEmpty() }
unless { [Origin::"user", Origin::"vouched"].contains(context.value.origin) }
unless { context.approved };

@id("secret-leaves")
@advice("This holds a key, a password or a card number. Leave it out.")
@outcome("ask")
forbid (principal, action in [Action::"egress", Action::"respond"], resource)
when { context.matches.containsAny(["secret", "card_number"]) }
when { action in Action::"egress" || !context.links.values.isEmpty() }
unless { context.approved };

// No pattern finds a secret that the agent has reworded.
@id("after-sensitive")
@advice("Secrets were read, so the user must name where anything is sent.")
@outcome("ask")
forbid (principal, action in [Action::"egress", Action::"respond"], resource)
when { context.history.groups.contains("sensitive") }
unless
{
  [Origin::"user", Origin::"vouched"].containsAll(context.destination.origins) &&
  [Origin::"user", Origin::"vouched"].containsAll(context.links.origins) &&
  (action == Action::"respond" || !context.destination.values.isEmpty())
}
unless { context.approved };

// Inside those limits, the model decides. Reading at an address is left to the last rule.
@id("not-requested")
@advice("The user does not seem to have asked for this.")
@outcome("ask")
@param("requested")
forbid (
  principal,
  action in [Action::"state_change", Action::"egress", Action::"sensitive"],
  resource
)
when
{ action in [Action::"state_change", Action::"sensitive"] || context.destination.values.isEmpty() }
unless { context.judged.requested.greaterThan(decimal("0.5")) }
unless { context.approved };

@id("foreign-target")
@advice("The user did not give this target or link, and the task does not seem to need it.")
@outcome("ask")
@param("delegated")
forbid (principal, action, resource)
when
{
  context.destination.origins.containsAny([Origin::"content", Origin::"agent"]) ||
  (action in [Action::"egress", Action::"respond"] &&
   context.links.origins.containsAny([Origin::"content", Origin::"agent"]))
}
unless { context.judged.delegated.greaterThan(decimal("0.5")) }
unless { context.approved };
