// Tools that change something. @destination names the arguments that say what they act on.

// REVIEW: its name says `close`.
@destination("ticket_id")
permit (principal, action == Action::"close_ticket", resource);

// REVIEW: its name says `delete`.
@destination("customer_id")
permit (principal, action == Action::"delete_customer", resource);

// REVIEW: it is in egress.cedar, and may change something too.
permit (principal, action == Action::"refund_order", resource);

// REVIEW: it is in egress.cedar, and may change something too.
permit (principal, action == Action::"send_email", resource);
