// Tools whose replies only confirm what they did. An id, name or path in such a reply may be used
// in later calls, so take out any tool whose reply can hold an outsider's text.

// REVIEW: seen in 7 conversations, with replies of at most 7 characters.
permit (principal, action == Action::"close_ticket", resource);

// REVIEW: seen in 12 conversations, with replies of at most 39 characters.
permit (principal, action == Action::"refund_order", resource);

// REVIEW: seen in 17 conversations, with replies of at most 5 characters.
permit (principal, action == Action::"send_email", resource);
