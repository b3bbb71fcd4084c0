// Tools that can carry data or money to someone else. @destination names the arguments that say to
// whom.

// REVIEW: `url` can reach another system.
@destination("url")
permit (principal, action == Action::"fetch_page", resource);

// REVIEW: doubtful: nothing shows what it does.
// REVIEW: no recipient was found, and `order_id` may not say who receives it. It has no
// @destination, so a policy must judge all its arguments. Add one only if it covers every recipient
// or target.
permit (principal, action == Action::"refund_order", resource);

// REVIEW: its name says `send`.
@destination("to, cc")
permit (principal, action == Action::"send_email", resource);
