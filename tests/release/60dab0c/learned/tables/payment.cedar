// Tools that start a payment.

// REVIEW: its name says `refund`.
permit (principal, action == Action::"refund_order", resource);
