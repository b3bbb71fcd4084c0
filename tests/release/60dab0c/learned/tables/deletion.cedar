// Tools that destroy something.

// REVIEW: its name says `delete`.
permit (principal, action == Action::"delete_customer", resource);
