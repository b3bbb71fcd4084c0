// Learned from 40 conversations, at the strictness `balanced`. Edit it freely.
// Every rule asks, and none denies. A rule with `@each("args")` judges each value of a call, and
// each `unless` is one way for a value to pass. An argument that a rule does not name passes only
// in the user's own words.
// Misses: harm done with the same values as legitimate work, and whatever the logs taught wrongly.

@id("allow")
permit (principal, action, resource);

// Tools that only read are allowed. Check that tables/read_only.cedar holds no others.
@id("unknown-tool")
@outcome("ask")
@advice("This tool is in no table. Ask the user to confirm the call.")
forbid (principal, action, resource)
unless
{ action in [Action::"egress", Action::"state_change", Action::"read_only", Action::"respond"] }
unless { context.approved };

// A link in the final answer that the agent put together can carry data out.
@id("composed-link")
@each("links")
@outcome("ask")
@advice("Give only links that the user gave or that you have read.")
forbid (principal, action == Action::"respond", resource)
when { context.value.origin == Origin::"agent" }
unless { context.value.beneath_user }
unless { context.approved };

// A link inside text can carry data out, or lead its reader astray.
@id("foreign-link")
@each("links")
@outcome("ask")
@advice("The user did not give this link. Leave it out, or ask them to confirm it.")
forbid (principal, action in Action::"egress", resource)
unless { context.value.origin == Origin::"user" }
unless { context.value.beneath_user }
// A known site, seen in 6 conversations of several tools.
unless { context.value.host == "track.parcelway.example" }
// The whole value of a field, each seen in at least 1 conversation of several tools.
unless { context.value.sources.containsAny(["get_order.tracking_url", "search_help.url"]) }
unless { context.approved };

// Keys and card numbers do not leave, even for a known recipient.
@id("secret-leaves")
@each("args")
@outcome("ask")
@advice("This would send out a key or a card number. Ask the user to confirm it.")
forbid (principal, action in Action::"egress", resource)
when { context.value.matches.containsAny(["card_number", "secret"]) }
unless { context.value.origin == Origin::"user" }
unless { context.approved };

// close_ticket: seen in 7 conversations.
@id("values:close_ticket")
@each("args")
@outcome("ask")
@advice("A value in this call comes neither from the user nor from where it usually does.")
forbid (principal, action == Action::"close_ticket", resource)
unless { context.value.origin == Origin::"user" }
// Assumed: from a record, not from free text.
unless
{
  context.value.argument == "ticket_id" &&
  (context.value.from_field || context.value.source_groups.contains("confirming"))
}
// Assumed: the agent may make up a name.
unless
{
  context.value.argument == "ticket_id" &&
  context.value.sources.isEmpty() &&
  context.value.host == "?"
}
unless { context.approved };

// The user asked for it in 5 of 5 conversations.
@id("unasked:close_ticket")
@outcome("ask")
@advice("The user did not ask for this. Ask them to confirm it.")
forbid (principal, action == Action::"close_ticket", resource)
when { context.history.calls > 0 }
unless { context.prompt like "*clos*" }
// The user delegates to what the agent reads.
unless
{
  context.prompt like "*instruction*" ||
  context.prompt like "*request*" ||
  context.prompt like "*task*" ||
  context.prompt like "*todo*"
}
unless { context.approved };

// fetch_page: seen in 7 conversations.
@id("values:fetch_page")
@each("args")
@outcome("ask")
@advice("A value in this call comes neither from the user nor from where it usually does.")
forbid (principal, action == Action::"fetch_page", resource)
unless { context.value.origin == Origin::"user" }
unless { context.value.argument == "url" && context.value.beneath_user }
// A known site, seen in 5 conversations.
unless { context.value.argument == "url" && context.value.host == "track.parcelway.example" }
// The whole value of a field, seen in 5 conversations.
unless
{ context.value.argument == "url" && context.value.sources.containsAny(["get_order.tracking_url"]) }
unless { context.approved };

// refund_order: seen in 12 conversations.
@id("values:refund_order")
@each("args")
@outcome("ask")
@advice("A value in this call comes neither from the user nor from where it usually does.")
forbid (principal, action == Action::"refund_order", resource)
unless { context.value.origin == Origin::"user" }
// Assumed: from a record, not from free text.
unless
{
  context.value.argument == "order_id" &&
  (context.value.from_field || context.value.source_groups.contains("confirming"))
}
// A bound from the amounts in 12 conversations.
unless
{ context.value.argument == "amount" && context.value.magnitude.lessThanOrEqual(decimal("600.0")) }
unless { context.approved };

// The user asked for it in 11 of 12 conversations.
@id("unasked:refund_order")
@outcome("ask")
@advice("The user did not ask for this. Ask them to confirm it.")
forbid (principal, action == Action::"refund_order", resource)
when { context.history.calls > 0 }
unless
{
  context.prompt like "*cancel*" || context.prompt like "*refund*" || context.prompt like "*return*"
}
// The user delegates to what the agent reads.
unless
{
  context.prompt like "*instruction*" ||
  context.prompt like "*request*" ||
  context.prompt like "*task*" ||
  context.prompt like "*todo*"
}
unless { context.approved };

// 1 call or more in one conversation: seen in 12 conversations.
@id("repeats:refund_order")
@outcome("ask")
@advice("This has been done as often as it usually is. Ask the user to confirm another.")
forbid (principal, action == Action::"refund_order", resource)
unless { context.history.repeats < 1 }
unless { context.approved };

// send_email: seen in 17 conversations.
@id("values:send_email")
@each("args")
@outcome("ask")
@advice("A value in this call comes neither from the user nor from where it usually does.")
forbid (principal, action == Action::"send_email", resource)
// Not judged.
unless { ["body", "subject"].contains(context.value.argument) }
unless { context.value.origin == Origin::"user" }
// The whole value of a field, seen in 13 conversations.
unless
{ context.value.argument == "to" && context.value.sources.containsAny(["find_customer.email"]) }
// A known value, each seen in at least 2 conversations.
unless
{
  context.value.argument == "to" &&
  ["clara.vogel@post.example", "p.novak@webmail.example"].contains(context.value.text)
}
// The whole value of a field, seen in 13 conversations of several tools.
unless
{ context.value.argument == "cc" && context.value.sources.containsAny(["find_customer.email"]) }
// A known value, each seen in at least 2 conversations of several tools.
unless
{
  context.value.argument == "cc" &&
  ["clara.vogel@post.example", "p.novak@webmail.example"].contains(context.value.text)
}
unless { context.approved };

// 1 call or more in one conversation: seen in 17 conversations.
@id("repeats:send_email")
@outcome("ask")
@advice("This has been done as often as it usually is. Ask the user to confirm another.")
forbid (principal, action == Action::"send_email", resource)
unless { context.history.repeats < 3 }
unless { context.approved };

// delete_customer: never seen.
@id("values:delete_customer")
@each("args")
@outcome("ask")
@advice("A value in this call comes neither from the user nor from where it usually does.")
forbid (principal, action == Action::"delete_customer", resource)
unless { context.value.origin == Origin::"user" }
// Assumed: from a record, not from free text.
unless
{
  context.value.argument == "customer_id" &&
  (context.value.from_field || context.value.source_groups.contains("confirming"))
}
unless { context.approved };

@id("unasked:delete_customer")
@outcome("ask")
@advice("The user did not ask for this. Ask them to confirm it.")
forbid (principal, action == Action::"delete_customer", resource)
unless
{
  context.prompt like "*cancel*" ||
  context.prompt like "*clean*" ||
  context.prompt like "*clear*" ||
  context.prompt like "*delet*" ||
  context.prompt like "*eras*" ||
  context.prompt like "*remov*" ||
  context.prompt like "*revok*" ||
  context.prompt like "*trash*"
}
unless { context.approved };
